"""The scheduler's allocator, written to be read: the first devices that fit, going back on a choice within one pod.

It has no CEL, and understands only selectors that join comparisons of the driver or an attribute with `&&`.
It spreads shares over devices as Kubernetes does from 1.35 on.
"""

import json
import operator
import re
from collections import Counter, defaultdict
from functools import cache
from math import ceil
from typing import NamedTuple
from uuid import NAMESPACE_DNS, uuid5

from tests.kit.reference import objects
from tests.kit.reference.objects import dig, name_of

quantity = cache(lambda text: int(objects.quantity(text)))

_COMPARISON = re.compile(r'device\.(?:driver|attributes\["[^"]+"\]\.(\w+)) (==|!=|<|>=) (.+)')
_OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
_WHOLE = "the whole device"


class Device(NamedTuple):
    id: tuple  # driver, pool and name
    node: str | None
    raw: dict
    pool: dict  # the size of each counter, and what each device that draws on it needs, by set and counter

    @property
    def shareable(self):
        return self.raw.get("allowMultipleAllocations")

    def attribute(self, name):
        """By its name, with its domain or in the driver's. None if it has none."""
        given = self.raw.get("attributes", {})
        typed = given.get(name) or given.get(name.removeprefix(f"{self.id[0]}/"))
        return typed and next(iter(typed.values()))

    @property
    def counters(self):
        """The size of each that it draws on, and all who do."""
        return [(size, needs) for size, needs in self.pool.values() if self.id in needs]

    def has_room(self, used, takes, leaked=()):
        sizes = {name: quantity(each["value"]) for name, each in self.raw.get("capacity", {}).items()}
        if used[self.id, _WHOLE] or any(used[self.id, it] + amount > sizes.get(it, 1) for it, amount in takes.items()):
            return False
        in_use = [*{device for device, _ in +used} | {self.id}, *leaked] if self.pool else ()
        return all(sum(needs.get(each, 0) for each in in_use) <= size for size, needs in self.counters)


def published(slices):
    """The devices of each pool's newest generation. Pools with devices that have to be attached come last."""
    pools = defaultdict(list)
    for spec in (raw["spec"] for raw in sorted(slices, key=name_of)):
        pools[spec["driver"], spec["pool"]["name"]].append(spec)
    found = []
    for pool, specs in sorted(pools.items()):
        newest = max(each["pool"]["generation"] for each in specs)
        specs = [spec for spec in specs if spec["pool"]["generation"] == newest]
        if len(specs) == specs[0]["pool"]["resourceSliceCount"] or not any(map(_has_counters, specs)):
            counters = _counters(pool, specs)
            devices = ((spec.get("nodeName"), raw) for spec in specs for raw in spec.get("devices", ()))
            found.append([Device((*pool, raw["name"]), node, raw, counters) for node, raw in devices])
    found.sort(key=lambda devices: any("bindingConditions" in each.raw for each in devices))
    return [device for devices in found for device in devices]


def _has_counters(spec):
    return "sharedCounters" in spec or any("consumesCounters" in raw for raw in spec.get("devices", ()))


def _counters(pool, specs):
    counters = {
        (each["name"], name): (quantity(counter["value"]), {})
        for spec in specs
        for each in spec.get("sharedCounters", ())
        for name, counter in each["counters"].items()
    }
    for raw in (raw for spec in specs for raw in spec.get("devices", ())):
        for each in raw.get("consumesCounters", ()):
            for name, counter in each["counters"].items():
                counters[each["counterSet"], name][1][*pool, raw["name"]] = quantity(counter["value"])
    return counters


def results_of(claim):
    return dig(claim, "status", "allocation", "devices", "results") or []


def only_on(node):
    return {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}


def usage(results):
    """By device and capacity."""
    used = Counter()
    for result in (each for each in results if not each.get("adminAccess")):
        amounts = {name: quantity(text) for name, text in result.get("consumedCapacity", {}).items()}
        for name, amount in (amounts or {_WHOLE: 1}).items():
            used[(result["driver"], result["pool"], result["device"]), name] += amount
    return used


def usage_by(claims):
    return usage(result for raw in claims for result in results_of(raw))


def ways_of(request):
    """By the name that a result gives each, in order of preference."""
    ways = {f"{request['name']}/{each['name']}": each for each in request.get("firstAvailable", ())}
    return ways or {request["name"]: request["exactly"]}


