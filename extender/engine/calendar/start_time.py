"""When waiting work will start, as it is told to people."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from extender.engine.calendar.ends import START_SECONDS
from extender.objects import annotations
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import OF_THE_START, Reason, some_of
from extender.objects.remedies import any_of, by_administrator, without_waiting
from extender.planning.drain import Opening

LATEST = 200_000_000_000  # a sum of many long deadlines may be no date at all


class StartTime(NamedTuple):
    at: float  # infinite if pods of unknown end are in the way
    certain: bool
    unknown: Sequence[Pod] = ()
    never: bool = False  # those pods are kept running for good
    rotating: Sequence[Pod] = ()  # interruptible pods whose turn has to end first
    unstarted: Collection[Pod] = ()  # those of the unknown that wait themselves, and would end if they started

    @classmethod
    def of(cls, opening: Opening, now: float, *, promised: bool) -> "StartTime":
        if opening.basis >= Basis.UNKNOWN:
            pods = {each.pod.uid: each.pod for each in opening.in_the_way if each.end.basis is opening.basis}
            return cls(math.inf, False, list(pods.values()), opening.basis is Basis.NEVER)
        # It is said to the minute, and stopping the last pod and starting the first take a moment.
        at = math.ceil(min(max(opening.at, now) + 2 * START_SECONDS, LATEST) / 60) * 60
        return cls(at, promised, rotating=[each.pod for each in opening.in_the_way if each.by_rotation])

    def evidence(self) -> dict[str, Any]:
        if endless := [pod for pod in self.unknown if pod not in self.unstarted]:
            return {"neverEnds" if self.never else "endUnknown": some_of(map(str, endless), 8)}
        if self.unstarted:
            return {"startUnknown": some_of(map(str, self.unstarted), 8)}
        turns = {"afterTheTurnOf": some_of(map(str, self.rotating), 8)} if self.rotating else {}
        return {"startsBy" if self.certain else "startsAbout": format_time(self.at), **turns}


def with_start_evidence(reason: Reason, start: Mapping[str, Any]) -> Reason:
    """Where waiting may never end, the remedy says what would."""
    evidence = {key: value for key, value in reason.evidence.items() if key not in OF_THE_START} | dict(start)
    if pods := start.get("neverEnds"):
        remedy = _in_place_of_waiting(reason, f"have {pods} moved, scaled down or marked {annotations.INTERRUPTIBLE}")
    elif "claimPaused" in evidence and (pods := start.get("endUnknown")):
        remedy = _in_place_of_waiting(reason, f"have {pods} ended or given an activeDeadlineSeconds")
    else:
        remedy = reason.remedy
    return replace(reason, evidence=evidence, remedy=remedy)


def _in_place_of_waiting(reason: Reason, clause: str) -> str:
    return any_of(by_administrator(clause), *without_waiting(reason.remedy))
