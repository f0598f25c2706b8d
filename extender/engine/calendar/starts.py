"""When waiting work will start. Unless nodes drain for it, that is worked out only when somebody asks."""

import heapq
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate, DrainBook, holds_of
from extender.engine.calendar.ends import Ends
from extender.engine.calendar.outlook import Outlook
from extender.engine.calendar.start_time import StartTime
from extender.engine.env import Part
from extender.gangs.lone import AlikePods, LonePods
from extender.gangs.waiter import Waiter
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.shapes import Placement
from extender.planning.drain import Departure, usable_nodes
from extender.planning.work import Work, cost_of_pass, finish_within

_MOST_FORESEEN = 200  # so far back in a queue a time would mean little
_FRESH_SECONDS = 5


class _Turn(NamedTuple):
    """A gang, or one of a set of like pods."""

    order: Any
    candidate: Candidate
    uid: str = ""  # of a pod that is not the first of its set


@dataclass(eq=False)
class Starts(Part):
    book: DrainBook
    ends: Ends
    outlook: Outlook

    def __post_init__(self) -> None:
        self._found: dict[tuple[Candidate, str], StartTime] = {}
        self._work: Work[bool] | None = None
        self._begun_with: Hashable = None
        self._begun_at = -math.inf

    def of(self, waiter: Waiter, pod: Pod | None = None) -> StartTime | None:
        """Of a waiter, or of one of its pods if they go one by one. Without a drain, as far as `foresee` has come."""
        if (candidate := self.book.candidates.get(waiter)) is None:
            return None
        if pod and isinstance(waiter, LonePods) and pod.uid != waiter.head.uid:
            return self._with_the_unstarted(self._found.get((candidate, pod.uid)))
        return candidate.start(self.timers.now()) or self._with_the_unstarted(self._found.get((candidate, "")))

    def promised(self, waiter: Waiter) -> dict[str, Any]:
        """The evidence of its start, if nodes drain for it."""
        start = candidate.start(self.timers.now()) if (candidate := self.book.candidates.get(waiter)) else None
        return start.evidence() if start else {}

    def foresee(self, steps: int) -> bool:
        """Let the waiters start one after the other, on paper. False if the steps ran out; the next call goes on."""
        now, layout = self.timers.now(), self.cluster.nodes.layout
        state = (layout, self.cluster.ledger.changes, len(self.book.candidates))
        if self._work is None:
            if state == self._begun_with and now < self._begun_at + _FRESH_SECONDS:
                return True
            self._work, self._begun_with, self._begun_at = self._one_after_another(), state, now
        if finish_within(self._work, steps):
            self._work = None
        return self._work is None

    def of_newcomers(self, pods: LonePods, steps: int) -> StartTime | None:
        """For pods that are not in the queue: when all of them would have room."""
        candidate = Candidate(pods, self.timers.now(), pods.demand(pods.wanting_slots()[0]), [pods.head])
        finish_within(self._one_after_another(candidate), steps)
        return self._with_the_unstarted(self._found.pop((candidate, ""), None))

    def _with_the_unstarted(self, start: StartTime | None) -> StartTime | None:
        """Of a pod that waits and has a time limit, it is the start that nobody knows."""
        if start is None or start.never or not start.unknown:
            return start
        now = self.timers.now()
        waiting = (pod for pod in start.unknown if not pod.node)
        return start._replace(
            unstarted={pod: None for pod in waiting if self.ends.if_started([pod], now).at < math.inf}
        )

    def _one_after_another(self, *newcomers: Candidate) -> Work[bool]:
        nodes, layout = self.cluster.nodes, self.cluster.nodes.layout
        for spent in self._in_turn(newcomers):
            yield spent
            if layout != nodes.layout:
                break
        return True

    def _turns(self, newcomers: Sequence[Candidate]) -> Work[list[_Turn]]:
        book, turns, by_order = self.book, [], attrgetter("order")
        for candidate in [*book.candidates.values(), *newcomers]:
            if book.is_waiting(candidate) or candidate in newcomers:
                turns.append(_Turn((bool(candidate.slots), book.precedence(candidate)), candidate))
            yield 10
        turns = heapq.nlargest(_MOST_FORESEEN, turns, key=by_order)
        for _, candidate, _ in turns.copy():
            if isinstance(alike := candidate.waiter, AlikePods) and len(alike) > 1:
                for pod in islice(alike, 1, _MOST_FORESEEN):
                    turns.append(_Turn((False, book.precedence_of_a_follower(candidate, pod)), candidate, pod.uid))
                yield 5 * min(len(alike), _MOST_FORESEEN)
        return heapq.nlargest(_MOST_FORESEEN, turns, key=by_order)

    def _in_turn(self, newcomers: Sequence[Candidate]) -> Work[None]:
        book, turns = self.book, (yield from self._turns(newcomers))
        self._found = {key: self._found[key] for turn in turns if (key := turn[1:]) in self._found}
        placed: list[Placement] = []
        leaving: list[Departure] = []
        for _, candidate, uid in turns:
            scenario = Scenario(self.cluster).opening(holds_of(book.draining)).for_tier(candidate.rank.tier)
            usable = usable_nodes(candidate.demand, scenario)
            opening = candidate.opening if candidate.slots and not uid else None
            yield 4 * len(candidate.demand) * cost_of_pass(self.cluster.nodes)
            if opening is None:
                yield 4 * len(placed)
                opening, view = yield from self.outlook.find(candidate, scenario.with_(placed), usable, leaving)
                stuck = None if opening else (yield from self.outlook.endless_in_the_way(candidate, view, usable))
                if stuck and stuck.basis is Basis.NEVER:
                    self._found[candidate, uid] = StartTime.of(stuck, self.timers.now(), promised=False)
                    continue
            if opening is None or any(node not in self.cluster.nodes.index for node in opening.plan.nodes):
                self._found.pop((candidate, uid), None)
                continue
            now = self.timers.now()
            self._found[candidate, uid] = start = StartTime.of(opening, now, promised=False)
            end = self.ends.if_started(candidate.examples, max(opening.at, now))
            if start.unknown:
                end = End(math.inf, max(end.basis, Basis.UNKNOWN))
            placed += opening.plan.placements
            if end.basis is not Basis.NEVER:
                index = self.cluster.nodes.index
                leaving += (Departure(end, index[each.node], each.shape.pod, each) for each in opening.plan.placements)
