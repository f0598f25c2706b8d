"""Why a gang is not whole, where that takes a look beyond the gang itself."""

from collections import defaultdict

from extender.gangs.gang import Gang
from extender.objects.kinds import NATIVE_POD_GROUPS, Kind
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator
from extender.snapshot.replay import Replay
from extender.why.obstacles import obstacle

INSTALL_CRD = any_of(by_administrator("install the CRD, with the chart or from manifests/crd.yaml"))


def how_to_get(kind: Kind) -> str:
    if kind == NATIVE_POD_GROUPS:
        return f"Turn on the API server's feature gate GenericWorkload, and {kind.group} in its --runtime-config."
    return INSTALL_CRD


def mixed_schedulers(gang: Gang) -> Reason | None:
    """Also where the odd member is bound already: the other scheduler did not wait for the rest."""
    members: defaultdict[str, list[str]] = defaultdict(list)
    for pod in gang.members.all.values():
        if not pod.finished and not pod.terminating:
            members[pod.scheduler].append(pod.name)
    if len(members) < 2:
        return None
    fewest_first = sorted(members, key=lambda name: (len(members[name]), name))
    named = "; ".join(f"{name} by {some_of(members[name])}" for name in fewest_first[:4])
    return Reason(
        Code.MIXED_SCHEDULERS,
        f"{gang}: its members name different schedulers: {named}",
        NODES_WOULD_NOT_HELP,
        "Create those pods again with the same schedulerName as the others.",
    )


def misplaced_group(replay: Replay, gang: Gang) -> Reason | None:
    """For a gang whose PodGroup is missing: where it is instead, or why it cannot exist."""
    namespace, name, own_kinds = gang.key.namespace, gang.key.name, gang.key.dialect.group_kinds
    if gang.key.owner_uid:  # an entry of a Workload, as 1.35 has them
        return None
    groups = replay.cluster.groups
    if other := next((kind for kind in groups if kind not in own_kinds and (namespace, name) in groups[kind]), None):
        return Reason(
            Code.GROUP_MISSING,
            f"PodGroup {namespace}/{name} is of {other.group}, but its pods ask for one of {own_kinds[0].group}",
            {"podGroup": name, **NODES_WOULD_NOT_HELP},
            "Name the group on the pods in the way that goes with its apiVersion.",
        )
    if all(kind.resource in replay.snapshot.survey.absent for kind in own_kinds):
        text = f"PodGroup {namespace}/{name} cannot exist: the cluster has no {own_kinds[0].resource}"
        return Reason(Code.CRD_MISSING, text, {"podGroup": name, **NODES_WOULD_NOT_HELP}, how_to_get(own_kinds[0]))
    # A namesake that has pods of its own is another team's.
    if unused := replay.unused_groups.get((gang.key.dialect, name)):
        return Reason(
            Code.GROUP_ELSEWHERE,
            f"PodGroup {name} is in namespace {some_of(unused)}, but its pods are in {namespace}",
            {"podGroup": name, **NODES_WOULD_NOT_HELP},
            f"Create the PodGroup in namespace {namespace}, since a gang cannot span namespaces.",
        )
    return None


def blocking_member(replay: Replay, gang: Gang) -> Reason | None:
    """The member that can go nowhere, if the gang cannot start without it."""
    waiting = gang.members.waiting.values()
    blocked = [(pod, reason) for pod in waiting if (reason := obstacle(replay, pod))]
    if not blocked or gang.started:
        return None
    quorum, free = gang.quorum, gang.members.waiting.keys() - {pod.uid for pod, _ in blocked}
    if quorum.met_by(free):
        return None
    short = quorum.missing_by_role(free)
    blocked.sort(key=lambda each: quorum.role_of(each[0]) not in short)
    pod, reason = blocked[0]
    evidence = {**reason.evidence, "member": pod.name}
    if blocked[1:]:
        evidence["alsoBlocked"] = some_of(other.name for other, _ in blocked[1:])
    return Reason(
        Code.MEMBER_BLOCKED, f"{gang}: member {pod.name} is blocked: {reason.text}", evidence, reason.remedy
    ).caused_by(reason)
