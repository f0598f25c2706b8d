"""Pods that are placed one by one: those outside gangs, and further members of a gang that has started."""

from collections.abc import Iterator, Sequence

import numpy as np

from extender.cluster.holds import Hold, HoldKind, Slot, lone_rank
from extender.cluster.nodes import Floats, Ints, Mask
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.effects import Outcome, Result
from extender.engine.filter_result import FilterResult
from extender.engine.pods.candidate_nodes import CandidateNodes, narrowed
from extender.engine.world import World
from extender.engine.writes.binder import Binder
from extender.gangs.placeholders import consume
from extender.planning.eligibility import node_refusals, passing, shortages
from extender.policies.base import Refusal, ScoreRequest

_PICK_SECONDS = 2  # from filter to bind takes milliseconds, unless a volume is being provisioned
_DOUBT_SECONDS = 30  # for the watch to show whether a Binding with a lost reply was applied

ROOM_HELD = Reason(
    Code.ROOM_HELD,
    "the free room is held for a gang or pod of equal or higher priority",
    remedy="Wait; `gangway gangs` shows who holds it.",
)


class LonePods:
    def __init__(self, world: World, binder: Binder) -> None:
        self._world = world
        self._binder = binder
        self._holds: dict[str, Hold] = {}

    def filter(self, pod: Pod, offer: CandidateNodes) -> FilterResult:
        """This only advises. The next filter call can overtake a bind, so bind checks again."""
        world = self._world
        with world.ledger.lifted(self.own_slots(pod)):
            result, rows = offer.result(self._refusals(pod))
            if not len(rows) or not self._may_pick(pod, rows):
                return result
            node = world.nodes.names[rows[self._score(pod, rows).argmax() if len(rows) > 1 else 0]]
        if not pod.nominated or pod.nominated_by_us:
            self.hold(pod, node, HoldKind.PICKED, _PICK_SECONDS)
        return narrowed(result, node)

    def scores(self, pod: Pod, rows: Ints) -> Floats:
        with self._world.ledger.lifted(self.own_slots(pod)):
            return self._score(pod, rows)

    def usable(self, pod: Pod) -> Mask:
        with self._world.ledger.lifted(self.own_slots(pod)):
            return passing(self._world.nodes, self._refusals(pod))

    def best_node(self, pod: Pod, among: Mask) -> str | None:
        rows = np.flatnonzero(among)
        return self._world.nodes.names[rows[self.scores(pod, rows).argmax()]] if len(rows) else None

    def bind(self, pod: Pod, node: str) -> None:
        world = self._world
        if not pod.native_gang:
            row = world.nodes.index[node]
            with world.ledger.lifted(self.own_slots(pod)):
                reason = next((reason for refused, reason in self._refusals(pod) if refused[row]), None)
            if reason:
                self.let_go(pod.uid)
                self._binder.refuse(pod.uid, reason)
                return

        gang = world.gangs.of(pod.uid)

        def finish(outcome: Outcome, failure: Reason | None) -> None:
            current = world.cluster.pods.get(pod.uid)
            if failure and outcome.result is Result.UNKNOWN and current and current.pending and world.active:
                self.hold(current, node, HoldKind.PICKED, _DOUBT_SECONDS)
            if gang:
                gang.writing.discard(pod.uid)
                world.review(gang)

        self._binder.write(pod, node, finish)
        self.let_go(pod.uid, filled_on=node)
        if gang:
            gang.writing.add(pod.uid)
            if gang.expected:
                consume(world.ledger, gang.expected, pod.requests, node)

    def hold(self, pod: Pod, node: str, kind: HoldKind, seconds: float) -> None:
        self.let_go(pod.uid, filled_on=node)
        hold = self._holds[pod.uid] = Hold(pod, kind, lone_rank(pod), self._world.clock() + seconds)
        self._world.ledger.book(Slot(hold, pod, node))
        self._world.timers.at(("hold", pod.uid), hold.deadline, lambda: self.let_go(pod.uid))

    def let_go(self, uid: str, filled_on: str = "") -> None:
        if hold := self._holds.pop(uid, None):
            self._world.timers.cancel(("hold", uid))
            for slot in list(hold.slots):
                self._world.ledger.cancel(slot, filled=slot.node == filled_on)

    def follow_nomination(self, old: Pod | None, pod: Pod) -> None:
        """Any scheduler's nomination is a hold: it has evicted pods for that room."""
        if pod.nominated == (old.nominated if old else "") or pod.nominated_by_us or pod.uid in self._binder.writing:
            return
        if pod.nominated:
            self.hold(pod, pod.nominated, HoldKind.NOMINATED, LONGEST_HOLD_SECONDS)
        elif pod.uid in self._holds and self._holds[pod.uid].kind is HoldKind.NOMINATED:
            self.let_go(pod.uid)

    def reset(self) -> None:
        for uid in list(self._holds):
            self.let_go(uid)

    def own_slots(self, pod: Pod) -> Sequence[Slot]:
        gang = self._world.gangs.of(pod.uid)
        holds = (self._holds.get(pod.uid), gang.expected if gang else None)
        return [slot for hold in holds if hold for slot in hold.slots]

    def _refusals(self, pod: Pod) -> Iterator[Refusal]:
        world, ledger = self._world, self._world.ledger
        yield from node_refusals(world.nodes, pod.constraints, world.cluster.volumes.needs(pod).selectors)
        yield from shortages(ledger.unused_room(), pod.requests)
        if ledger.holds:
            held = ~ledger.room(lone_rank(pod).tier).fits(pod.requests)
            if pod.nominated in world.nodes.index and not pod.nominated_by_us:
                # Pods died for this room. A claim of equal priority, booked on top of it since, must not take it.
                row = world.nodes.index[pod.nominated]
                held[row] = not ledger.room((False, pod.priority, True)).fits(pod.requests)[row]
            yield Refusal(held, ROOM_HELD)
        yield from world.policies.refusals(pod, in_gang=world.gangs.of(pod.uid) is not None)

    def _score(self, pod: Pod, rows: Ints) -> Floats:
        room = self._world.ledger.room()
        fits = room.fits(pod.requests)[rows]
        if fits.all() or not fits.any():
            return self._world.policies.score(ScoreRequest(pod, pod.requests, rows, room))
        # Room that a lower tier holds is taken only for want of any other: a step below the worst of the rest.
        fitting = self._world.policies.score(ScoreRequest(pod, pod.requests, rows[fits], room))
        scores = np.full(len(rows), fitting.min() - (np.ptp(fitting) / 9 or 1))
        scores[fits] = fitting
        return scores

    def _may_pick(self, pod: Pod, rows: Ints) -> bool:
        """One node spares the scheduler its scoring, but also denies it the pod's soft preferences."""
        if not self._world.config.scoring.pick_node or pod.constraints.weighed_by_scheduler:
            return False
        discouraging = self._world.nodes.untolerated(pod.constraints.tolerations, soft=True).values()
        return not any(tainted[rows].any() for tainted in discouraging)