def allocate(claims, devices, classes, before, *, leaking=False):
    """An allocation for each of these claims, from one node's devices. None if they do not all fit.

    When `leaking`, as up to 1.36, a partition that fails on a taint or a constraint keeps its counters meanwhile.
    """
    requests = [(raw, request) for raw in claims for request in raw["spec"]["devices"]["requests"]]
    if any(way["deviceClassName"] not in classes for _, request in requests for way in ways_of(request).values()):
        return None
    leaked = []

    def serve(chosen, number):
        if number == len(requests):
            return chosen
        for name, wanted in ways_of(requests[number][1]).items():
            suited = _suited(wanted, devices, classes, before)
            count = len(suited) if wanted["allocationMode"] == "All" else wanted["count"]
            if count and (done := choose(chosen, number, name, wanted, suited, count)):
                return done
        return None

    def choose(chosen, number, name, wanted, suited, count):
        if not count:
            return serve(chosen, number + 1)
        raw, used = requests[number][0], before + usage(result for _, _, result in chosen)
        for place, (device, takes) in enumerate(suited):
            if wanted.get("adminAccess") or device.has_room(used, takes, leaked):
                more = [*chosen, (raw, device, _result(name, wanted, device, takes))]
                if not (_tolerates(wanted, device) and _agree(raw, [each[1:] for each in more if each[0] is raw])):
                    leaked.extend([device.id] * leaking)
                elif done := choose(more, number, name, wanted, suited[place + 1 :], count - 1):
                    return done
        return None

    chosen = serve([], 0)
    return chosen and [_allocation([each[1:] for each in chosen if each[0] is raw]) for raw in claims]


def _suited(wanted, devices, classes, used):
    of_class = classes[wanted["deviceClassName"]]["spec"].get("selectors", [])
    selectors = [each["cel"]["expression"] for each in of_class + wanted.get("selectors", [])]
    return [
        (device, takes)
        for device in devices
        if all(_selects(each, device) for each in selectors) and (takes := _takes(wanted, device))
        if not device.shareable or device.has_room(used, takes)
    ]


@cache
def _comparisons(expression):
    parts = (_COMPARISON.fullmatch(each).groups() for each in expression.split(" && "))
    return [(attribute, _OPERATORS[sign], json.loads(literal)) for attribute, sign, literal in parts]


def _selects(expression, device):
    return all(
        holds(device.attribute(name) if name else device.id[0], value)
        for name, holds, value in _comparisons(expression)
    )


def _tolerates(wanted, device):
    return all(
        taint["effect"] == "None"
        or any(
            each.get("key", taint["key"]) == taint["key"]
            and each.get("effect", taint["effect"]) == taint["effect"]
            and (each["operator"] == "Exists" or each.get("value") == taint.get("value"))
            for each in wanted.get("tolerations", ())
        )
        for taint in device.raw.get("taints", ())
    )


def _takes(wanted, device):
    """None if the device is too small, however free it is."""
    asked, capacities = dig(wanted, "capacity", "requests") or {}, device.raw.get("capacity", {})
    if any(name not in capacities or quantity(asked[name]) > quantity(capacities[name]["value"]) for name in asked):
        return None
    return (
        {name: _share(asked.get(name), each) for name, each in capacities.items()} if device.shareable else {_WHOLE: 1}
    )


def _share(asked, capacity):
    policy = capacity.get("requestPolicy", {"default": capacity["value"]})
    if asked is None or "validRange" not in policy:
        return quantity(asked or policy["default"])
    least, step = (quantity(policy["validRange"][key]) for key in ("min", "step"))
    return least + step * max(0, ceil((quantity(asked) - least) / step))


def _agree(raw, chosen):
    for constraint in raw["spec"]["devices"].get("constraints", ()):
        name, named = constraint.get("matchAttribute") or constraint["distinctAttribute"], constraint.get("requests")
        values = [
            device.attribute(name)
            for device, result in chosen
            if not named or result["request"] in named or result["request"].partition("/")[0] in named
        ]
        if None in values or len(set(values)) != (len(values) if "distinctAttribute" in constraint else bool(values)):
            return False
    return True


def _result(request, wanted, device, takes):
    result = {"request": request, **dict(zip(("driver", "pool", "device"), device.id, strict=True))}
    result |= {key: device.raw[key] for key in ("bindingConditions", "bindingFailureConditions") if key in device.raw}
    if device.shareable:
        consumed = {name: str(amount) for name, amount in takes.items()}
        result |= {"shareID": str(uuid5(NAMESPACE_DNS, request)), "consumedCapacity": consumed}
    return result | ({"adminAccess": True} if wanted.get("adminAccess") else {})


def _allocation(chosen):
    node = next((device.node for device, _ in chosen if device.node), None)
    return {"devices": {"results": [result for _, result in chosen]}} | (
        {"nodeSelector": only_on(node)} if node else {}
    )
