"""The scheduler's allocator, written to be read: the first devices that fit, going back on a choice within one pod.

It has no CEL, and understands only selectors that join comparisons of the driver or an attribute with `&&`.
It spreads shares over devices as Kubernetes does from 1.35 on.
"""

import json
import operator
import re
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from math import ceil
from typing import NamedTuple

from tests.kit.dra.objects import only_on, results_of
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

    @property
    def shareable(self):
        return self.raw.get("allowMultipleAllocations")

    def attribute(self, name):
        return next(iter(self.raw["attributes"][name].values()))

    def has_room(self, used, takes):
        sizes = {name: quantity(each["value"]) for name, each in self.raw.get("capacity", {}).items()}
        return not used[self.id, _WHOLE] and all(
            used[self.id, name] + amount <= sizes.get(name, 1) for name, amount in takes.items()
        )


def published(slices):
    """The devices of each pool's newest generation."""
    pools = defaultdict(list)
    for spec in (raw["spec"] for raw in sorted(slices, key=name_of)):
        pools[spec["driver"], spec["pool"]["name"]].append(spec)
    return [
        Device((*pool, raw["name"]), spec.get("nodeName"), raw)
        for pool, specs in sorted(pools.items())
        for spec in specs
        if spec["pool"]["generation"] == max(each["pool"]["generation"] for each in specs)
        for raw in spec["devices"]
    ]


def usage(results):
    """By device and capacity."""
    used = Counter()
    for result in results:
        amounts = {name: quantity(text) for name, text in result.get("consumedCapacity", {}).items()}
        for name, amount in (amounts or {_WHOLE: 1}).items():
            used[(result["driver"], result["pool"], result["device"]), name] += amount
    return used


def usage_by(claims):
    return usage(result for raw in claims for result in results_of(raw))


def allocate(claims, devices, classes, used):
    """An allocation for each of these claims, from one node's devices. None if they do not all fit."""
    requests = [(raw, request) for raw in claims for request in raw["spec"]["devices"]["requests"]]

    def serve(chosen, used, number):
        if number == len(requests):
            return chosen
        raw, request = requests[number]
        for wanted in request.get("firstAvailable") or [request["exactly"]]:
            name = request["name"] + (f"/{wanted['name']}" if "name" in wanted else "")
            for some in _choices(wanted, devices, classes, used):
                more = [(raw, device, _result(name, device, takes)) for device, takes in some]
                agreed = _agree(raw, [device for owner, device, _ in chosen + more if owner is raw])
                if agreed and (done := serve(chosen + more, used + usage(each[2] for each in more), number + 1)):
                    return done
        return None

    chosen = serve([], used, 0)
    return chosen and [_allocation([each[1:] for each in chosen if each[0] is raw]) for raw in claims]


def _choices(wanted, devices, classes, used):
    if not (device_class := classes.get(wanted["deviceClassName"])):
        return []
    selectors = [each["cel"]["expression"] for each in device_class["spec"]["selectors"] + wanted.get("selectors", [])]
    suited = [
        (device, takes)
        for device in devices
        if all(_selects(each, device) for each in selectors) and (takes := _takes(wanted, device))
    ]
    free = [(device, takes) for device, takes in suited if _tolerates(wanted, device) and device.has_room(used, takes)]
    if wanted["allocationMode"] == "All":
        return [free] if free and free == suited else []
    return combinations(free, wanted["count"])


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
    tolerated = {each["key"] for each in wanted.get("tolerations", ())}
    return all(taint["key"] in tolerated for taint in device.raw.get("taints", ()))


def _takes(wanted, device):
    """None if the device is too small, however free it is."""
    asked, capacities = dig(wanted, "capacity", "requests") or {}, device.raw.get("capacity", {})
    if any(name not in capacities or quantity(asked[name]) > quantity(capacities[name]["value"]) for name in asked):
        return None
    return (
        {name: _share(asked.get(name), each) for name, each in capacities.items()} if device.shareable else {_WHOLE: 1}
    )


def _share(asked, capacity):
    policy = capacity["requestPolicy"]
    if asked is None:
        return quantity(policy["default"])
    least, step = (quantity(policy["validRange"][key]) for key in ("min", "step"))
    return least + step * max(0, ceil((quantity(asked) - least) / step))


def _agree(raw, devices):
    names = (each["matchAttribute"].partition("/")[2] for each in raw["spec"]["devices"].get("constraints", ()))
    return all(len({device.attribute(name) for device in devices}) == 1 for name in names)


def _result(request, device, takes):
    share = {"shareID": request, "consumedCapacity": {name: str(amount) for name, amount in takes.items()}}
    where = dict(zip(("driver", "pool", "device"), device.id, strict=True))
    return {"request": request, **where, **(share if device.shareable else {})}


def _allocation(chosen):
    node = next((device.node for device, _ in chosen if device.node), None)
    return {"devices": {"results": [result for _, result in chosen]}} | (
        {"nodeSelector": only_on(node)} if node else {}
    )
