"""Preempts for a lone pod as for a gang of one, where the scheduler's own choice would leave a gang broken.

The scheduler can delete pods on one node only, so it cannot take a gang whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.checks import AdmissionCheck, Applicant, evictions_may_lift, first_objection
from extender.engine.containment import Containment
from extender.engine.effects import Bind, Outcome, RecordEvent, Result
from extender.engine.outbox import Outbox
from extender.engine.pods.placement import LonePods
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.preempt import AGAIN_SECONDS, why_protected
from extender.engine.preemption.rollouts import rolling_workload
from extender.engine.preemption.victims import Victims
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record, read_time
from extender.gangs.registry import GangRegistry
from extender.gangs.round import Round
from extender.ledger.holds import Hold, HoldKind
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.quantity import is_device
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.shapes import Shape, shape_of
from extender.planning.victim_rights import anybody_borrows, grounds_to_preempt, grounds_to_reclaim
from extender.planning.victim_set import VictimPolicy, WholeGangs
from extender.planning.victims import Eviction, Protected, choose_victims
from extender.planning.view import View
from extender.planning.work import Work, finish_within
from extender.policies.policy_set import PolicySet
from extender.quotas.entitlement import QuotaTerms
from extender.rules.registry import doubts

_STEPS_AT_A_TIME = 10_000
_PREDECESSOR_SECONDS = 1  # a rolling update's new pod can show a moment before the old one is told to go
_STALE_SECONDS = 0.2  # before a search that the cluster overtook is made again
_LONGEST_PAUSE_SECONDS = 30
_MOST_ROUNDS = 3  # where others keep taking the room that it cleared


@dataclass(slots=True, eq=False)
class _Wait:
    """For pods to leave a node, and then for the scheduler to bring the pod."""

    node: str
    hold: Hold
    awaited: set[str]
    round: Round
    cleared: bool = False


@dataclass(slots=True, eq=False)
class _Preemptor:
    uid: str
    evicted_at: float
    rounds_left: int = _MOST_ROUNDS
    searches: int = 0  # that found no victims, since the last that did
    prompted: bool = False
    told: str = ""
    wait: _Wait | None = None


class _Job(NamedTuple):
    preemptor: _Preemptor
    work: Work[bool]
    layout: int


@dataclass(eq=False)
class LonePreemption:
    config: Config
    cluster: Cluster
    gangs: GangRegistry
    policies: PolicySet
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    nominator: Nominator
    lone: LonePods
    victims: Victims
    evictor: Evictor
    containment: Containment
    checks: Sequence[AdmissionCheck]

    def __post_init__(self) -> None:
        self._preemptors: dict[str, _Preemptor] = {}
        self._due: dict[_Preemptor, None] = {}
        self._job: _Job | None = None
        self._consolidates = self.config.preemption.consolidate and self.config.preemption.mode == "on"

    def ask(self, pod: Pod, *, unprompted: bool = False) -> None:
        """`unprompted` is again and again for as long as the pod waits, and not because the scheduler would preempt."""
        preemptor = self._preemptor(pod)
        preemptor.prompted |= not unprompted
        if ("preempt", pod.uid) not in self.timers and not (self._job and self._job.preemptor is preemptor):
            pause = backoff(preemptor.searches, 1, _LONGEST_PAUSE_SECONDS) if unprompted and preemptor.searches else 0
            self._search_in(preemptor, pause or (_PREDECESSOR_SECONDS if rolling_workload(pod) else 0))

    def victims_of(self, pod: Pod) -> list[Pod]:
        preemptor = self._preemptors.get(pod.uid)
        return list(preemptor.wait.round.victims.values()) if preemptor and preemptor.wait else []

    def has_room_coming(self, pod: Pod) -> bool:
        preemptor = self._preemptors.get(pod.uid)
        return bool(preemptor and preemptor.wait)

    def explain(self, pod: Pod, reason: Reason | None) -> Reason | None:
        """Add what has come of preempting to the reason that the pod has no room."""
        preemptor = self._preemptors.get(pod.uid)
        if preemptor and preemptor.wait and preemptor.wait.awaited:
            leaving = some_of(
                (str(self.cluster.pods[uid]) for uid in preemptor.wait.awaited if uid in self.cluster.pods), 10
            )
            text = f"pod {pod} is waiting for pods to leave the room that is kept for it"
            evidence = {"leaving": leaving, **NODES_WOULD_NOT_HELP}
            return Reason(Code.PREEMPTING, text, evidence, "Wait for their grace periods to end.")
        return reason.noting(preemption=preemptor.told) if reason and preemptor and preemptor.told else reason

    def may_help(self, pod: Pod) -> bool:
        preemptor = self._preemptors.get(pod.uid)
        return self.config.preemption.mode == "on" and not (preemptor and preemptor.searches)

    def try_binding(self, pod: Pod, node: str) -> None:
        """A pod whose Binding is denied would evict the same replicas for ever. A dry run shows when that ends."""

        def tried(outcome: Outcome) -> None:
            if pod.uid not in self.lone.denied:
                return
            if outcome.result is not Result.REFUSED:
                self.lone.denied.remove(pod.uid)
                self.ask(pod)
            elif not self._preemptor(pod).wait:
                self._give_up(self._preemptor(pod), f"its Binding would be refused: {outcome.message}")

        self.outbox.write(Bind(pod.ref, node, dry_run=True), tried)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if new and not (old and old.last_failure):
            self.take_over(new)
        if old is None or (new and new.pending):
            return
        self.lone.denied.discard(old.uid)
        if preemptor := self._preemptors.pop(old.uid, None):
            self._due.pop(preemptor, None)
            self.timers.cancel(("preempt", old.uid))

    def take_over(self, pod: Pod) -> None:
        """The scheduler calls no verb for a pod that is only fragmented, so its note of failure is the cue."""
        if self._consolidates and pod.last_failure and pod.pending and pod.may_preempt and self.work.active:
            alone = self.gangs.is_ours(pod) and not self.gangs.of(pod.uid)
            if alone and any(is_device(name) for name, _ in pod.requests):
                self.ask(pod)

    def reset(self) -> None:
        self.lone.denied.clear()
        self._preemptors.clear()
        self._due.clear()
        self._job = None

    def room_opened(self) -> None:
        for preemptor in self._preemptors.values():
            self._tend(preemptor)

    @property
    def busy(self) -> bool:
        return bool(self._job or self._due)

    def step(self) -> None:
        job, self._job, pods = self._job, None, self.cluster.pods
        if job is None:
            preemptor = max(self._due, key=lambda each: self.cluster.rank_of(pods[each.uid]))
            del self._due[preemptor]
            job = _Job(preemptor, self._search(preemptor, pods[preemptor.uid]), self.cluster.nodes.layout)
        if not self._is_current(job.preemptor):
            return
        if job.layout != self.cluster.nodes.layout:
            self._search_in(job.preemptor, _STALE_SECONDS)
            return
        with self.containment.guard(pods[job.preemptor.uid]):
            self._job = None if finish_within(job.work, _STEPS_AT_A_TIME) else job

    def _preemptor(self, pod: Pod) -> _Preemptor:
        if pod.uid not in self._preemptors:
            at = read_time(read_record(pod.annotations.get(annotations.VICTIMS)).get("at"), self.timers.now())
            self._preemptors[pod.uid] = _Preemptor(pod.uid, at or float("-inf"))
        return self._preemptors[pod.uid]

    def _is_current(self, preemptor: _Preemptor) -> bool:
        return self._preemptors.get(preemptor.uid) is preemptor

    def _search_in(self, preemptor: _Preemptor, seconds: float) -> None:
        self.timers.at(("preempt", preemptor.uid), self.timers.now() + seconds, lambda: self._due.setdefault(preemptor))

    def _is_provided_for(self, preemptor: _Preemptor) -> bool:
        pod = self.cluster.pods[preemptor.uid]
        nominated = pod.nominated and not pod.nominated_by_us
        return bool(preemptor.wait or nominated or self.cluster.ledger.node_of(pod.uid))

    def _search(self, preemptor: _Preemptor, pod: Pod) -> Work[bool]:
        if self._is_provided_for(preemptor) or pod.uid in self.lone.denied or self.containment.reason_of(pod):
            return True
        objection = first_objection(self.checks, Applicant(None, [pod], 1))
        if objection and not evictions_may_lift(objection):
            return True
        shape, rank = Shaper(self.cluster, [pod]).shape(pod), self.cluster.rank_of(pod)
        scenario, changes = self.lone.scenario_for(pod, at_once=False), self.cluster.ledger.changes
        for doubt in doubts(shape, scenario):
            return self._give_up(preemptor, f"it has {doubt}, so evictions might be for nothing")
        barred = {shape: list(self.policies.refusals(pod, scenario, in_gang=False))}
        view = View(scenario.for_tier(rank.tier), self.policies, barred=barred)
        cooling = self.timers.now() < preemptor.evicted_at + AGAIN_SECONDS or not preemptor.rounds_left

        def policy(grounds: QuotaTerms | None) -> VictimPolicy:
            return self.victims.policy(pod.priority, lambda _: cooling, WholeGangs.AS_A_LAST_RESORT, grounds=grounds)

        choice: Eviction | Protected | None = None
        why = ""
        for grounds in self._grounds(shape, scenario):
            leaving = self.victims.leaving()
            choice = yield from choose_victims({shape: 1}, view, policy(grounds), leaving, preemptor.searches)
            if isinstance(choice, Eviction):
                break
            why = why or (why_protected(self.config, grounds, cooling=cooling) if choice else "")
        if not isinstance(choice, Eviction) and self._consolidates and not (cooling or objection):
            choice = yield from self.victims.choose_moves({shape: 1}, view, pod.priority)
        if not isinstance(choice, Eviction):
            return self._give_up(preemptor, why, again=bool((why or self._consolidates) and preemptor.rounds_left))
        if not (preemptor.prompted or choice.victims or self.evictor.awaited_for(choice)):
            return self._give_up(preemptor, "")  # it has room, and waits for something else
        if (yield from self.victims.counts_on_holds(choice, view)):
            return self._give_up(preemptor, "it counts on a pod that has no node yet", again=True)
        if self._is_provided_for(preemptor):
            return True
        if changes != self.cluster.ledger.changes and not (
            self.victims.moves_still_hold(choice, view, pod.priority)
            if choice.moves
            else choice.grounds in self._grounds(shape, scenario)
            and self.victims.still_holds(choice, view, policy(choice.grounds))
        ):
            self._search_in(preemptor, _STALE_SECONDS)
        elif choice.victims and (mode := self.config.preemption.mode) != "on":
            names = some_of(map(str, choice.victims), 8)
            self._give_up(preemptor, f"evicting {names} would let it start, but preemption.mode is {mode}")
        else:
            self._begin(preemptor, pod, choice)
        return True

    def _grounds(self, shape: Shape, scenario: Scenario) -> list[QuotaTerms | None]:
        """In the order of trying. A further member of a gang only reclaims: its siblings are no victims for it."""
        quotas, demand = self.cluster.quotas, {shape: 1}
        reclaim = grounds_to_reclaim(demand, scenario) if quotas.enforced else None
        found: list[QuotaTerms | None] = [reclaim] if reclaim and anybody_borrows(reclaim, quotas) else []
        is_member = self.gangs.of(shape.pod.uid) is not None
        return found if is_member else [*found, grounds_to_preempt(demand, scenario, shape.pod.priority)]

    def would_reclaim(self, pod: Pod) -> bool:
        """Borrowed room goes before the lower priorities that the scheduler would choose."""
        return self.cluster.quotas.enforced and len(self._grounds(shape_of(pod), self.lone.scenario_for(pod))) > 1

    def _give_up(self, preemptor: _Preemptor, why: str, *, again: bool = False) -> bool:
        """The scheduler asks anew when room opens. No event tells it that a budget or an age has changed."""
        pod = self.cluster.pods[preemptor.uid]
        if why and why != preemptor.told:
            preemptor.told = why
            self.outbox.emit(RecordEvent(pod.ref, "NotPreempting", f"Nobody is evicted: {why}", warning=True))
        if again:
            self._search_in(preemptor, backoff(preemptor.searches, 2, _LONGEST_PAUSE_SECONDS))
        if not preemptor.searches:  # the scheduler may now have a choice that was held back for this search
            self.nominator.wake(pod)
        preemptor.searches += 1
        return True

    def _begin(self, preemptor: _Preemptor, pod: Pod, eviction: Eviction) -> None:
        node, seconds = eviction.plan.placements[0].node, self.config.preemption.victim_wait_seconds
        self.evictor.make_way(eviction.plan, pod, self.cluster.rank_of(pod))
        current: Round = Round(
            pod,
            {victim.uid: victim for victim in eviction.victims},
            f"to make room for pod {pod}",
            lambda: self._is_current(preemptor) and preemptor.wait is wait,
            lambda: self._tend(preemptor),
            grounds=eviction.grounds,
        )
        hold = self.lone.hold(pod, node, HoldKind.PREEMPTING, seconds)
        if current.reclaims:
            self.cluster.ledger.regrade(hold, hold.kind, hold.rank.reclaiming)
        self.cluster.ledger.cleared[hold] = None
        preemptor.wait = wait = _Wait(node, hold, self.evictor.awaited_for(eviction), current)
        self.timers.at(("preempt", pod.uid), hold.deadline, lambda: self._stop_waiting(preemptor))

        def recorded(objection: str) -> None:
            if objection:
                self._stop_waiting(preemptor)
                self._give_up(preemptor, objection, again=True)
            else:
                preemptor.evicted_at, preemptor.searches, preemptor.told = self.timers.now(), 0, ""
                preemptor.rounds_left -= 1

        if eviction.victims:
            self.evictor.evict(eviction, current, pod.ref, pod, hold.rank, recorded)
        else:
            self._tend(preemptor)

    def _tend(self, preemptor: _Preemptor) -> None:
        wait = preemptor.wait
        if wait is None or wait.cleared or not self._is_current(preemptor):
            return
        wait.awaited = {uid for uid in wait.awaited if self.cluster.ledger.node_of(uid)}
        if not wait.hold.slots or not self.evictor.are_leaving(wait.awaited):
            self._stop_waiting(preemptor)
        elif not wait.awaited and not wait.round.unconfirmed:
            wait.cleared = True
            self.nominator.ungate(self.cluster.pods[preemptor.uid])
            self.nominator.wake(self.cluster.pods[preemptor.uid])
            when = min(self.timers.now() + self.config.gangs.timeout_seconds, wait.hold.deadline - _STALE_SECONDS)
            self.timers.at(("preempt", preemptor.uid), when, lambda: self._stop_waiting(preemptor))

    def _stop_waiting(self, preemptor: _Preemptor) -> None:
        wait, preemptor.wait = preemptor.wait, None
        assert wait
        lost_its_room = bool(wait.hold.slots and self.cluster.ledger.shortages(wait.node, wait.hold.slots))
        if wait.cleared and wait.round.victims and not lost_its_room:
            preemptor.rounds_left = 0  # it had the room and did not start, so more victims would not help either
        if wait.hold.slots:
            self.lone.let_go(preemptor.uid)
        self.timers.cancel(("preempt", preemptor.uid))
        if not wait.cleared or lost_its_room:
            self._search_in(preemptor, _PREDECESSOR_SECONDS)
