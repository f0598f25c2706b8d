"""Puts the checks in the order of cause and effect, so that the first reason is the one to act on.

First comes whether any scheduler will look at the pod, then what rules it out by itself, then its gang, then room.
"""

import difflib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster import kinds
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.scenario import Scenario
from extender.config import LONGEST_HOLD_SECONDS
from extender.documents import InputError
from extender.explain.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.explain.obstacles import hostname_mistaken_for_node, obstacle
from extender.explain.published import published, standing
from extender.explain.replay import Replay
from extender.explain.room import find_room, with_autoscaler_note
from extender.explain.schedulers import Schedulers
from extender.explain.snapshot import Snapshot
from extender.explain.survey import DEFAULT_SCHEDULER
from extender.explain.words import counted
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.gangs.phases import State


@dataclass(slots=True)
class Explanation:
    kind: str
    namespace: str
    name: str
    reasons: list[Reason] = field(default_factory=list)  # the root cause first; none if it does not wait
    pods: list[str] = field(default_factory=list)  # those that wait for this reason
    status: str = "waits"

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "namespace": self.namespace,
            "name": self.name,
            "waiting": bool(self.reasons),
            "status": self.status,
            "pods": self.pods,
            "reason": self.reasons[0].as_json() if self.reasons else None,
            "also": [reason.as_json() for reason in self.reasons[1:]],
        }


