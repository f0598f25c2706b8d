"""Puts the checks in the order of cause and effect, so that the first reason is the one to act on.

First comes whether any scheduler will look at the pod, then what rules it out by itself, then its gang, then room.
"""

import difflib
import shlex
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from extender.cluster.scenario import Scenario
from extender.config import LONGEST_HOLD_SECONDS
from extender.documents import InputError
from extender.engine.reports.gangs import places_of_lone_pods
from extender.engine.reports.rollouts import Replicas, replicas_among, with_rollout
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.gangs.layout_reader import idle_marks
from extender.gangs.lone import AlikePods, LonePods, likeness
from extender.gangs.phases import State
from extender.gangs.verdict import Evict, Start, Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.objects import kinds
from extender.objects.kinds import Raw, Ref
from extender.objects.pods import DEFAULT_SCHEDULER, Pod, parse_pod
from extender.objects.quantity import is_device, total
from extender.objects.reasons import UNPREPARED, Code, Reason, Trait, some_of
from extender.objects.words import counted
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import Snapshot
from extender.why.creation import Creation
from extender.why.explanation import Explanation
from extender.why.failures import all_have_failed, status_of
from extender.why.keys import idle_keys
from extender.why.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.why.obstacles import hostname_mistaken_for_node, obstacle
from extender.why.owners import Owners, Subject, is_live, pod_subject
from extender.why.preemptions import (
    Preemptions,
    any_is_stuck,
    awaited_victims,
    own_victims,
    waiting_for,
    with_stuck_pods_in_the_way,
)
from extender.why.published import degraded, published, scheduler_reason, standing, told_to, why_nobody_is_evicted
from extender.why.queue import Queue
from extender.why.quotas import only_reported
from extender.why.room import not_modelled, with_autoscaler_note, with_pods_in_the_way
from extender.why.schedulers import Schedulers
from extender.why.starts import with_start
from extender.why.tenant_view import views_in


