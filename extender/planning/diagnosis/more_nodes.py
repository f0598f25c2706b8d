"""Whether new nodes would let a demand start.

Each row of the node table stands for any number of new, healthy nodes like it, with the same labels but a name of
their own. So a row has endless room, and whatever ties a pod to one host or keeps it from one is left out.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from extender.cluster.scenario import Occupants, Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Ints, Mask, NodeTable
from extender.ledger.room import UNCOUNTED, Room
from extender.objects.reasons import Code, Reason
from extender.objects.selectors import HOSTNAME, NODE_NAME, NodeSelector, Selector
from extender.objects.shapes import Demand, Shape
from extender.planning.diagnosis.intended import Intended
from extender.planning.planner import STEPS, plan
from extender.planning.problem import pose
from extender.planning.view import NoFit, View
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.rules.apart import Mark, Repulsion
from extender.rules.dynamic_resources import DynamicResources
from extender.rules.node_unschedulable import NodeUnschedulable
from extender.rules.node_volume_limits import NodeVolumeLimits
from extender.rules.taint_toleration import TaintToleration

_UNLIKE = Reason(Code.SELECTOR_MISMATCH, "a new node like this one would not suit the pod")
# A new node is up and has nothing attached, and `Intended` has seen to its other taints.
_MET_BY_A_NEW_NODE = (NodeUnschedulable, TaintToleration, NodeVolumeLimits, DynamicResources)


def more_nodes_would_help(demand: Demand, view: View, intended: Mapping[Shape, Intended]) -> Work[bool]:
    cluster = view.scenario.cluster
    suited = {shape: intended[shape].meant & intended[shape].large_enough for shape in demand}
    fresh = {shape: suited[shape] & _not_by_name(shape, cluster) for shape in demand}
    if not all(mask.any() for mask in suited.values()):
        return False
    # Those that new nodes are no use to have to fit as things are, and those that share a host, on one that is empty.
    stuck = {shape: demand[shape] for shape in demand if not fresh[shape].any() or _follows(shape, demand, view)}
    sharing = {shape: demand[shape] for shape in _sharing_a_host(demand) if shape not in stuck}
    if len(stuck) == len(demand) or isinstance((yield from plan(stuck, view, STEPS // 10)), NoFit):
        return False
    own = [rule for rule in view.rules if not isinstance(rule, _MET_BY_A_NEW_NODE)]
    rules = [_Afresh(rule) if isinstance(rule, Repulsion) else rule for rule in own]
    if sharing:
        barred = {shape: [Refusal(~fresh[shape], _UNLIKE)] for shape in sharing}
        empty = replace(view, scenario=view.scenario.emptied(), barred=barred, rules=[*own, DynamicResources()])
        if isinstance((yield from plan(sharing, empty, STEPS // 10)), NoFit):
            return False
    if stuck:
        now = yield from pose(stuck, view)
        fresh |= {shape: now.times[shape] > 0 for shape in stuck}
    loose: Counter[Shape] = Counter()
    barred = {}
    for shape, count in demand.items():
        loose[its := _without_hosts(shape)] += count
        barred.setdefault(its, []).append(Refusal(~fresh[shape], _UNLIKE))
    scenario = _Grown(cluster, view.scenario.holds_from, view.scenario.gone, view.scenario.added)
    grown = replace(view, scenario=scenario, barred=barred, rules=rules)
    problem = yield from pose(loose, grown)
    if not all(allowed.any() for allowed in problem.allowed.values()):
        return False
    if not problem.relations and not any(shape.required_levels for shape in loose):
        return True
    return not isinstance((yield from plan(loose, grown, STEPS // 10)), NoFit)


def needs_other_nodes(intended: Mapping[Shape, Intended]) -> bool:
    """Whether some members suit no node that exists, and are tied to no host. A pool at zero may suit them."""
    unsuited = [shape for shape, its in intended.items() if not (its.meant & its.large_enough).any()]
    for shape in unsuited:
        own = shape.constraints
        affinities = (
            (own.selector,),
            own.node_affinity,
            *own.devices.reach,
            *(it.affinity for it in shape.volumes.reach),
        )
        if any(terms is not None and all(map(_names_hosts, terms)) for terms in affinities):
            return False
    return bool(unsuited)


def _is_host(key: str) -> bool:
    """Whether each node has a value of its own. Drivers of local volumes bring their own label for that."""
    return key in (HOSTNAME, NODE_NAME) or key.endswith(("/node", "/nodename", "/hostname"))


def _names_hosts(term: Selector) -> bool:
    return any(_is_host(each.key) and each.operator == "In" for each in term)


def _not_by_name(shape: Shape, cluster: Cluster) -> Mask:
    """The nodes that the pod and its volumes would accept under another name."""
    nodes, constraints = cluster.nodes, shape.constraints
    mask = nodes.live & (not _names_hosts(constraints.selector))
    for terms in (
        constraints.node_affinity,
        *constraints.devices.reach,
        *(reach.affinity for reach in shape.volumes.reach),
    ):
        mask = mask if terms is None else mask & _unnamed(nodes, terms)
    for claim in shape.volumes.unbound:
        reserved = cluster.volumes.volumes.get(("", claim.reserved))
        its_class = cluster.volumes.classes.get(("", claim.wanted.storage_class))
        if claim.wanted.selected_node:
            mask = mask & False
        elif its_class is None or its_class.provisioner == "kubernetes.io/no-provisioner":
            stock = (
                each for each in cluster.volumes.volumes.values() if each.available and claim.wanted.could_use(each)
            )
            affinities = {each.reach.affinity or ((),) for each in ([reserved] if reserved else stock)}
            mask = mask & _unnamed(nodes, tuple(term for terms in affinities for term in terms))
    return mask


def _unnamed(nodes: NodeTable, terms: NodeSelector) -> Mask:
    return nodes.selecting_any(tuple(term for term in terms if not _names_hosts(term)))


def _wants_a_host(shape: Shape) -> bool:
    return any(_is_host(term.topology_key) for term in shape.constraints.affinity)


def _follows(shape: Shape, demand: Demand, view: View) -> bool:
    """Whether it has to be on the host of a pod that runs already."""
    if any(it.required and _is_host(it.level) and (it.level, it.name) in view.placed_domains for it in shape.topology):
        return True
    if not _wants_a_host(shape):
        return False
    terms = shape.constraints.affinity
    leaders = [other for other in demand if other.selected_by.issuperset(terms)]
    if any(other.constraints.affinity != terms for other in leaders):
        return False
    return not leaders or bool(view.scenario.selected_by(terms).present.any())


def _sharing_a_host(demand: Demand) -> list[Shape]:
    wanted = [shape.constraints.affinity for shape in demand if _wants_a_host(shape)]
    return [
        shape
        for shape in demand
        if any(map(_is_host, shape.required_levels))
        or shape.constraints.devices.shared
        or _wants_a_host(shape)
        or any(map(shape.selected_by.issuperset, wanted))
    ]


def _without_hosts(shape: Shape) -> Shape:
    constraints = shape.constraints
    spread = tuple(each for each in constraints.spread if not _is_host(each.term.topology_key))
    return replace(
        shape,
        requests=(("pods", 1),),
        constraints=constraints._replace(spread=spread),
        topology=tuple(each for each in shape.topology if each.required and not _is_host(each.level)),
    )


class _Afresh(Repulsion):
    """The same rule, but for what it says of one host."""

    among_members = _UNLIKE

    def __init__(self, rule: Repulsion) -> None:
        self._rule = rule

    def crowds(self, shape: Shape, scenario: Scenario) -> Iterator[tuple[Occupants, str, Reason]]:
        return (each for each in self._rule.crowds(shape, scenario) if not _is_host(each[1]))

    def marks(self, shape: Shape, demand: Demand, cluster: Cluster) -> tuple[set[Mark], set[Mark]]:
        leaves, avoids = (
            {mark for mark in marks if not _is_host(mark[1])} for marks in self._rule.marks(shape, demand, cluster)
        )
        return leaves, avoids


class _Endless(Room):
    def free(self, resource: str) -> Ints:
        return np.full(self.nodes.size, UNCOUNTED)


class _Grown(Scenario):
    @cached_property
    def room(self) -> Room:
        return _Endless(self.nodes, self.cluster.ledger.devices, ())

    @property
    def is_emptied(self) -> bool:
        """So that no policy is asked, whose data describes the nodes that exist."""
        return True
