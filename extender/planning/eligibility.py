"""Which nodes a pod cannot use whatever room they have, each with its reason.

The verbs, the planner and the explanations all read this one funnel, so they name the same causes.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from extender.cluster.constraints import Constraints
from extender.cluster.nodes import Ints, Mask, NodeTable
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests
from extender.cluster.reasons import Code, Reason
from extender.cluster.room import Room
from extender.cluster.scenario import Scenario
from extender.cluster.selectors import CORDON, NodeSelector, PodTerm, Taint
from extender.policies.base import Refusal

_CORDONED = Reason(Code.NODE_CORDONED, "node is cordoned", remedy="Uncordon the node.")
_SELECTOR = Reason(
    Code.SELECTOR_MISMATCH,
    "node does not match the pod's node selector or required node affinity",
    remedy="Compare the pod's selector and affinity with the nodes' labels.",
)
_VOLUME = Reason(
    Code.VOLUME_NODE_CONFLICT,
    "node does not match the node affinity of the pod's volume",
    remedy="Make room on a node that can reach the volume.",
)
_PORT = Reason(Code.HOST_PORT_TAKEN, "a host port that the pod needs is taken", remedy="Use another host port.")
_AFFINITY = Reason(
    Code.POD_AFFINITY,
    "node is not near a pod that the pod's required affinity selects",
    remedy="Start the pods that the affinity selects, or make the affinity preferred.",
)
_ANTI_AFFINITY = Reason(
    Code.POD_ANTI_AFFINITY,
    "a required pod anti-affinity rules the node out",
    remedy="Add nodes, or make the anti-affinity preferred.",
)


def node_refusals(nodes: NodeTable, constraints: Constraints, volumes: tuple[NodeSelector, ...]) -> Iterator[Refusal]:
    """By what the nodes are."""
    if constraints.selector:
        yield Refusal(~nodes.selecting(constraints.selector), _SELECTOR)
    if constraints.node_affinity is not None:
        yield Refusal(~nodes.selecting_any(constraints.node_affinity), _SELECTOR)
    for selector in volumes:
        yield Refusal(~nodes.selecting_any(selector), _VOLUME)
    for taint, tainted in nodes.untolerated(constraints.tolerations).items():
        yield Refusal(tainted, _taint_reason(taint))


def repulsions(scenario: Scenario, pod: Pod) -> Iterator[Refusal]:
    """By the pods that are on the nodes, or have a slot there."""
    domains = scenario.nodes.domains
    for port in pod.constraints.ports:
        yield Refusal(scenario.using(port).staying > 0, _PORT)
    selected = ((term, scenario.selected_by(term)) for term in pod.constraints.anti_affinity)
    for term, crowd in chain(selected, scenario.repelling(pod)):
        yield Refusal(domains(term.topology_key).spread(crowd.staying > 0), _ANTI_AFFINITY)


def attractions(scenario: Scenario, terms: Iterable[PodTerm]) -> Iterator[Refusal]:
    for term in terms:
        yield Refusal(~near(scenario, term), _AFFINITY)


def shortages(room: Room, requests: Requests) -> Iterator[Refusal]:
    # Devices first: where a node lacks several resources, they are the ones that its users count.
    for resource, amount in sorted(requests, key=lambda request: "/" not in request[0]):
        yield Refusal(room.free(resource) < amount, _shortage_reason(resource))


def near(scenario: Scenario, term: PodTerm) -> Mask:
    """The nodes that share a domain with a pod that the term selects."""
    return scenario.nodes.domains(term.topology_key).spread(scenario.selected_by(term).present > 0)


def passing(nodes: NodeTable, refusals: Iterable[Refusal]) -> Mask:
    mask = nodes.live.copy()
    for refusal in refusals:
        mask &= ~refusal.refused
    return mask


def soft_preference(nodes: NodeTable, constraints: Constraints) -> Ints:
    """Higher where the pod would rather be. A gang is offered no choice, so the plan has to weigh this."""
    preference = np.zeros(nodes.size, np.int64)
    for weight, selector in constraints.preferred_nodes:
        preference += weight * nodes.selecting(selector)
    for tainted in nodes.untolerated(constraints.tolerations, soft=True).values():
        preference -= 100 * tainted
    return preference


@lru_cache(maxsize=256)
def _taint_reason(taint: Taint) -> Reason:
    if taint == CORDON:
        return _CORDONED
    text = f"node has the taint {taint}, which the pod does not tolerate"
    return Reason(Code.UNTOLERATED_TAINT, text, {"taint": str(taint)}, "Tolerate the taint, or remove it.")


@lru_cache(maxsize=256)
def _shortage_reason(resource: str) -> Reason:
    text = "node has its full number of pods" if resource == "pods" else f"node has too little free {resource}"
    return Reason(Code.INSUFFICIENT_RESOURCE, text, {"resource": resource}, "Wait for room, or add nodes.")
