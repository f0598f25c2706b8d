"""Gangway's side of the comparison."""

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.dra.pod_requests import complete
from extender.objects import kinds
from extender.objects.pods import parse_pod
from extender.objects.schema import conform
from extender.rules import registry

_KINDS = {(kind.api_version, kind.name): kind for kind in kinds.CORE_KINDS}


def cluster_of(objects, minor):
    """The objects are raw, as the API server stored them. Every kind counts as read."""
    cluster = Cluster()
    cluster.unread, cluster.minor = set(), minor
    cluster.rules_changed()
    for raw in objects:
        if (kind := _KINDS.get((raw["apiVersion"], raw["kind"]))) is kinds.PODS:
            cluster.put_pod(pod_of(raw))
        elif kind:
            cluster.put(kind, _as_in_a_snapshot(kind, raw))
    return cluster


def pod_of(raw):
    return parse_pod(_as_in_a_snapshot(kinds.PODS, raw))


def pending_in(cluster, raw):
    """With what its resource claims ask for. A new kind of request has to be matched with the devices first."""
    complete(pod := pod_of(raw), cluster.dra)
    while cluster.dra.matcher.busy:
        cluster.dra.match_some()
        complete(pod, cluster.dra)
    return pod


def _as_in_a_snapshot(kind, raw):
    """So that a field which a rule reads and the kind does not declare shows as a disagreement."""
    return conform(raw, kind.shape, "")


def shape_in(cluster, raw):
    pod = pending_in(cluster, raw)
    return Shaper(cluster, [pod]).shape(pod)


def allowed_nodes(cluster, raw):
    shape, scenario = shape_in(cluster, raw), Scenario(cluster)
    refusals = registry.refusals(shape, scenario, {shape: 1}, registry.STOCK_RULES)
    allowed = registry.passing(cluster.nodes, refusals) & scenario.room.fits(shape.requests)
    allowed &= not shape.constraints.devices.problem
    return {name for name, row in cluster.nodes.index.items() if allowed[row]}


def gangway_feasible(pods, objects, minor):
    """For each pod, the names of the nodes that Gangway's rules allow."""
    cluster = cluster_of(objects, minor)
    return [allowed_nodes(cluster, pod) for pod in pods]
