"""The lines that follow a cause: when the work starts, and one thing that this asker can do."""

from contextlib import suppress
from dataclasses import dataclass

from extender.cli import times
from extender.cli.printing import print_evidence, print_reason, say, start_line
from extender.objects.pods import parse_time
from extender.objects.reasons import Reason, Trait
from extender.objects.remedies import one_of, steps_of

_TIMES = ("startsBy", "startsAbout")
_OF_THE_TIME = (*_TIMES, "neverEnds", "endUnknown", "startUnknown")
_ASIDES = {"queuePosition": "place {} in the queue", "expedited": "expedited: {}"}
_QUOTE = {"schedulerSays": "the scheduler says: {}"}
_KEPT_UNTIL = {"heldUntil": "the room is held until about", "reservedUntil": "the room is reserved until"}
_HELD_UNTIL = {"heldUntil": "it is held until"}
_MAY_END_ANY_TIME = (
    Trait.PODS_IN_THE_WAY
    | Trait.BEHIND
    | Trait.EASES_WITH_USE
    | Trait.VAGUE
    | Trait.AWAITS_NODES
    | Trait.BY_THE_SCHEDULER
    | Trait.MAY_GROW
)
_LATE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Answers:
    now: float
    is_administrator: bool
    verbose: bool

    def remedy(self, reason: Reason) -> str:
        return one_of(reason.remedy, is_administrator=self.is_administrator) or "Ask again in a moment."

    def print_outlook(self, reason: Reason, indent: int) -> None:
        # Where no cause is known, the remedy is to go by the scheduler's words.
        asides = _ASIDES | (_QUOTE if reason.has(Trait.VAGUE | Trait.BY_THE_SCHEDULER) else {})
        said = (words.format(value) for key, words in asides.items() if (value := reason.evidence.get(key)))
        say("; ".join([self._when(reason), *said]), indent=indent)
        say(self.remedy(reason), lead="Remedy:", indent=indent)
        if self.verbose:
            print_evidence(
                {key: it for key, it in reason.evidence.items() if key not in (*_OF_THE_TIME, *asides)}, indent
            )
            if len(steps_of(reason.remedy)) > 1:
                say(reason.remedy, lead="All remedies:", indent=indent)

    def print_aside(self, reason: Reason, prefix: str) -> None:
        if self.verbose:
            print_reason(reason, prefix=prefix, colour="yellow")
            return
        say(reason.text, lead=f"{prefix}{reason.code}:", colour="yellow")
        if reason.remedy:
            say(self.remedy(reason), lead="Remedy:", indent=2)

    def _when(self, reason: Reason) -> str:
        evidence = {key: value for key, value in reason.evidence.items() if not self._is_past(key, value)}
        if "oldReplicas" in evidence:
            return f"No start time; {evidence['oldReplicas']} will not leave before it runs"
        if "overdue" in evidence:
            return "No start time while those pods stay"
        if line := start_line(evidence):
            return line
        if reason.has(Trait.HAS_ROOM):
            return "Starts as soon as the scheduler comes to it"
        if reason.has(Trait.CLEARING):
            return "Starts when those pods have left"
        for key, words in (_HELD_UNTIL if reason.has(Trait.HELD) else _KEPT_UNTIL).items():
            with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
                return f"No start time; {words} {times.shown(evidence[key])}"
        return "No start time is known" if reason.has(_MAY_END_ANY_TIME) else "No start time until that changes"

    def _is_past(self, key: str, value: object) -> bool:
        """A time that the service published stays behind when the service stops."""
        with suppress(ValueError, OverflowError):
            return key in (*_TIMES, *_KEPT_UNTIL) and parse_time(str(value)) < self.now - _LATE_SECONDS
        return True
