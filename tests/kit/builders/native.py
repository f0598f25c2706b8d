"""Kubernetes' own groups."""


def native_group(
    name, minimum, *, version="v1beta1", namespace="default", topology="", whole=False, annotations=None, **spec
):
    """With a minimum of 0 it is a basic group."""
    spec["schedulingPolicy"] = {"gang": {"minCount": minimum}} if minimum else {"basic": {}}
    if topology:
        spec["schedulingConstraints"] = {"topology": [{"key": topology}]}
    if whole:
        spec["disruptionMode"] = "PodGroup" if version == "v1alpha2" else {"all": {}}
    metadata = {"name": name, "namespace": namespace, "annotations": annotations or {}}
    return {"apiVersion": f"scheduling.k8s.io/{version}", "kind": "PodGroup", "metadata": metadata, "spec": spec}


def in_group(name):
    return {"schedulingGroup": {"podGroupName": name}}


def native_workload(name, **minimums):
    """As 1.35 has it."""
    groups = [{"name": key, "policy": {"gang": {"minCount": n}} if n else {"basic": {}}} for key, n in minimums.items()]
    metadata = {"name": name, "namespace": "default"}
    return {
        "apiVersion": "scheduling.k8s.io/v1alpha1",
        "kind": "Workload",
        "metadata": metadata,
        "spec": {"podGroups": groups},
    }


def in_workload(name, group, replica=""):
    return {"workloadRef": {"name": name, "podGroup": group} | ({"podGroupReplicaKey": replica} if replica else {})}