class Inquiry:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.replay = Replay(snapshot)
        self.schedulers = Schedulers(self.replay)
        self._replays: dict[str, Replay] = {}

    def pod(self, namespace: str, name: str) -> Explanation:
        pod = self.replay.cluster.pod_named(namespace, name)
        if pod is None:
            return self._ended_pod(namespace, name)
        if not pod.pending:
            return Explanation("Pod", namespace, name, status=_status(pod))
        gang = self.replay.gangs.of(pod.uid)
        reasons = self._of_member(pod, gang) if gang and self._goes_with_gang(pod, gang) else self._of_lone_pod(pod)
        return Explanation("Pod", namespace, name, _distinct(reasons, [pod]), [name])

    def gang(self, namespace: str, name: str) -> Explanation:
        gangs = self.replay.gangs
        if gang := gangs.named(namespace, name):
            return self.of_gang(gang)
        known = [(each.key.namespace, each.key.name) for each in gangs]
        raise InputError(_not_found("gang", namespace, name, known))

    def of_gang(self, gang: Gang) -> Explanation:
        pending = [pod for pod in gang.members.all.values() if pod.pending]
        found = Explanation("PodGroup", gang.key.namespace, gang.key.name, pods=sorted(pod.name for pod in pending))
        if together := [pod for pod in pending if self._goes_with_gang(pod, gang)]:
            found.reasons = _distinct(self._of_whole(gang), together)
        elif pending:
            found.reasons = _distinct(self._of_lone_pod(pending[0]), pending)
        elif gang.reason:
            found.reasons = [gang.reason]
        elif not gang.members.all and gang.group and not gang.group.status.get("succeeded"):
            spec = self.replay.gangs.spec_of(gang)
            found.reasons = list(filter(None, [blocker(gang, spec, self.replay.cluster.volumes)]))
        if not found.reasons:
            found.status = f"has {counted(len(gang.members.bound), 'member')} on nodes and none that waits"
        return found

    def everything(self, namespace: str | None) -> list[Explanation]:
        """One entry for each gang, and one for each set of like pods."""
        gangs: dict[Gang, None] = {}
        alike: defaultdict[Hashable, list[Pod]] = defaultdict(list)
        for gang in self.replay.gangs:
            if gang.state is State.PARTLY_BOUND and namespace in (None, gang.key.namespace):
                gangs[gang] = None
        for pod in sorted(self.replay.cluster.pods.values(), key=str):
            if pod.pending and namespace in (None, pod.namespace):
                if (its := self.replay.gangs.of(pod.uid)) and self._goes_with_gang(pod, its):
                    gangs[its] = None
                else:
                    alike[_likeness(pod)].append(pod)
        return [
            *map(self.of_gang, gangs),
            *(
                replace(self.pod(pods[0].namespace, pods[0].name), pods=[pod.name for pod in pods])
                for pods in alike.values()
            ),
        ]

    def _goes_with_gang(self, pod: Pod, gang: Gang) -> bool:
        if not gang.members.ours:
            return pod.scheduler != DEFAULT_SCHEDULER and len(gang.members.bound) < self._minimum(gang)
        return not gang.started or self.replay.is_queued(gang) or pod.uid in gang.assigned

    def _minimum(self, gang: Gang) -> float:
        spec = self.replay.gangs.spec_of(gang)
        return spec.minimum if spec else float("inf")

    def _of_member(self, pod: Pod, gang: Gang) -> list[Reason]:
        reasons = list(self._of_whole(gang))
        if own := obstacle(self.replay, pod):
            # It is the member that the gang waits for, so its own cause says the same more plainly.
            reasons = [each for each in reasons if each.code not in (Code.MEMBER_BLOCKED, own.code)]
            place = 1 if reasons and reasons[0].code in _OF_SCHEDULERS else 0
            reasons.insert(place, _about(pod, own).noting(gang=f"{gang.key.namespace}/{gang.key.name}"))
        return reasons

    def _of_whole(self, gang: Gang) -> Iterator[Reason]:
        pending = [pod for pod in gang.members.all.values() if pod.pending]
        names = Counter(pod.scheduler for pod in pending)
        if mixed := mixed_schedulers(gang):
            yield mixed
        said = published(self.replay, gang)
        # Members whose bind is held bear no mark of the scheduler.
        held = said and said.state != State.INCOMPLETE and self.replay.now - said.at < LONGEST_HOLD_SECONDS
        for name in names:
            reason = self.schedulers.neglect([pod for pod in pending if pod.scheduler == name])
            if reason and not (held and not mixed and reason.code is Code.SCHEDULER_SILENT):
                yield reason

        replay = self.replay
        if not gang.members.ours:  # another gang scheduler waits for the same things
            name = names.most_common(1)[0][0]
            replay = self._replays[name] = self._replays.get(name) or Replay(self._snapshot, [name])
            gang = replay.gangs.of(pending[0].uid) or gang
        reason = standing(replay, gang).reason
        if reason is None:
            return
        if reason.code is Code.GROUP_MISSING:
            yield misplaced_group(replay, gang) or reason
        elif reason.code not in (Code.TOO_FEW_MEMBERS, Code.INVALID_GANG) and (member := blocking_member(replay, gang)):
            yield member
        else:
            if ahead := replay.ahead_of(gang) if self._snapshot.sees_room else []:
                nearest = ", ".join(f"{each.key.namespace}/{each.key.name}" for each in ahead[-3:])
                reason = reason.noting(queuePosition=len(ahead) + 1, queuedBehind=nearest)
            yield with_autoscaler_note(replay, reason, gang.placeable())
        yield from replay.policies.notes(pending[0])

    def _of_lone_pod(self, pod: Pod) -> Iterator[Reason]:
        replay, ours = self.replay, self.replay.gangs.is_ours(pod)
        if neglect := self.schedulers.neglect([pod]):
            yield neglect
        if own := obstacle(replay, pod):
            yield _about(pod, own)
            return
        found = find_room(replay, f"pod {pod}", [pod], Scenario(replay.cluster)) if self._snapshot.sees_room else None
        node = None if found is None or isinstance(found, Reason) else found.placements[0].node
        # Gangway gets round this for its own pods, which then lack only room.
        mistaken = hostname_mistaken_for_node(replay, pod, node) if node or not ours else None
        if mistaken:
            yield _about(pod, mistaken)
        if leaving := [str(each) for each in replay.cluster.leaving.values() if each.node == pod.nominated]:
            text = f"pod {pod} is waiting for pods to leave node {pod.nominated}"
            evidence = {"leaving": some_of(leaving, 10), "moreNodesWouldHelp": False}
            yield Reason(Code.PREEMPTING, text, evidence, "Wait for their grace periods to end.")
        elif isinstance(found, Reason):
            yield with_autoscaler_note(replay, found, [pod])
        elif not neglect and not mistaken:
            yield _no_cause(pod, node)
        if ours:
            yield from replay.policies.notes(pod)

    def _ended_pod(self, namespace: str, name: str) -> Explanation:
        """The engine forgets a pod that has ended."""
        pods = {(raw["metadata"]["namespace"], raw["metadata"]["name"]): raw for raw in self._snapshot.of(kinds.PODS)}
        if raw := pods.get((namespace, name)):
            return Explanation("Pod", namespace, name, status=f"has ended ({raw.get('status', {}).get('phase')})")
        raise InputError(_not_found("pod", namespace, name, list(pods)))


