"""What a claim counts for, in cards, as the manual tells it."""

from collections import Counter, defaultdict
from fractions import Fraction

from tests.kit.dra.objects import CARDS, PARTS
from tests.kit.reference import allocator
from tests.kit.reference.allocator import quantity, results_of, ways_of


def cost_of(claim, world, host=None):
    """By class: what it got, or until then the most that it could get, on the host or on any."""
    requests, costs = claim["spec"]["devices"]["requests"], Counter()
    if results := results_of(claim):
        ways = {name: way for each in requests for name, way in ways_of(each).items()}
        for result in results:
            costs[ways[result["request"]]["deviceClassName"]] += _part(result, world)
        return costs
    for request in requests:
        ways, most = list(ways_of(request).values()), Counter()
        for way in ways:
            most |= Counter({way["deviceClassName"]: _dearest(way, world, host)})
        for way in () if most else ways:
            most |= Counter({way["deviceClassName"]: way.get("count", 1)})
        costs += most
    return costs


def _dearest(way, world, host):
    by_node = defaultdict(list)
    for device in world.devices:
        by_node[device.node] += [device] * (not (host and device.node) or device.node == host)
    alone = {"spec": {"devices": {"requests": [{"name": "alone", "exactly": way}]}}}
    found = (allocator.allocate([alone], devices, world.classes, Counter()) for devices in by_node.values())
    return max((sum(_part(it, world) for it in each[0]["devices"]["results"]) for each in found if each), default=0)


def _part(result, world):
    """Partitions are measured by their memory."""
    device_id = tuple(result[key] for key in ("driver", "pool", "device"))
    if device := next((each for each in world.devices if each.id == device_id), None):
        consumed, capacity = result.get("consumedCapacity", {}), device.raw.get("capacity", {})
        parts = [Fraction(quantity(consumed[name]), quantity(capacity[name]["value"])) for name in consumed]
        parts += [Fraction(needs[device_id], size) for size, needs in device.counters if size > 1]
        if parent := device.attribute("parentUUID"):  # a test cuts such a card into equal slices
            return Fraction(1, sum(each.attribute("parentUUID") == parent for each in world.devices))
        return max(parts, default=1)
    return 1


def is_published(claim, world):
    """Whether its shares and partitions all are. If not, what they cost depends on what Gangway saw before."""
    ids, parts = {each.id for each in world.devices}, (it for it in results_of(claim) if it["driver"] in (CARDS, PARTS))
    return all((each["driver"], each["pool"], each["device"]) in ids for each in parts)
