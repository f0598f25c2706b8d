"""Gangway's side of the comparison."""

from extender.cluster.kinds import CORE_KINDS
from extender.cluster.pods import parse_pod
from extender.offline.scheduler import ModelScheduler


def gangway_feasible(pods, objects, minor):
    """For each pod, the names of the nodes that Gangway's rules allow. All are raw, as the API server stored them."""
    model = ModelScheduler()
    for kind in CORE_KINDS:
        for raw in objects:
            if (raw["apiVersion"], raw["kind"]) == (kind.api_version, kind.name):
                model.api.create(kind, raw)
    model.relist()
    nodes = model.view.nodes
    names = [raw["metadata"]["name"] for raw in objects if raw["kind"] == "Node"]
    masks = (model.feasible(parse_pod(pod)) for pod in pods)
    return [{name for name in names if mask[nodes.row(name)]} for mask in masks]
