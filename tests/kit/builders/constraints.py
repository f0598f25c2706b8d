"""Builders of what ties a pod to other pods and to volumes, and of the gate."""

GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}


def pod_term(key="kubernetes.io/hostname", **labels):
    return {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
        ]
    }


def spread(key="kubernetes.io/hostname", max_skew=1, **labels):
    selector = {"matchLabels": labels}
    return [{"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]


def volume(name, hosts):
    """A bound claim and its volume, which only these hosts reach."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": hosts}]}
    return (
        {
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        },
        {
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": name, "accessModes": ["ReadWriteMany"]},
        },
    )


def mounting(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def budget(team, name, allowed, **labels):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": team, "uid": f"{team}-{name}"},
        "spec": {"selector": {"matchLabels": labels}},
        "status": {"disruptionsAllowed": allowed},
    }
