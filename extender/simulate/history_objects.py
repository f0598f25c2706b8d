"""The objects of a replay of history: today's cluster without its work, and the pods of each task."""

import math
from collections.abc import Iterator, Sequence

from extender.history.jobs import Member
from extender.memory import objects
from extender.memory.api import merged
from extender.objects import annotations, kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.quantity import DEVICE_CLASS_PREFIX, DRA_PREFIX, class_of, exact_quantity
from extender.objects.selectors import NODE_NAME
from extender.snapshot.replay import Inventory
from extender.snapshot.snapshot import Snapshot

CHANGEABLE = (kinds.NODES, *kinds.QUOTA_KINDS)
_LASTING = ("DaemonSet", "Node", "ReplicaSet", "StatefulSet")


def cluster_objects(snapshot: Snapshot, changes: Sequence[tuple[Kind, Raw]]) -> Iterator[tuple[Kind, Raw]]:
    """A change replaces its namesake. Devices that DRA serves become plain counts on their nodes."""
    inventory = Inventory(snapshot)
    cluster = inventory.cluster
    room = cluster.ledger.unused_room()
    counts = {name: room.allocatable_as_billed(name) for name in room.devices.aliases}
    for raw in snapshot.of(kinds.NODES):
        row = cluster.nodes.index[raw["metadata"]["name"]]
        served = {name: str(int(its[row])) for name, its in counts.items() if its[row]}
        yield kinds.NODES, merged(raw, {"status": {"allocatable": served}})
    for kind in (kinds.NAMESPACES, kinds.RESERVATIONS, *kinds.QUOTA_KINDS):
        yield from ((kind, raw) for raw in snapshot.of(kind))
    # History leaves out services without devices, but they take cpu and memory.
    for raw in snapshot.of(kinds.PODS):
        pod = cluster.pod_named(raw["metadata"]["namespace"], raw["metadata"]["name"])
        is_lasting = pod and pod.node and pod.owner and pod.owner.kind in _LASTING and not pod.terminating
        if pod and is_lasting and not (pod.wants_devices or inventory.gangs.of(pod.uid)):
            yield kinds.PODS, raw
    yield from changes


def pod_of(member: Member, name: str, namespace: str, group: str, scheduler: str) -> Raw:
    asks = member.record.asks
    amounts: dict[str, float] = {}
    for resource, amount in asks.requests.items():
        amounts[class_of(resource)] = amounts.get(class_of(resource), 0) + amount
    if held := {resource: math.ceil(amount) for resource, _, amount in member.pod.devices}:
        amounts = {key: amount for key, amount in amounts.items() if not key.startswith(DRA_PREFIX)} | held
    spec: Raw = {"priority": asks.priority, "terminationGracePeriodSeconds": round(asks.grace)}
    spec["tolerations"] = [
        dict(zip(("key", "operator", "value", "effect"), each, strict=True)) for each in asks.tolerations
    ]
    if not asks.may_preempt:
        spec["preemptionPolicy"] = "Never"
    if asks.deadline:
        spec["activeDeadlineSeconds"] = math.ceil(asks.deadline)
    if asks.nodes:
        required = {"nodeSelectorTerms": [_node_term(term) for term in asks.nodes]}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    raw = objects.pod(
        name,
        group=group,
        cpu=0,
        memory=0,
        resources={_plain(key): exact_quantity(key, amount) for key, amount in amounts.items() if key != "pods"},
        namespace=namespace,
        scheduler=scheduler,
        labels={annotations.KOORDINATOR_QUOTA_NAME: asks.quota} if asks.quota else None,
        annotations=asks.marks,
        **spec,
    )
    if owners := member.record.owners:  # run times are guessed by its controller's kind and name
        kind, _, owner = owners[0].partition("/")
        raw["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner, "uid": member.record.job}]
    return raw


def _plain(resource: str) -> str:
    """The name under which a pod can ask for a class's devices with no claim. Quotas know it too."""
    return DEVICE_CLASS_PREFIX + resource.removeprefix(DRA_PREFIX) if resource.startswith(DRA_PREFIX) else resource


def _node_term(requirements: Sequence[tuple[str, str, tuple[str, ...]]]) -> Raw:
    term: Raw = {}
    for key, operator, values in requirements:
        section, key = ("matchFields", "metadata.name") if key == NODE_NAME else ("matchExpressions", key)
        term.setdefault(section, []).append({"key": key, "operator": operator, "values": list(values)})
    return term
