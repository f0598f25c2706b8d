"""Who may be evicted, as the running gangs and the evictions under way stand."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.config import Config
from extender.engine.env import Part
from extender.engine.preemption.repeats import Repeats
from extender.gangs.degraded import is_dead
from extender.gangs.gang import Gang
from extender.gangs.round import Round
from extender.gangs.spare_parts import SpareParts
from extender.ledger.holds import Slot
from extender.objects.pods import Pod
from extender.objects.ranks import COMPLETION_INDEX, KUBEFLOW_ROLES, LEADING_ROLES, WORKER_INDEX
from extender.objects.shapes import Demand, Placement, Shape
from extender.planning.consolidation import choose_moves
from extender.planning.planner import still_fits
from extender.planning.rights import CONSOLIDATE, PREEMPT, Right
from extender.planning.victim_rights import VictimRights
from extender.planning.victim_set import LEADER, VictimGang, VictimPolicy, WholeGangs
from extender.planning.victims import Eviction
from extender.planning.view import View
from extender.planning.work import Work, finish
from extender.planning.work_lost import run_time
from extender.quotas.entitlement import SYSTEM_PRIORITY, QuotaTerms
from extender.rules.quota_limits import quota_objection
from extender.rules.registry import doubts

_STUCK_SECONDS = 60  # a pod still there this long after its grace period is not counted on to leave
_DENIED_SECONDS = 300  # a pod whose eviction admission has denied is not chosen again sooner
_ROLE_LABELS = ("spark-role", "ray.io/node-type", *KUBEFLOW_ROLES)
_DELETION_SECONDS = 10  # for the scheduler to delete its victims, and the watch to show it


@dataclass(eq=False)
class Victims(Part):
    repeats: Repeats

    def __post_init__(self) -> None:
        self._rounds: list[Round] = []
        self._left_to_scheduler: dict[str, float] = {}
        self._denied: dict[str, float] = {}
        self._denials: dict[str, tuple[float, str]] = {}
        self.longest_grace = longest_grace(self.config)

    def reset(self) -> None:
        self._rounds.clear()
        self._left_to_scheduler.clear()
        self._denied.clear()

    def add(self, current: Round) -> None:
        self._rounds.append(current)

    def are_ours_to_choose(self, pod: Pod, shapes: Iterable[Shape], scenario: Scenario) -> bool:
        """For a lone pod. Only one of us chooses, or each would count on room and quota that the other is taking."""
        is_ours = self.config.preemption.mode == "on" and self.gangs.is_ours(pod)
        # The cluster's own pods must start whatever the budgets say, and the scheduler sees to that.
        return (
            is_ours
            and not self.cluster.quotas.is_the_systems(pod)
            and not pod.unknown_cause
            and not any(doubts(shape, scenario) for shape in shapes)
        )

    def leave_to_scheduler(self, pods: Iterable[Pod]) -> None:
        """Its next preemption can come before the watch shows this one, and must not take the same spare again."""
        self._left_to_scheduler |= {pod.uid: self.timers.now() + _DELETION_SECONDS for pod in pods}

    def doomed(self, besides: Round | None = None) -> dict[str, Pod]:
        """Victims that the watch does not show as terminating yet."""
        if not (self._rounds or self._left_to_scheduler):
            return {}
        now = self.timers.now()
        self._rounds = [each for each in self._rounds if each.is_wanted()]
        self._left_to_scheduler = {uid: until for uid, until in self._left_to_scheduler.items() if until > now}
        uids = (uid for each in self._rounds if each is not besides for uid in each.victims)
        return {pod.uid: pod for pod in self.still_running((*uids, *self._left_to_scheduler))}

    def doomed_in(self, scenario: Scenario) -> dict[str, Pod]:
        """Also those that a what-if has evicted."""
        gone = (each for each in scenario.gone if isinstance(each, str))
        return self.doomed() | {pod.uid: pod for pod in self.still_running(gone)}

    def note_denial(self, pod: Pod, by: str, refusal: str, seconds: float) -> None:
        now = self.timers.now()
        self._denied = {uid: until for uid, until in self._denied.items() if until > now}
        self._denied[pod.uid] = now + (seconds or _DENIED_SECONDS)
        self._denials[by] = (self._denied[pod.uid], refusal)

    def latest_denial(self, namespace: str) -> str:
        """Of an eviction for that namespace's work, while its victim is left out."""
        until, text = self._denials.get(namespace, (0, ""))
        return text if self.timers.now() < until else ""

    def still_running(self, uids: Iterable[str]) -> list[Pod]:
        pods = map(self.cluster.pods.get, uids)
        return [pod for pod in pods if pod and not pod.finished and not self.is_going(pod)]

    def is_going(self, pod: Pod) -> bool:
        """A pod that is being deleted with a longer grace period than anybody would wait counts as running."""
        patience = self.config.preemption.victim_wait_seconds
        return pod.deleted_at is not None and pod.deleted_at <= self.timers.now() + max(patience, _STUCK_SECONDS)

    def leaving(self) -> list[Pod]:
        """The pods whose room a plan may count on without evicting them."""
        now = self.timers.now()
        going = filter(self.is_going, self.cluster.leaving.values())
        terminating = (pod for pod in going if now < (pod.deleted_at or 0) + _STUCK_SECONDS)
        return [*terminating, *self.doomed().values(), *self.cluster.dra.departed.values()]

    def is_ending(self, gang: Gang) -> bool:
        """Whether all of the gang's bound members are about to be evicted."""
        return bool(self._rounds and gang.members.bound) and gang.members.bound.keys() <= self.doomed().keys()

    def is_young(self, pod: Pod, ages: dict[Gang, float]) -> bool:
        """A gang is as old as its oldest member, or replacing one now and then would protect it for good."""
        least, now = self.config.preemption.min_runtime_seconds, self.timers.now()
        if not least or run_time(pod, now) >= least:
            return False
        if (gang := self.gangs.of(pod.uid)) is None:
            return True
        if gang not in ages:
            ages[gang] = max((run_time(member, now) for member in gang.members.bound.values()), default=0)
        return ages[gang] < least

    def policy(
        self,
        priority: int,
        immune: Callable[[Pod], bool] = lambda pod: False,
        whole_gangs: WholeGangs = WholeGangs.IF_CHEAPER,
        doomed: Mapping[str, Pod] | None = None,
        grounds: QuotaTerms | None = None,
        *,
        right: Right = PREEMPT,
        by: str = "",
        past_budgets: bool = False,
    ) -> VictimPolicy:
        """For work of the namespace `by`. `doomed` pods count as gone: by default, every round's victims."""
        cluster, now, is_system = self.cluster, self.timers.now(), priority >= SYSTEM_PRIORITY and grounds is None
        gone = self.doomed() if doomed is None else doomed
        known: dict[Gang, VictimGang] = {}
        ages: dict[Gang, float] = {}

        def gang_of(pod: Pod) -> VictimGang | None:
            gang = None if pod.terminating else self.gangs.of(pod.uid)
            if gang and gang not in known:
                known[gang] = self._as_victim(gang, [it for uid, it in gang.members.bound.items() if uid not in gone])
            return known[gang] if gang else None

        def has_consented(pod: Pod) -> bool:
            return right.by_consent and pod.priority >= priority + 1 - right.reach

        def is_immune(pod: Pod) -> bool:
            theirs = self.gangs.of(pod.uid)
            if (theirs and theirs.writing) or not pod.node or pod.uid in gone or self.is_going(pod) or immune(pod):
                return True
            if cluster.ledger.refills(pod, by):
                return True
            if past_budgets and right.by_consent and not has_consented(pod) and any(cluster.budgets_over(pod)):
                return True  # it is only of lower priority, and no priority passes a budget
            is_resting = not is_system and self.repeats.is_resting(pod, right, by)
            is_young = not has_consented(pod) and self.is_young(pod, ages)
            return is_resting or is_young or self._denied.get(pod.uid, 0) > now

        def dependants(pod: Pod) -> Iterable[Pod]:
            owned = cluster.owned.get(pod.uid) if cluster.owned and not self.gangs.of(pod.uid) else None
            return [each for each in owned.values() if each.node] if owned else ()

        going = (uid for uid, pod in cluster.leaving.items() if self.is_going(pod))
        policy = VictimPolicy(
            priority + right.reach,
            {} if past_budgets else cluster.budgets,
            gang_of,
            is_immune,
            now,
            whole_gangs,
            VictimRights(cluster, grounds, {*gone, *going}) if grounds else None,
            shielded=lambda unit: not (is_system or has_consented(unit[0])) and cluster.quotas.is_shielded(unit),
            dependants=dependants,
            group_of=lambda pod: theirs.group if (theirs := self.gangs.of(pod.uid)) else None,
        )
        for key in (key for pod in gone.values() for key in policy.budgets_of(pod)):
            policy.allowances[key] -= 1
        return policy

    def choose_moves(self, demand: Demand, view: View, priority: int) -> Work[Eviction | None]:
        """Only our own lone pods move, since we can keep room for no others, and none of a higher priority."""

        def policy_without(stays: Callable[[Pod], bool]) -> VictimPolicy:
            def immune(pod: Pod) -> bool:
                return (
                    bool(self.gangs.of(pod.uid))
                    or not self.gangs.is_ours(pod)
                    or pod.terminating
                    or stays(pod)
                    or self._could_not_return(pod)
                )

            return self.policy(priority, immune, WholeGangs.IF_OF_ONE, self.doomed_in(view.scenario), right=CONSOLIDATE)

        return choose_moves(demand, view, policy_without)

    def moves_still_hold(self, eviction: Eviction, view: View, priority: int) -> bool:
        if not self.still_holds(eviction, view, self.policy(priority, right=CONSOLIDATE)):
            return False
        after = view.scenario.present().without(eviction.victims).with_(eviction.plan.placements)
        shaper = Shaper(self.cluster, eviction.victims)
        successors = [Placement(shaper.shape(pod), node) for pod, node in eviction.moves.items()]
        return finish(still_fits(successors, View(after, view.policies)))

    def still_holds(self, eviction: Eviction, view: View, policy: VictimPolicy) -> bool:
        """For a search that took several steps, between which pods came or went."""
        victims = self.still_running(victim.uid for victim in eviction.victims)
        cleared = replace(view.scenario).without([*self.leaving(), *victims])
        return policy.permits(victims) and finish(still_fits(eviction.plan.placements, view.of(cleared)))

    def counts_on_holds(self, eviction: Eviction, view: View) -> Work[bool]:
        """A slot attracts, and evens out a spread, as its pod would. But that pod may never come."""
        placements = eviction.plan.placements
        if not any(shape.constraints.affinity or shape.constraints.spread for shape, _ in placements):
            return False
        slots = [slot for hold in self.cluster.ledger.holds for slot in hold.slots]
        gone: list[Pod | Slot] = [*slots, *self.cluster.leaving.values(), *self.doomed().values(), *eviction.victims]
        return bool(slots) and not (yield from still_fits(placements, view.of(replace(view.scenario).without(gone))))

    def _could_not_return(self, pod: Pod) -> bool:
        """Its quota has been lowered or closed since it began."""
        quotas = self.cluster.quotas
        if not quotas.enforced:
            return False
        scenario = Scenario(self.cluster).without([pod])
        return quota_objection("", pod, quotas.asked_by(pod), scenario) is not None

    def _as_victim(self, gang: Gang, members: list[Pod]) -> VictimGang:
        # With its group gone, a gang's minimum is unknown: none of its members can be called spare.
        if (spec := self.gangs.spec_of(gang)) is None or spec.goes_whole:
            return VictimGang(members, 0)
        quorum = gang.quorum_of(spec)
        alive = [member for member in members if not is_dead(self.cluster.nodes, member.node)]
        spare, by_role = quorum.spare_among(alive)
        if not spare:
            return VictimGang(members, spare, by_role, quorum.role_of)
        parts = SpareParts(quorum, quorum.wholes, members, alive) if quorum.wholes else None

        def role_of(pod: Pod) -> str:
            """The leader of a replica goes with it."""
            return LEADER if self._leads(pod) and not (parts and parts.has(pod)) else quorum.role_of(pod)

        return VictimGang(members, spare, {**by_role, LEADER: 0}, role_of, parts)

    def _leads(self, pod: Pod) -> bool:
        """Whether the others end with it, as a Spark driver's executors do. Then it is never a spare member."""
        roles = (pod.role, *(pod.labels.get(key, "") for key in _ROLE_LABELS))
        is_first = any(pod.labels.get(key) == "0" for key in (COMPLETION_INDEX, WORKER_INDEX))
        return pod.uid in self.cluster.owned or is_first or any(role.lower() in LEADING_ROLES for role in roles)


def longest_grace(config: Config) -> int:
    """A grace period is the tenant's to write, so a victim's is cut to end while its room is still kept."""
    return math.ceil(0.9 * config.preemption.victim_wait_seconds)