class Inquiry:
    def __init__(self, snapshot: Snapshot, *, brief: bool = False) -> None:
        """With `brief`, entries of a list that share their code get neither warnings nor the evidence about others."""
        self._snapshot = snapshot
        self.replay = replay = Replay(snapshot, (name for view in views_in(snapshot) for name in view.scheduler_names))
        self._brief = brief and not any_is_stuck(replay)  # a stuck pod in the way changes the remedy
        self.schedulers = Schedulers(replay)
        self.owners = Owners(snapshot)
        self.creation = Creation(replay, self.owners)
        self.preemptions = Preemptions(replay, self.owners)
        self._verdicts: dict[Hashable, tuple[LonePods, Verdict]] = {}
        self._queues = {"": Queue(replay)}  # and one for each other gang scheduler
        self._leaving: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in replay.cluster.leaving.values():
            self._leaving[pod.node].append(pod)

    @cached_property
    def groups(self) -> dict[Ref, Raw]:
        found = ((kind, raw, raw["metadata"]) for kind in kinds.GROUP_KINDS for raw in self._snapshot.of(kind))
        return {Ref(kind, meta["namespace"], meta["name"], meta.get("uid", "")): raw for kind, raw, meta in found}

    def pod(self, namespace: str, name: str) -> Explanation:
        pod, subject = self.replay.cluster.pod_named(namespace, name), pod_subject(namespace, name)
        if pod is None:
            if ended := self.ended_pod(namespace, name):
                return ended
            raise InputError(not_found("pod", namespace, name, [(it.namespace, it.name) for it in self.owners.pods]))
        gang, lineage = self.replay.gangs.of(pod.uid), self.owners.above(subject)
        if not pod.pending:
            found = Explanation("Pod", namespace, name, status=status_of(pod))
            found = self._with_warnings(found, [pod], gang, lineage, lineage[:1])
            found.warnings += filter(None, [degraded(self.replay, gang)] if gang else ())
            return found
        reasons = self._of_member(pod, gang) if gang and self._goes_with_gang(pod, gang) else self._of_lone_pod(pod)
        found = Explanation("Pod", namespace, name, _distinct(reasons, [pod]), [name], devices=_devices([pod]))
        return self._with_warnings(found, [pod], gang, lineage, lineage[:2])

    def ended_pod(self, namespace: str, name: str) -> Explanation | None:
        """The engine forgets a pod that has ended, and a victim is deleted."""
        subject = pod_subject(namespace, name)
        raw, preempted = (
            self.owners.pods.get(subject),
            self.preemptions.told(str(subject), self.preemptions.of([subject])),
        )
        if not raw and not preempted:
            return None
        status = status_of(parse_pod(raw)) if raw else "no longer exists"
        return Explanation("Pod", namespace, name, status=status, warnings=[preempted] if preempted else [])

    def gang(self, namespace: str, name: str) -> Explanation:
        gangs = self.replay.gangs
        if gang := gangs.named(namespace, name):
            return self.of_gang(gang)
        if (namespace, name) in self.replay.cluster.groups[kinds.NATIVE_POD_GROUPS]:
            text = f"PodGroup {namespace}/{name} is a basic group, whose pods go one by one"
            raise InputError(f"{text}; ask about one of them, or about their owner")
        known = [(each.key.namespace, each.key.name) for each in gangs]
        raise InputError(not_found("gang", namespace, name, known))

    def of_gang(self, gang: Gang) -> Explanation:
        namespace, members = gang.key.namespace, list(gang.members.all.values())
        pending = [pod for pod in members if pod.pending]
        found = Explanation("PodGroup", namespace, gang.key.name, pods=sorted(pod.name for pod in pending))
        if together := [pod for pod in pending if self._goes_with_gang(pod, gang)]:
            found.reasons = _distinct(self._of_whole(gang), together)
        elif pending:
            first = next((pod for pod in pending if obstacle(self.replay, pod)), pending[0])
            found.reasons = _distinct(self._of_lone_pod(first), pending)
        elif gang.reason:
            found.reasons = [self._never_made(gang, gang.reason)]
        elif not members and gang.group and not gang.group.status.get("succeeded"):
            reason = blocker(gang, self.replay.gangs.spec_of(gang), self.replay.cluster.volumes)
            found.reasons = [self._never_made(gang, reason)] if reason else []
        elif gang.members.failed and not (gang.members.live or gang.members.succeeded):
            found.reasons = [all_have_failed(str(gang), gang.members.failed.values())]
        if (ailing := degraded(self.replay, gang)) and not any(each.has(Trait.DEGRADED) for each in found.reasons):
            found.reasons.append(ailing)
        if gang.degraded and gang.members.live < gang.degraded.minimum:
            found.reasons += filter(None, [self.creation.of_gang(gang, gang.degraded.minimum)])
        if not found.reasons:
            found.status = f"has {counted(len(gang.members.bound), 'member')} on nodes and none that waits"
        found.devices = _devices(pending)
        makers = self.owners.makers_of(gang) if self.owners.all else []
        return self._with_warnings(
            found, members, gang, makers, [*makers, *(pod_subject(namespace, pod.name) for pod in members)]
        )

    def everything(self, namespace: str | None) -> list[Explanation]:
        pods = [pod for pod in self.replay.cluster.pods.values() if namespace in (None, pod.namespace)]
        return self.of_pods(pods, (gang for gang in self.replay.gangs if namespace in (None, gang.key.namespace)))

    def of_pods(self, pods: Iterable[Pod], gangs: Iterable[Gang]) -> list[Explanation]:
        """One entry for each of their gangs and each set of like pods, and for the partly bound or degraded `gangs`."""
        waiting = dict.fromkeys(
            gang for gang in gangs if gang.state is State.PARTLY_BOUND or degraded(self.replay, gang)
        )
        alike: defaultdict[Hashable, list[Pod]] = defaultdict(list)
        for pod in sorted((pod for pod in pods if pod.pending), key=str):
            if (its := self.replay.gangs.of(pod.uid)) and self._goes_with_gang(pod, its):
                waiting[its] = None
            else:
                alike[pod.owner or pod.name, pod.last_failure is None, self._likeness(pod)].append(pod)
        questions = [partial(self.of_gang, gang) for gang in waiting]
        questions += [partial(self._of_like_pods, some) for some in alike.values()]
        found = [ask() for ask in questions]
        if self._brief:
            codes, self._brief = Counter(each.reasons[0].code for each in found), False
            found = [
                ask() if codes[each.reasons[0].code] == 1 else each for ask, each in zip(questions, found, strict=True)
            ]
            self._brief = True
        return found

    def _of_like_pods(self, pods: list[Pod]) -> Explanation:
        found = self.pod(pods[0].namespace, pods[0].name)
        found.pods, found.devices = [pod.name for pod in pods], _devices(pods)
        return found

    def _with_warnings(
        self, found: Explanation, pods: list[Pod], gang: Gang | None, makers: list[Subject], losers: list[Subject]
    ) -> Explanation:
        """The keys that have no effect, and what the `losers` have lost to preemption."""
        if self._brief:
            return found
        owners = self.owners
        carriers = list(filter(is_live, (owners.pods[pod_subject(pod.namespace, pod.name)] for pod in pods)))
        carriers += [self.groups[gang.group.ref]] if gang and gang.group else []
        found.warnings = idle_keys(carriers, (owners.records[each] for each in makers if each in owners.records))
        found.warnings += (
            [] if gang or not self.replay.gangs.is_ours(pods[0]) else idle_marks(pods[0], self.replay.cluster)
        )
        waiting = [pod for pod in (gang.members.all.values() if gang and not gang.started else pods) if pod.pending]
        found.warnings += only_reported(self.replay, found.subject, waiting, gang)
        found.warnings += self.replay.why_not_interruptible([pod for pod in pods if not pod.finished])
        found.warnings += filter(
            None, [gang.spares.warning()] if gang and gang.spares and self._snapshot.sees_room else ()
        )
        whose = str(losers[-1]) if found.kind == "Pod" else found.subject
        found.warnings += filter(None, [self.preemptions.told(whose, self.preemptions.of(losers))])
        return found

    def _never_made(self, gang: Gang, reason: Reason) -> Reason:
        """Why members are missing, where that is known, says more than that they are."""
        lacking = reason.underlying.has(Trait.MAY_GROW)
        spec = self.replay.gangs.spec_of(gang) if lacking else None
        return (self.creation.of_gang(gang, spec.minimum if spec else None) if lacking else None) or reason

    def _goes_with_gang(self, pod: Pod, gang: Gang) -> bool:
        if not gang.members.ours:
            return pod.scheduler != DEFAULT_SCHEDULER and len(gang.members.bound) < self._minimum(gang)
        is_planned = self.replay.is_queued(gang) or pod.uid in gang.assigned
        return not gang.started or is_planned or pod.uid in gang.below_min_count() or gang.goes_by_a_plan(pod)

    def _minimum(self, gang: Gang) -> float:
        spec = self.replay.gangs.spec_of(gang)
        return spec.minimum if spec else float("inf")

    def _of_member(self, pod: Pod, gang: Gang) -> list[Reason]:
        reasons = list(self._of_whole(gang))
        if own := obstacle(self.replay, pod):
            # It is the member that the gang waits for, so its own cause says the same more plainly.
            reasons = [each for each in reasons if not each.has(Trait.MEMBER_BLOCKED) and each.code is not own.code]
            place = 1 if reasons and reasons[0].has(Trait.UNSERVED) else 0
            reasons.insert(place, _about(pod, own).noting(gang=f"{gang.key.namespace}/{gang.key.name}"))
        return reasons

    def _of_whole(self, gang: Gang) -> Iterator[Reason]:
        pending = [pod for pod in gang.members.all.values() if pod.pending]
        names = Counter(pod.scheduler for pod in pending)
        if mixed := mixed_schedulers(gang):
            yield mixed
        if unmade := self.creation.of_claims(pending):
            yield unmade
            return
        said = published(self.replay, gang)
        # Members whose bind is held bear no mark of the scheduler.
        held = said and said.state != State.INCOMPLETE and self.replay.now - said.at < LONGEST_HOLD_SECONDS
        for name in names:
            reason = self.schedulers.neglect([pod for pod in pending if pod.scheduler == name])
            if reason and not (held and not mixed and reason.has(Trait.UNTRIED)):
                yield reason

        queue = self._queues[""]
        if not gang.members.ours:  # another gang scheduler waits for the same things
            name = names.most_common(1)[0][0]
            queue = self._queues[name] = self._queues.get(name) or Queue(Replay(self._snapshot, [name]))
            gang = queue.replay.gangs.of(pending[0].uid) or gang
        replay = queue.replay
        reason = standing(replay, gang).reason
        if reason is None:
            return
        if reason.has(Trait.LACKS_GROUP):
            yield misplaced_group(replay, gang) or reason
        elif not reason.has(Trait.NOT_WHOLE) and (member := blocking_member(replay, gang)):
            yield member
        elif awaiting := _awaiting(replay, reason, str(gang), awaited_victims(replay, gang)):
            yield awaiting
        elif self._brief:
            reason = self._never_made(gang, reason)
            yield with_start(replay, reason, gang) if replay is self.replay else reason
        else:
            reason = queue.with_place(gang, self._never_made(gang, reason))
            if replay is self.replay:
                reason = self._with_prospects(reason, gang)
            yield with_autoscaler_note(self.replay, reason, gang.placeable())
        yield from replay.policies.notes(pending[0])

    def _of_lone_pod(self, pod: Pod) -> Iterator[Reason]:
        replay, ours, subject = self.replay, self.replay.gangs.is_ours(pod), f"pod {pod}"
        if unmade := self.creation.of_claims([pod]):
            yield unmade
            return
        if neglect := self.schedulers.neglect([pod]):
            yield neglect
        if own := obstacle(replay, pod):
            yield _about(pod, own)
            return
        waiter, node, reason = self._answer(pod) if self._snapshot.sees_room else (None, None, None)
        # Only the service knows all its holds, since the right to drain nodes depends on what has gone before.
        if reason is None and not neglect and (told := told_to(replay, pod)):
            waiter, node, reason = None, None, told
        elif not self._snapshot.sees_room:
            reason = scheduler_reason(subject, [pod])
        # Gangway gets round this for its own pods, which then lack only room.
        mistaken = hostname_mistaken_for_node(replay, pod, node) if node or not ours else None
        if mistaken:
            yield _about(pod, mistaken)
        if leaving := self._leaving.get(pod.nominated):
            yield waiting_for(replay, subject, leaving, f"node {pod.nominated}")
        elif reason and (awaiting := _awaiting(replay, reason, subject, own_victims(replay, pod))):
            yield awaiting
        elif not reason and (victims := own_victims(replay, pod)):  # it takes their room, whatever else has opened
            yield waiting_for(replay, subject, victims, "the room that it cleared")
        elif reason and waiter:
            if self._brief:
                reason = with_start(replay, reason, waiter, pod)
            else:
                reason = with_autoscaler_note(replay, self._with_prospects(reason, waiter, pod), [pod])
            yield with_rollout(replay.engine, pod, reason, self._replicas)
        elif reason:
            yield reason
        elif not neglect and not mistaken:
            yield _no_cause(pod, node, not_modelled(replay, pod) if node else (), replay.cluster.being_prepared(pod))
        if ours:
            yield from replay.policies.notes(pod)

    def _answer(self, pod: Pod) -> tuple[LonePods, str | None, Reason | None]:
        """Its waiter, and a node with room for it or else the reason. The queue's verdict counts, if it has one."""
        replay = self.replay
        waiter = replay.waiter_of(pod)
        if waiter and (verdict := waiter.attempt.verdict):
            reason, victims = waiter.cause, replay.victims_of(waiter)
        else:
            if (key := self._likeness(pod)) not in self._verdicts:
                waiter = replay.lone_pods([pod])
                self._verdicts[key] = (waiter, replay.verdict(waiter, Scenario(replay.cluster)))
            waiter, verdict = self._verdicts[key]
            reason, victims = None if isinstance(verdict, Start) else verdict.reason, []
        if reason is None:
            assert not isinstance(verdict, Wait)
            found = verdict.plan if isinstance(verdict, Start) else verdict.eviction.plan
            return waiter, found.placements[0].node, None
        declined = why_nobody_is_evicted(replay, pod) if isinstance(verdict, Evict) else ""
        if declined and isinstance(verdict, Evict):
            return waiter, None, verdict.reason.about(str(waiter), f"pod {pod}", pod.name).noting(preemption=declined)
        reason = reason.about(str(waiter), f"pod {pod}", pod.name)
        if victims:
            reason = reason.noting(victims=list(map(str, victims)))
        elif isinstance(verdict, Evict) and verdict.eviction.victims:
            reason = reason.noting(wouldEvict=some_of(map(str, verdict.eviction.victims), 8))
        return waiter, None, reason

    def _with_prospects(self, reason: Reason, waiter: Waiter, pod: Pod | None = None) -> Reason:
        replay = self.replay
        if not isinstance(waiter, Gang) or replay.is_queued(waiter):
            reason = with_pods_in_the_way(replay, reason, waiter, Scenario(replay.cluster))
        reason = with_start(replay, with_stuck_pods_in_the_way(replay, reason), waiter, pod)
        if place := self._places.get(waiter) if isinstance(waiter, AlikePods) else None:
            reason = reason.noting(queuePosition=place)
        return reason

    @cached_property
    def _places(self) -> dict[AlikePods, int]:
        return places_of_lone_pods(self.replay.engine)

    @cached_property
    def _replicas(self) -> Replicas:
        return replicas_among(self.replay.cluster.pods.values())

    def _likeness(self, pod: Pod) -> Hashable:
        replay = self.replay
        its = likeness(pod, replay.cluster, by_labels=bool(replay.policies.optional))
        return (its, pod.gates, pod.nominated and pod.uid, replay.waiter_of(pod))


