"""A LeaderWorkerSet's StatefulSets: one for all leaders, and one for each leader's workers."""

from itertools import groupby

from extender.fit.controllers import STATEFUL_SETS, Maker, digest
from extender.fit.expansion.base import Expansion, Given, exclusive, marked, picked
from extender.fit.templates import at
from extender.gangs.grouping.leader_worker_set import GROUP_INDEX, REVISION
from extender.objects.annotations import LEADER_WORKER_SET, LEADER_WORKER_SET_EXCLUSIVE, LEADER_WORKER_SET_SIZE
from extender.objects.kinds import Raw
from extender.objects.ranks import WORKER_INDEX

_NAME, _GROUP_KEY, _SUBGROUP_INDEX, _SUBGROUP_KEY = (
    LEADER_WORKER_SET + name for name in ("name", "group-key", "subgroup-index", "subgroup-key")
)


def expand(given: Given) -> Expansion:
    name, spec = given.origin.name, given.raw["spec"]
    common, groups = spec["leaderWorkerTemplate"], spec.get("replicas", 1)
    size, expansion = common.get("size", 1), Expansion()
    for group in range(groups if size else 0):
        leader = _template(given, common.get("leaderTemplate") or common["workerTemplate"], group, _subgroup(common, 0))
        leaders = _stateful_set(given, name, groups, marked(leader, {WORKER_INDEX: "0"}))
        expansion.workloads.append(Maker(given.origin, STATEFUL_SETS, leaders, indices=range(group, group + 1)))
        for subgroup, its in groupby(range(1, size), lambda worker: _subgroup(common, worker)):
            indices = list(its)
            template = _template(given, common["workerTemplate"], group, subgroup)
            workers = _stateful_set(given, f"{name}-{group}", size - 1, template)
            span = range(indices[0], indices[-1] + 1)
            expansion.workloads.append(
                Maker(given.origin, STATEFUL_SETS, workers, indices=span, index_label=WORKER_INDEX)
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
    labels = {_NAME: origin.name, GROUP_INDEX: str(group), _GROUP_KEY: digest(f"{origin}/{group}"), REVISION: "new"}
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
    spec |= {"podManagementPolicy": "Parallel", "selector": {"matchLabels": {_NAME: given.origin.name}}}
    return given.child(name, spec | {"replicas": replicas, "template": template})
