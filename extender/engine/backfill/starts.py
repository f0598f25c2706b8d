"""When waiting work will start. For all but claimants it is worked out only when somebody asks."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.engine.backfill.book import ClaimBook, Waiter, slots_of
from extender.engine.backfill.ends import Ends
from extender.engine.backfill.outlook import Outlook
from extender.engine.backfill.start import Start
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.shapes import Placement
from extender.planning.drain import Departure, usable_nodes
from extender.planning.work import Work, cost_of_pass, finish_within

_MOST_FORESEEN = 200  # waiters; so far back in a queue a time would mean little
_FRESH_SECONDS = 5


@dataclass(eq=False)
class Starts:
    cluster: Cluster
    timers: Timers
    book: ClaimBook
    ends: Ends
    outlook: Outlook

    def __post_init__(self) -> None:
        self._found: dict[Waiter, Start] = {}
        self._work: Work[bool] | None = None
        self._begun_with: Hashable = None
        self._begun_at = -math.inf

    def of(self, unit: Gang | Pod) -> Start | None:
        """For any but a claimant, as far as `foresee` has come."""
        waiter = self.book.waiter_of(unit)
        return (waiter.start(self.timers.now()) or self._found.get(waiter)) if waiter else None

    def foresee(self, steps: int) -> bool:
        """Let the waiters start one after the other, on paper. False if the steps ran out; the next call goes on."""
        now, layout = self.timers.now(), self.cluster.nodes.layout
        state = (layout, self.cluster.ledger.changes, len(self.book.waiters))
        if self._work is None:
            if state == self._begun_with and now < self._begun_at + _FRESH_SECONDS:
                return True
            self._work, self._begun_with, self._begun_at = self._one_after_another(), state, now
        if finish_within(self._work, steps):
            self._work = None
        return self._work is None

    def of_newcomers(self, pods: Sequence[Pod], steps: int) -> Start | None:
        """For pods that go one by one and are not waiting yet: when all of them would have room."""
        demand = Counter(map(Shaper(self.cluster, pods).shape, pods))
        waiter = self.book.waiters[pods[0].uid] = Waiter(self.cluster, pods[0], self.timers.now(), demand, pods[:1])
        self._work = self._begun_with = None
        self.foresee(steps)
        del self.book.waiters[pods[0].uid]
        return self._found.get(waiter)

    def _one_after_another(self) -> Work[bool]:
        nodes, layout = self.cluster.nodes, self.cluster.nodes.layout
        for spent in self._in_turn():
            yield spent
            if layout != nodes.layout:
                break
        return True

    def _in_turn(self) -> Work[None]:
        book, keys = self.book, {}
        self._found = {waiter: start for waiter, start in self._found.items() if book.is_waiting(waiter)}
        for waiter in list(book.waiters.values()):
            if book.is_waiting(waiter):
                keys[waiter] = (bool(waiter.slots), book.precedence(waiter))
            yield 10
        placed: list[Placement] = []
        leaving: list[Departure] = []
        wanted: Mask | None = None
        for waiter in nlargest(_MOST_FORESEEN, keys, key=keys.__getitem__):
            scenario = Scenario(self.cluster).without(slots_of(book.claimants)).for_tier(waiter.rank.tier)
            usable, opening = usable_nodes(waiter.demand, scenario), waiter.opening if waiter.slots else None
            yield 4 * len(waiter.demand) * cost_of_pass(self.cluster.nodes)
            if opening is None:
                scenario = scenario.with_(placed)
                departures = yield from self.outlook.departures(waiter, scenario, usable)
                departures = sorted([*departures, *leaving], key=attrgetter("end"))
                yield 4 * len(placed)
                view = self.outlook.view(waiter, scenario)
                opening = yield from self.outlook.opening(waiter, view, departures)
            if opening is None or any(node not in self.cluster.nodes.index for node in opening.plan.nodes):
                self._found.pop(waiter, None)
                continue
            now, first = self.timers.now(), wanted is None or not (wanted & usable).any()
            self._found[waiter] = start = Start.of(opening, now, first=first)
            wanted = usable if wanted is None else wanted | usable
            end = self.ends.if_started(waiter.examples, max(opening.at, now))
            if start.unknown:
                end = End(math.inf, max(end.basis, Basis.UNKNOWN))
            placed += opening.plan.placements
            if end.basis is not Basis.NEVER:
                index = self.cluster.nodes.index
                leaving += (Departure(end, index[each.node], each.shape.pod, each) for each in opening.plan.placements)
