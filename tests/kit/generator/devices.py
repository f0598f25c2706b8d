"""Random devices that DRA serves, their taints, and claims for them."""

import itertools

from tests.kit.generator.dice import raw
from tests.kit.reference.allocator import only_on
from tests.kit.reference.objects import namespace_of

DRA_API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"
TAINTS = (
    {"key": "example.com/broken", "effect": "NoSchedule"},
    {"key": "example.com/repair", "value": "fan", "effect": "NoExecute"},
    {"key": "example.com/repair", "value": "link", "effect": "NoSchedule"},
    {"key": "example.com/warm", "effect": "None"},
)


class RandomDevices:
    def __init__(self, dice, node_names, objects, with_rules):
        """Everything that it makes is added to `objects`."""
        self._dice, self._objects, self._numbers = dice, objects, itertools.count()
        self._free = {node: [f"gpu-{index}" for index in range(dice.one(0, 2, 4, 4, 6))] for node in node_names}
        made = [self._slice(node, names) for node, names in self._free.items() if names]
        made += [self._rule(f"rule-{number}") for number in range(dice.randint(1, 4) if with_rules else 0)]
        dice.shuffle(made)  # a rule may come before its devices, or after
        objects += [
            raw(
                DRA_API,
                "DeviceClass",
                DRIVER,
                spec={"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]},
            ),
            *made,
        ]

    def add_claim(self, pod):
        """One claim of its own. A running pod gets a device whatever its taints, if its node has one left."""
        dice, node = self._dice, pod["spec"].get("nodeName")
        if "resourceClaims" in pod["spec"] or (node and not self._free[node]):
            return
        wanted = {
            "deviceClassName": DRIVER,
            "allocationMode": "ExactCount",
            "count": 1 if node else dice.one(1, 1, 2, 3),
        }
        wanted |= dice.maybe(0.5, {"tolerations": dice.few(self._toleration)})
        name, spec = f"devices-{next(self._numbers)}", {"devices": {"requests": [{"name": "main", "exactly": wanted}]}}
        claim = raw(DRA_API, "ResourceClaim", name, {"namespace": namespace_of(pod)}, spec=spec)
        if node:
            result = {"request": "main", "driver": DRIVER, "pool": node, "device": self._free[node].pop()}
            claim["status"] = {"allocation": {"devices": {"results": [result]}, "nodeSelector": only_on(node)}}
        self._objects.append(claim)
        pod["spec"]["resourceClaims"] = [{"name": "devices", "resourceClaimName": name}]

    def _slice(self, node, names):
        dice = self._dice
        devices = [{"name": name} | dice.maybe(0.35, {"taints": dice.some(TAINTS)}) for name in names]
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        return raw(
            DRA_API, "ResourceSlice", node, spec={"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
        )

    def _rule(self, name):
        dice = self._dice
        selector = {
            **dice.maybe(0.5, {"driver": dice.one(DRIVER, DRIVER, "other.example.com")}),
            **dice.maybe(0.7, {"pool": dice.choice(list(self._free))}),
            **dice.maybe(0.6, {"device": dice.one("gpu-0", "gpu-1")}),
        }
        return raw(DRA_API, "DeviceTaintRule", name, spec={"deviceSelector": selector, "taint": dice.choice(TAINTS)})

    def _toleration(self):
        dice, taint = self._dice, self._dice.choice(TAINTS)
        equal = {"operator": "Equal", **{key: taint[key] for key in ("key", "value") if key in taint}}
        exists = {"operator": "Exists"} | dice.maybe(0.8, {"key": taint["key"]})
        return dice.one(equal, exists) | dice.maybe(0.4, {"effect": dice.one("NoSchedule", "NoExecute")})
