"""Keeps the policy's switch true: it lists the namespaces that have pods in a long queue, or lately had."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass

from extender.engine.effects import Annotate, Outcome, Result
from extender.engine.env import Part
from extender.objects.annotations import GATED_NAMESPACES
from extender.objects.gate_switch import GateSwitch, switch_key, switch_text

MOST_NAMESPACES = 1000  # the API server reads the whole list for each new pod
_PAUSE_SECONDS = 0.25
_RETRY_SECONDS = 10


@dataclass(eq=False)
class Switching(Part):
    def __post_init__(self) -> None:
        self._key = switch_key(self.config.gate.installation)
        self.reset()

    def reset(self) -> None:
        self._pods_in: Mapping[str, int] = {}
        self._since: dict[str, float] = {}  # the namespaces that are to be listed
        self._text: str | None = None
        self._let_off_at: dict[str, float] = {}
        self._next_review_at = -math.inf
        self._writing: Annotate | None = None

    def take_over(self) -> None:
        """The list stands for as long as a namespace would linger, which gives the queue time to be decided."""
        if switch := self._switch:
            self._list({name: min(since, self.timers.now()) for name, since in switch.since.items()})
            self.review_soon()

    def follow(self, pods_in: Mapping[str, int]) -> None:
        self._pods_in = pods_in
        self.review_soon()

    def review_soon(self) -> None:
        if self.work.active:
            self._review_by(self.timers.now())

    @property
    def _switch(self) -> GateSwitch | None:
        return self.cluster.gate_switches.get(self._key)

    def _review_by(self, when: float) -> None:
        self.timers.by("gate switch", max(when, self._next_review_at), self._review)

    def _review(self) -> None:
        now = self.timers.now()
        if now < self._next_review_at:
            self._review_by(now)
            return
        linger = now + self.config.gate.linger_seconds
        self._let_off_at = {name: self._let_off_at.get(name, linger) for name in self._since.keys() - self._pods_in}
        self._let_off_at = {name: at for name, at in self._let_off_at.items() if at > now}
        wanted = {name: self._since.get(name, now) for name in self._chosen()}
        if wanted.keys() != self._since.keys():
            self._list(wanted)
        if wanted:
            self._next_review_at = now + _PAUSE_SECONDS
        if (switch := self._switch) and switch.text != self._text and not self._writing:
            self._next_review_at = now + _PAUSE_SECONDS
            write = self._writing = Annotate(switch.ref, {GATED_NAMESPACES: self._text})
            self.outbox.write(write, lambda outcome: self._written(write, switch, outcome))
        if self._let_off_at:
            self._review_by(min(self._let_off_at.values()))

    def _chosen(self) -> list[str]:
        names = [*self._pods_in, *self._let_off_at]
        if len(names) <= MOST_NAMESPACES:
            return names
        return heapq.nlargest(MOST_NAMESPACES, names, key=lambda name: (self._pods_in.get(name, 0), name))

    def _list(self, since: dict[str, float]) -> None:
        self._since, self._text = since, switch_text(since)

    def _written(self, write: Annotate, before: GateSwitch, outcome: Outcome) -> None:
        if write is not self._writing:  # of an earlier term
            return
        self._writing = None
        if outcome.result not in (Result.DONE, Result.GONE):
            self._next_review_at = self.timers.now() + _RETRY_SECONDS
            self.review_soon()
        elif self._switch is not before or write.annotations[GATED_NAMESPACES] != self._text:
            self.review_soon()  # otherwise the watch will bring the change, and a review with it
