"""Gives waiting lone pods their turns in the queue.

We cannot sort the scheduler's queue, and freed room goes to the pod that it tries first. So the pod whose turn it is
gets a hold, and then a wake. Only pods that the scheduler has failed to place, or that carry our gate, come here.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.engine.admit.checks import AdmissionCheck, Applicant, first_objection
from extender.engine.admit.counting import Capacities
from extender.engine.backfill.book import ClaimBook
from extender.engine.containment import Containment
from extender.engine.effects import RecordEvent
from extender.engine.outbox import Outbox
from extender.engine.pods.placement import TURN_SECONDS, LonePods
from extender.engine.pods.unschedulable import UnschedulablePods
from extender.engine.timers import Timers
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import Backoff, backoff
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.queue import PendingGangs
from extender.gangs.registry import GangRegistry
from extender.ledger.holds import HoldKind
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import shape_of
from extender.planning.planner import plan
from extender.planning.view import Plan, View
from extender.planning.work import finish
from extender.policies.policy_set import PolicySet
from extender.quotas.charges import is_protected
from extender.rules.registry import doubts
from extender.teams.shares import Shares

_LONGEST_REST_SECONDS = 600
_EVENTS_PER_VISIT = 100
_NO_ROOM = Reason(
    Code.QUEUED,
    f"the pod keeps the gate {annotations.GATE} until there is room for it",
    remedy="`gangway why` says what it lacks.",
)


class _Place(NamedTuple):
    likeness: Hashable
    key: tuple[float, int, str]


@dataclass(eq=False)
class Turns:
    cluster: Cluster
    gangs: GangRegistry
    queue: PendingGangs
    shares: Shares
    policies: PolicySet
    timers: Timers
    outbox: Outbox
    nominator: Nominator
    lone: LonePods
    unschedulable: UnschedulablePods
    capacities: Capacities
    claims: ClaimBook
    containment: Containment
    checks: Sequence[AdmissionCheck]

    def __post_init__(self) -> None:
        self._groups: dict[Hashable, AlikePods] = {}
        self._places: dict[str, _Place] = {}
        self._away: set[str] = set()  # pods that are having their turn, or rest after missing it
        self._misses: Counter[str] = Counter()
        self._rests: dict[str, Backoff] = {}  # by namespace, so that many pods cannot idle a device in turn
        self._contested = False
        self._arrivals = count()

    def consider(self, pod: Pod) -> None:
        """A pending lone pod of ours, as it now stands."""
        gated = pod.gates == (annotations.GATE,) and not pod.native_gang and not self.lone.slot_of(pod.uid)
        if not gated:
            self.nominator.ungate(pod)
        if pod.uid in self._away:
            return
        if not (gated or self._competes(pod)):
            self._leave(pod.uid)
            return
        team = self.queue.order.team_of(pod)
        labels = frozenset(pod.labels.items()) if pod.constraints.terms else None
        asks = (
            pod.priority,
            pod.may_preempt,
            pod.requests,
            pod.constraints,
            pod.pvcs,
            pod.facts,
            pod.over_limit,
            pod.lifetime,
            self.cluster.quotas.active and is_protected(pod),
        )
        likeness = (team, pod.namespace, pod.owner, gated, labels, *asks)
        place = self._places.get(pod.uid)
        if place is None or place.likeness != likeness:
            self._leave(pod.uid)
            self._join(pod, likeness, gated=gated)
        elif not gated:
            return
        self.queue.order.note_demand(team)
        self._enqueue(self._groups[likeness])

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        pod = new or old
        assert pod
        if (pod.uid in self._places or pod.uid in self._away) and (not (new and new.pending) or self.gangs.of(pod.uid)):
            if pod.node and pod.uid in self._away:
                self._rests.pop(pod.namespace, None)
            self._leave(pod.uid)
            self._away.discard(pod.uid)
            self._misses.pop(pod.uid, None)
            self.timers.cancel(("turn", pod.uid))
        if self._groups:
            self._notice_contest()

    def reset(self) -> None:
        for group in self._groups.values():
            self.queue.discard(group)
        for table in (self._groups, self._places, self._away, self._misses, self._rests):
            table.clear()

    def rank_again(self, uid: str) -> None:
        """The pod may now be within its quota's min."""
        group = self._groups[self._places[uid].likeness] if uid in self._places else None
        if group and group.rank.tier != self.cluster.rank_of(self.cluster.pods[uid]).tier:
            self._enqueue(group)

    def visit(self, group: AlikePods) -> bool:
        """False if counting was enough to pass it over."""
        rest = self._rests.get(group.example.namespace)
        resting = rest is not None and self.timers.now() < rest.resting_until
        open_claims = self.claims.open_to(self.cluster.pods.get(group.pods[0][2], group.example))
        may_fit = not resting and self.capacities.of(group.shape, group.rank.tier, open_claims) > 0
        if not (may_fit or group.gated) or (pod := self._next_of(group)) is None:
            return False
        with self.containment.guard(pod):
            self._offer(group, pod, may_fit=may_fit)
        return may_fit

    def _offer(self, group: AlikePods, pod: Pod, *, may_fit: bool) -> None:
        if (rank := self.cluster.rank_of(pod)).tier != group.rank.tier:  # others have used its quota's min up
            group.rank = rank
            self.queue.add(group)
        elif objection := first_objection(self.checks, Applicant(None, [pod], 1)):
            self._tell(group, objection)
        elif may_fit and (node := self._node_for(pod)):
            self._begin_turn(group, pod, node)
        elif group.gated and (may_fit or self._needs_the_scheduler(pod)):
            self._leave(pod.uid)
            self.nominator.ungate(pod)
        else:
            self._tell(group, _NO_ROOM)

    def _competes(self, pod: Pod) -> bool:
        waits = pod.last_failure is not None and not pod.gates and not pod.native_gang
        return waits and bool(self.queue.order.amounts(pod.requests))

    def _join(self, pod: Pod, likeness: Hashable, *, gated: bool) -> None:
        group = self._groups.get(likeness)
        if group is None:
            group = self._groups[likeness] = AlikePods(shape_of(pod), self.cluster.rank_of(pod), gated)
        place = self._places[pod.uid] = _Place(likeness, (pod.created, next(self._arrivals), pod.uid))
        insort(group.pods, place.key)
        if gated:
            group.untold[pod.uid] = None

    def _leave(self, uid: str) -> None:
        if (place := self._places.pop(uid, None)) is None:
            return
        group = self._groups[place.likeness]
        at = bisect_left(group.pods, place.key)
        del group.pods[at]
        group.untold.pop(uid, None)
        if not group.pods:
            del self._groups[place.likeness]
            self.queue.discard(group)
        elif at == 0:
            self._enqueue(group)

    def _enqueue(self, group: AlikePods) -> None:
        """While one team has the devices to itself, the scheduler's own order is as fair, and costs no write."""
        self._notice_contest()
        if (group.gated or self._contested) and (oldest := self.cluster.pods.get(group.pods[0][2])):
            group.rank = self.cluster.rank_of(oldest)
            self.queue.add(group)

    def _notice_contest(self) -> None:
        if not self._contested and self.shares.contested:
            self._contested = True
            for group in self._groups.values():
                self._enqueue(group)

    def _next_of(self, group: AlikePods) -> Pod | None:
        for _, _, uid in group.pods:
            pod = self.cluster.pods[uid]
            if not (self.lone.slot_of(uid) or self.cluster.ledger.node_of(uid) or self.containment.reason_of(pod)):
                return pod
        return None

    def _node_for(self, pod: Pod) -> str | None:
        """None also where the scheduler may refuse the node, since the room would then idle."""
        shape = Shaper(self.cluster, [pod]).shape(pod)
        scenario = self.lone.scenario_for(pod)
        if self.cluster.problem_of(pod) or doubts(shape, scenario):
            return None
        barred = {shape: list(self.policies.refusals(pod, scenario, in_gang=False))}
        found = finish(
            plan({shape: 1}, View(scenario.for_tier(self.cluster.rank_of(pod).tier), self.policies, barred=barred))
        )
        return found.placements[0].node if isinstance(found, Plan) else None

    def _needs_the_scheduler(self, pod: Pod) -> bool:
        """Whether it could preempt, which for a lone pod begins in the scheduler."""
        if not (pod.may_preempt and any(priority < pod.priority for priority in self.cluster.ledger.movable)):
            return False
        cleared = Scenario(self.cluster).for_tier(self.cluster.rank_of(pod).tier).perhaps_without(below=pod.priority)
        return bool(cleared.room.fits(pod.requests).any())

    def _begin_turn(self, group: AlikePods, pod: Pod, node: str) -> None:
        self._leave(pod.uid)
        self._away.add(pod.uid)
        if group.pods:
            self._enqueue(group)
        hold = self.lone.hold(pod, node, HoldKind.TURN, TURN_SECONDS)
        self.cluster.ledger.disturb(node)
        self.capacities.clear()
        self.timers.at(("turn", pod.uid), hold.deadline, lambda: self._missed(pod))
        if group.gated:
            self.nominator.ungate(pod)
        else:
            self.unschedulable.discard(pod.uid)
            self.nominator.wake(pod)

    def _missed(self, pod: Pod) -> None:
        now, namespace = self.timers.now(), pod.namespace
        rest = self._rests.setdefault(namespace, Backoff())
        if now >= rest.resting_until:
            rest.rest(now, first=TURN_SECONDS)
            self.timers.at(("turns", namespace, None), rest.resting_until, self.queue.room_opened)
            self.timers.at(
                ("rest", namespace, None), now + _LONGEST_REST_SECONDS, lambda: self._rests.pop(namespace, None)
            )
        pause = backoff(self._misses[pod.uid], 3 * TURN_SECONDS, _LONGEST_REST_SECONDS)
        self._misses[pod.uid] += 1
        self.timers.at(("turn", pod.uid), now + pause, lambda: self._return(pod.uid))

    def _return(self, uid: str) -> None:
        self._away.discard(uid)
        self.consider(self.cluster.pods[uid])

    def _tell(self, group: AlikePods, reason: Reason) -> None:
        """The scheduler records nothing about a gated pod."""
        for _ in range(min(len(group.untold), _EVENTS_PER_VISIT)):
            pod = self.cluster.pods[group.untold.popitem()[0]]
            self.outbox.emit(RecordEvent(pod.ref, reason.code, f"{reason.text}. {reason.remedy}", warning=True))
        if group.untold:
            self._enqueue(group)
