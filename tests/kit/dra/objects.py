"""Builders of the objects of resource.k8s.io/v1, valid for a real API server as well as for the one in memory."""

from uuid import NAMESPACE_DNS, uuid5

from extender.memory import objects
from tests.kit.reference.allocator import only_on

API_VERSION = "resource.k8s.io/v1"
FINALIZER = "resource.kubernetes.io/delete-protection"
# Each of these names a driver, and the class of all its devices.
GPUS, CHANNELS, CARDS, FABRIC = "gpu.example.com", "channel.example.com", "card.example.com", "fabric.example.com"
NICS, PARTS = "nic.example.com", "parts.example.com"
ROOT = "resource.kubernetes.io/pcieRoot"
BROKEN = {"key": "example.com/broken", "effect": "NoSchedule"}
TOLERATES_BROKEN = [{"key": BROKEN["key"], "operator": "Exists"}]


def _object(kind, name, spec, **metadata):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=GPUS, **spec):
    return _object("DeviceClass", name, {"selectors": _selectors(f'device.driver == "{name}"'), **spec})


def gpu(node, index, **fields):
    """Two are on each PCIe root."""
    attributes = {
        "index": {"int": index},
        "root": {"int": index // 2},
        "uuid": {"string": f"GPU-{uuid5(NAMESPACE_DNS, f'{node}.{index}')}"},
        "model": {"string": "H100"},
        "driverVersion": {"version": "1.0.0"},
    }
    return {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}, **fields}


def card(index, memory="64Gi", cores=None, step="1Gi"):
    """A device that claims share. What a claim does not ask for, it takes all of."""

    def capacity(value, step):
        return {"value": value, "requestPolicy": {"default": value, "validRange": {"min": step, "step": step}}}

    capacities = {"memory": capacity(memory, step)} | ({"cores": capacity(str(cores), "1")} if cores else {})
    return {"name": f"card-{index}", "allowMultipleAllocations": True, "capacity": capacities}


def resource_slice(node, devices, driver=GPUS, *, generation=1, name=None):
    """A pool of one slice. With no node, every node reaches its devices."""
    pool = {"name": node or "all", "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": driver, "pool": pool, "devices": devices} | ({"nodeName": node} if node else {"allNodes": True})
    return _object("ResourceSlice", name or f"{pool['name']}-{driver}", spec)


def gpu_slice(node, count, **options):
    return resource_slice(node, [gpu(node, index) for index in range(count)], **options)


def partition_slices(node, cards, *, largest_first=False):
    """Each card has four quarters, and can be cut as MIG is: into single ones, aligned halves, or not at all."""

    def counters(quarters):
        return {"memory": {"value": f"{20 * len(quarters)}Gi"}} | {f"quarter-{it}": {"value": "1"} for it in quarters}

    devices = [
        {
            "name": f"card-{card}-{size}q-{start}",
            "attributes": {"size": {"int": size}, "parent": {"string": f"{node}-{card}"}},
            "consumesCounters": [{"counterSet": f"card-{card}", "counters": counters(range(start, start + size))}],
        }
        for card in range(cards)
        for size in sorted((1, 2, 4), reverse=largest_first)
        for start in range(0, 4, size)
    ]
    cut, shared = resource_slice(node, devices, PARTS), resource_slice(node, [], PARTS, name=f"{node}-counters")
    del shared["spec"]["devices"]
    shared["spec"]["sharedCounters"] = [{"name": f"card-{it}", "counters": counters(range(4))} for it in range(cards)]
    for raw in (cut, shared):
        raw["spec"]["pool"]["resourceSliceCount"] = 2
    return [cut, shared]


def nic_slice(node, *roots):
    """Each has the `root` of the GPUs next to it."""
    devices = [{"name": f"nic-{it}", "attributes": {f"{GPUS}/root": {"int": root}}} for it, root in enumerate(roots)]
    return resource_slice(node, devices, NICS)


def channel_slice(node):
    return resource_slice(node, [{"name": "channel-0", "attributes": {"id": {"int": 0}}}], CHANNELS)


def index_is(comparison):
    """A selector, such as `index_is("< 2")`."""
    return f'device.attributes["{GPUS}"].index {comparison}'


def request(count=1, of=GPUS, *, selector=None, capacity=None, **fields):
    """With `count` None it asks for all."""
    fields |= {"selectors": _selectors(selector)} if selector else {}
    fields |= {"capacity": {"requests": capacity}} if capacity else {}
    mode = {"allocationMode": "ExactCount", "count": count} if count else {"allocationMode": "All"}
    return {"exactly": {"deviceClassName": of, **mode, **fields}}


def partition(quarters, count=1, of=PARTS):
    """With `quarters` None, of any size."""
    return request(count, of, selector=quarters and f'device.attributes["{PARTS}"].size == {quarters}')


def first_available(*requests):
    return {"firstAvailable": [{"name": f"s{number}", **each["exactly"]} for number, each in enumerate(requests)]}


def _claim_spec(requests, same, constraints):
    devices = {"requests": [{"name": f"r{number}", **each} for number, each in enumerate(requests)]}
    constraints = [*constraints, *[{"matchAttribute": f"{GPUS}/{same}"}] * bool(same)]
    return {"devices": devices | ({"constraints": constraints} if constraints else {})}


def claim(name, *requests, same=None, constraints=()):
    """`same` names an attribute that all its devices must agree in."""
    return _object("ResourceClaim", name, _claim_spec(requests, same, constraints), namespace="default")


def template(name, *requests, same=None, constraints=()):
    return _object(
        "ResourceClaimTemplate", name, {"spec": _claim_spec(requests, same, constraints)}, namespace="default"
    )


def asking(*templates, claims=()):
    """Keywords for a pod's spec."""
    sources = [{"resourceClaimTemplateName": name} for name in templates]
    sources += [{"resourceClaimName": name} for name in claims]
    return (
        {"resourceClaims": [{"name": f"c{number}", **each} for number, each in enumerate(sources)]} if sources else {}
    )


def pod(name, *templates, claims=(), gpus=0, **options):
    return objects.pod(name, gpus, **asking(*templates, claims=claims), **options)


def allocation(node, *indices):
    """Of these GPUs, to a claim's first request."""
    results = [{"request": "r0", "driver": GPUS, "pool": node, "device": f"gpu-{index}"} for index in indices]
    return {"devices": {"results": results}, "nodeSelector": only_on(node)}


def consumer(raw):
    """A pod as an entry of `reservedFor`."""
    return {"resource": "pods", "name": raw["metadata"]["name"], "uid": raw["metadata"]["uid"]}


def allocation_of(raw):
    return (raw.get("status") or {}).get("allocation")


def reserved_for(raw):
    """UIDs."""
    return [each["uid"] for each in (raw.get("status") or {}).get("reservedFor") or ()]