def _awaiting(replay: Replay, reason: Reason, subject: str, victims: Sequence[Pod]) -> Reason | None:
    """If the service has evicted these pods for it, and their leaving is all that it waits for."""
    may_end = reason.has(Trait.NO_PLAN | Trait.CLEARING | Trait.SETBACK | Trait.EVICTIONS_LIFT)
    if not victims or not may_end or reason.has(Trait.LASTING):
        return None
    awaiting = waiting_for(replay, subject, victims, "the room that it cleared")
    return awaiting if "overdue" in awaiting.evidence or not reason.has(Trait.CLEARING) else reason


def _about(pod: Pod, reason: Reason) -> Reason:
    return replace(reason, text=f"pod {pod}: {reason.text}")


def _devices(pods: Iterable[Pod]) -> dict[str, float]:
    return {name: amount for name, amount in total([(pod.bill(), 1) for pod in pods]).items() if is_device(name)}


def _distinct(reasons: Iterable[Reason], pods: list[Pod]) -> list[Reason]:
    """One reason of each code. The first also gets the scheduler's own words, unless they only repeat ours."""
    by_code: dict[Code, Reason] = {}
    for reason in reasons:
        by_code.setdefault(reason.code, reason)
    kept = [each for each in by_code.values() if not each.has(Trait.VAGUE)]
    first, *rest = kept or by_code.values() or [_no_cause(pods[0], None)]
    speaker = next((pod for pod in pods if pod.name == first.evidence.get("member")), pods[0])
    if speaker.last_failure and f"{first.code}: " not in speaker.last_failure and "error" not in first.evidence:
        first = first.noting(schedulerSays=speaker.last_failure)
    return [first, *rest]


