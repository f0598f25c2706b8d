"""A LeaderWorkerSet: a StatefulSet of all leaders, and one of each leader's workers. Each group is a gang.

Its pods say all that the service needs, so that never reads the object.
"""

from itertools import groupby

from extender.objects import annotations, kinds
from extender.objects.annotations import LEADER_WORKER_SET, LEADER_WORKER_SET_EXCLUSIVE, LEADER_WORKER_SET_SIZE
from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.ranks import WORKER_INDEX
from extender.objects.workloads import Ceiling
from extender.workloads.editing import exclusive, marked, picked
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import Watched, WholeGang, WorkloadKind, kind_of, labelled
from extender.workloads.kinds import stateful_set
from extender.workloads.makers import digest
from extender.workloads.templates import Place, at

NAME, _GROUP_INDEX, _GROUP_KEY, _SUBGROUP_INDEX, _SUBGROUP_KEY, _REVISION = (
    LEADER_WORKER_SET + name
    for name in ("name", "group-index", "group-key", "subgroup-index", "subgroup-key", "template-revision-hash")
)
LONE_LEADER = (
    "If this lasts, check that the LeaderWorkerSet has startupPolicy: LeaderCreated, "
    f"and {annotations.MIN_MEMBER}: all on both of its templates."
)


def _key(pod: Pod, _: Watched | None) -> tuple[str, str]:
    """In a rolling update a group's new pods meet its old ones, and are another gang."""
    return f"{pod.marked((NAME,))}-{pod.labels.get(_GROUP_INDEX, '')}", pod.labels.get(_REVISION, "")


def _ceiling(member: Pod, _: Watched) -> Ceiling | None:
    if LEADER_WORKER_SET_EXCLUSIVE not in member.annotations or member.labels.get(WORKER_INDEX) != "0":
        return None
    return Ceiling(
        1,
        "with exclusive-topology, its LeaderWorkerSet makes the workers only once the leader has a node",
        f"Replace it by {annotations.REQUIRED_TOPOLOGY} on the pod templates.",
    )


def _late_members(spec: Raw) -> Ceiling | None:
    if spec.get("startupPolicy") != "LeaderReady":
        return None
    return Ceiling(1, "makes a group's workers only once its leader is ready", "Set startupPolicy: LeaderCreated.")


def _expand(given: Given) -> Expansion:
    name, spec = given.origin.name, given.raw["spec"]
    common, groups = spec["leaderWorkerTemplate"], spec.get("replicas", 1)
    size, expansion = common.get("size", 1), Expansion()
    for group in range(groups if size else 0):
        leader = _template(given, common.get("leaderTemplate") or common["workerTemplate"], group, _subgroup(common, 0))
        leaders = _stateful_set(given, name, groups, marked(leader, {WORKER_INDEX: "0"}))
        expansion.workloads.append(
            stateful_set.StatefulSetMaker(given.origin, kinds.STATEFUL_SETS, leaders, indices=range(group, group + 1))
        )
        for subgroup, its in groupby(range(1, size), lambda worker: _subgroup(common, worker)):
            indices = list(its)
            template = _template(given, common["workerTemplate"], group, subgroup)
            workers = _stateful_set(given, f"{name}-{group}", size - 1, template)
            span = range(indices[0], indices[-1] + 1)
            expansion.workloads.append(
                stateful_set.StatefulSetMaker(
                    given.origin, kinds.STATEFUL_SETS, workers, indices=span, index_label=WORKER_INDEX
                )
            )
    return expansion


def _subgroup(common: Raw, worker: int) -> int | None:
    policy = at(common, "subGroupPolicy")
    if (each := policy.get("subGroupSize", 0)) <= 0:
        return None
    if worker == 0:
        return None if policy.get("subGroupPolicyType") == "LeaderExcluded" else 0
    leader_is_extra = (common.get("size", 1) - 1) % each == 0
    return int((worker - leader_is_extra) // each)


def _template(given: Given, template: Raw, group: int, subgroup: int | None) -> Raw:
    origin, asked = given.origin, given.annotations
    labels = {NAME: origin.name, _GROUP_INDEX: str(group), _GROUP_KEY: digest(f"{origin}/{group}"), _REVISION: "new"}
    size = {LEADER_WORKER_SET_SIZE: str(at(given.raw, "spec.leaderWorkerTemplate.size", 1))}
    template = marked(template, labels, size | picked(asked, LEADER_WORKER_SET_EXCLUSIVE))
    template = exclusive(template, _GROUP_KEY, asked.get(LEADER_WORKER_SET_EXCLUSIVE))
    if subgroup is None:
        return template
    labels = {_SUBGROUP_INDEX: str(subgroup), _SUBGROUP_KEY: digest(f"{origin}/{group}/{subgroup}")}
    topology_key = asked.get(LEADER_WORKER_SET + "subgroup-exclusive-topology")
    return exclusive(marked(template, labels), _SUBGROUP_KEY, topology_key)


def _stateful_set(given: Given, name: str, replicas: int, template: Raw) -> Raw:
    spec = picked(given.raw["spec"]["leaderWorkerTemplate"], "volumeClaimTemplates")
    spec |= {"podManagementPolicy": "Parallel", "selector": {"matchLabels": {NAME: given.origin.name}}}
    return given.child(name, spec | {"replicas": replicas, "template": template})


WHOLE = WholeGang(_key, stated_size=lambda pod: pod.annotations.get(LEADER_WORKER_SET_SIZE, ""))
KIND = WorkloadKind(
    kind_of("LeaderWorkerSet", "leaderworkerset.x-k8s.io", "v1"),
    ceiling=_ceiling,
    short_names=("lws",),
    warns_of_annotations=True,
    many_gangs=True,
    through="StatefulSet",
    name_on_pods=labelled(NAME),
    late_members=_late_members,
    expand=_expand,
    places=(
        Place("spec", "leaderWorkerTemplate.workerTemplate", ("replicas", "leaderWorkerTemplate.size")),
        Place("spec", "leaderWorkerTemplate.leaderTemplate", (), required=False),
    ),
    fields={
        "startupPolicy": str,
        "leaderWorkerTemplate": {
            **stateful_set.CLAIMS,
            "subGroupPolicy": {"subGroupSize": int, "subGroupPolicyType": str},
        },
    },
)
