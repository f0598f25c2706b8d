"""Pods that are scheduled one after another."""

from tests.kit.reference import devices, feasible, refusals, storage, volumes
from tests.kit.reference.objects import Objects, name_of, namespace_of


def after(pod, node, objects, minor):
    """The objects once the scheduler has assumed the pod on the node, and chosen volumes and devices for its claims."""
    known, changed = Objects(objects, minor), {}
    unbound = [claim for claim in storage.all_claims(pod, known) if not claim["spec"].get("volumeName")]
    for name, volume in volumes.volumes_for(unbound, known.get("Node", node), known).items():
        claim = {"namespace": namespace_of(pod), "name": name}
        changed[id(volume)] = volume | {"spec": volume["spec"] | {"claimRef": claim}}
    for claim, allocation in devices.allocate(pod, known.get("Node", node), known) or ():
        changed[id(claim)] = claim | {"status": {"allocation": allocation}}
    return [*(changed.get(id(raw), raw) for raw in objects), pod | {"spec": pod["spec"] | {"nodeName": node}}]


def first_refusal(steps, objects, minor):
    """Each step is a pod and a node's name. None if the scheduler accepts them all, in this order."""
    for pod, node in steps:
        if filters := refusals(pod, objects, minor)[node]:
            return f"{filters} refuses {name_of(pod)} in {[(name_of(each), its) for each, its in steps]}"
        objects = after(pod, node, objects, minor)
    return None


def find(pods, objects, minor):
    """Steps that place all the pods, or None. Every order and every node is tried."""
    seen = set()

    def extend(steps, left, objects):
        if not left:
            return steps
        taken = tuple("claimRef" in raw["spec"] for raw in objects if raw["kind"] == "PersistentVolume")
        given = frozenset(devices.in_use(Objects(objects, minor)).items())
        state = (taken, given, *sorted((_likeness(pod), node) for pod, node in steps))
        if state in seen:
            return None
        seen.add(state)
        for pod in {_likeness(pod): pod for pod in left}.values():
            others = [each for each in left if each is not pod]
            for node in sorted(feasible(pod, objects, minor)):
                if found := extend([*steps, (pod, node)], others, after(pod, node, objects, minor)):
                    return found
        return None

    return None if any(_has_no_node(pod, objects, minor) for pod in pods) else extend([], pods, objects)


def _likeness(pod):
    return str((pod["metadata"].get("labels"), pod["spec"], storage.ephemeral_claims(pod)))


def _has_no_node(pod, objects, minor):
    """Whatever its siblings do. They can help only with these filters."""
    helped = {"InterPodAffinity", "PodTopologySpread", "NodeVolumeLimits"}
    return all(set(filters) - helped for filters in refusals(pod, objects, minor).values())