def _no_cause(pod: Pod, node: str | None, doubts: Iterable[str] = (), awaited: str = "") -> Reason:
    if awaited:
        text = f"pod {pod} has room, and waits for {awaited}"
        return Reason(Code.STARTING, text, {"moreNodesWouldHelp": False}, UNPREPARED)
    if node is None:
        text = f"pod {pod}: no cause was found in what could be read"
        return Reason(Code.UNDETERMINED, text, {}, "Go by what the scheduler says, or ask someone who may read more.")
    if pod.last_failure is None:
        text = f"pod {pod} fits on node {node}, and the scheduler has yet to try it"
        return Reason(Code.STARTING, text, {"moreNodesWouldHelp": False}, "Ask again in a moment.")
    rule = next(iter(doubts), None)
    return Reason(
        Code.SCHEDULER_REFUSED,
        f"pod {pod} seems to fit on node {node}, but the scheduler refused it",
        {"notModelled": rule} if rule else {},
        "Go by what the scheduler says, or wait a moment if room has only just opened.",
    )


def not_found(what: str, namespace: str, name: str, known: list[tuple[str, str]]) -> str:
    text = f"no {what} named {name} in namespace {namespace}"
    if elsewhere := {where for where, other in known if other == name}:
        return f"{text}; there is one in {some_of(elsewhere)} (use -n)"
    close = difflib.get_close_matches(name, [other for where, other in known if where == namespace], n=1)
    return f"{text}; did you mean {close[0]}?" if close else f"{text}; {where_the_story_is(namespace, name)}"


def where_the_story_is(namespace: str, target: str) -> str:
    return f"`{shlex.join(['gangway', 'history', target, '-n', namespace])}` tells its story"
