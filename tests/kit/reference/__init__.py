"""kube-scheduler's default filters over raw objects, written to be read and not to be quick.

It shares no code with Gangway, so that tests can judge Gangway by it. The differential test checks it against a real
scheduler. Nominated pods are left out, and of resource claims it knows only those that a pod names.
"""

from tests.kit.reference import attach_limits, devices, neighbours, node_rules, volumes
from tests.kit.reference.objects import NEWEST, OLDEST, Objects, name_of

__all__ = ["FILTERS", "NEWEST", "OLDEST", "feasible", "refusals"]

# By the scheduler's names. Each takes the pod, the node and the Objects, and is true if the pod may go there.
FILTERS = {
    "NodeUnschedulable": node_rules.cordon_allows,
    "TaintToleration": node_rules.taints_allow,
    "NodeAffinity": node_rules.affinity_allows,
    "NodeDeclaredFeatures": node_rules.features_are_declared,
    "NodePorts": node_rules.ports_are_free,
    "NodeResourcesFit": node_rules.resources_fit,
    "InterPodAffinity": neighbours.pod_affinity_allows,
    "PodTopologySpread": neighbours.spread_allows,
    "VolumeRestrictions": volumes.no_volume_conflicts,
    "VolumeZone": volumes.zones_match,
    "VolumeBinding": volumes.claims_can_be_met,
    "NodeVolumeLimits": attach_limits.volumes_can_attach,
    "DynamicResources": devices.claims_can_be_allocated,
}


def refusals(pod, objects, minor=NEWEST):
    """For each node's name, the filters that refuse the pod there on Kubernetes 1.`minor`. Objects need a `kind`."""
    objects = Objects(objects, minor)
    return {
        name_of(node): [name for name, allows in FILTERS.items() if not allows(pod, node, objects)]
        for node in objects.all("Node")
    }


def feasible(pod, objects, minor=NEWEST):
    """The names of the nodes that the scheduler would offer to an extender."""
    objects = Objects(objects, minor)
    nodes = objects.all("Node")
    return {name_of(node) for node in nodes if all(allows(pod, node, objects) for allows in FILTERS.values())}