_OF_SCHEDULERS = (
    Code.NO_SUCH_SCHEDULER,
    Code.SCHEDULER_DOWN,
    Code.LEASE_TAKEN,
    Code.LEASE_EXPIRED,
    Code.PERMISSION_MISSING,
    Code.INVALID_CONFIGURATION,
)


def _about(pod: Pod, reason: Reason) -> Reason:
    return replace(reason, text=f"pod {pod}: {reason.text}")


def _likeness(pod: Pod) -> Hashable:
    asks = (pod.scheduler, pod.priority, pod.requests, pod.constraints, pod.pvcs, pod.gates, pod.facts)
    return (pod.namespace, pod.owner or pod.name, *asks, pod.nominated, pod.last_failure is None)


def _distinct(reasons: Iterable[Reason], pods: list[Pod]) -> list[Reason]:
    """One reason of each code. The first also gets the scheduler's own words, unless they only repeat ours."""
    by_code: dict[Code, Reason] = {}
    for reason in reasons:
        by_code.setdefault(reason.code, reason)
    kept = [each for each in by_code.values() if each.code not in (Code.STARTING, Code.UNDETERMINED)]
    first, *rest = kept or by_code.values() or [_no_cause(pods[0], None)]
    speaker = next((pod for pod in pods if pod.name == first.evidence.get("member")), pods[0])
    if speaker.last_failure and f"{first.code}: " not in speaker.last_failure and "error" not in first.evidence:
        first = first.noting(schedulerSays=speaker.last_failure)
    return [first, *rest]


def _no_cause(pod: Pod, node: str | None) -> Reason:
    if node is None:
        text = f"pod {pod}: no cause was found in what could be read"
        return Reason(Code.UNDETERMINED, text, {}, "Go by what the scheduler says, or ask someone who may read more.")
    if pod.last_failure is None:
        text = f"pod {pod} fits on node {node}, and the scheduler has yet to try it"
        return Reason(Code.STARTING, text, {"moreNodesWouldHelp": False}, "Ask again in a moment.")
    rule = next(iter(pod.constraints.unmodelled), None)
    return Reason(
        Code.SCHEDULER_REFUSED,
        f"pod {pod} seems to fit on node {node}, but the scheduler refused it",
        {"notModelled": rule} if rule else {},
        "Go by what the scheduler says. If room has only just opened, it will try again by itself.",
    )


def _status(pod: Pod) -> str:
    if pod.finished:
        return f"has ended ({pod.phase})"
    if pod.terminating:
        return "is being deleted"
    if pod.phase == "Pending":
        return (
            f"has node {pod.node}; starting it is up to the kubelet, and `kubectl describe pod` shows how far that is"
        )
    return f"runs on node {pod.node}"


def _not_found(what: str, namespace: str, name: str, known: list[tuple[str, str]]) -> str:
    text = f"no {what} named {name} in namespace {namespace}"
    if elsewhere := {where for where, other in known if other == name}:
        return f"{text}; there is one in {some_of(elsewhere)} (use -n)"
    close = difflib.get_close_matches(name, [other for where, other in known if where == namespace], n=1)
    return f"{text}; did you mean {close[0]}?" if close else text
