"""Random GPUs with NICs, cards that are shared and cards that are cut, and every kind of claim for them."""

import itertools

from tests.kit.dra import objects as dra
from tests.kit.dra.objects import CARDS, NICS, PARTS
from tests.kit.reference import allocator
from tests.kit.reference.objects import namespace_of

GPUS = "rooted.example.com"
_ATTACHED_FIRST = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}


class RandomClaims:
    def __init__(self, dice, node_names, objects):
        """Everything that it makes is added to `objects`."""
        self._dice, self._objects, self._numbers = dice, objects, itertools.count()
        self._classes = {name: dra.device_class(name) for name in (GPUS, NICS, CARDS, PARTS)}
        self._slices = [raw for node in node_names for raw in self._slices_of(node)]
        self._claims = []
        objects += [*self._classes.values(), *self._slices]

    def add(self, pod, kind):
        """One or two claims of its own. A running pod gets those that its node can serve."""
        dice, node, entries = self._dice, pod["spec"].get("nodeName"), []
        if "resourceClaims" in pod["spec"]:
            return
        for its_kind in [kind, *[dice.one("sets", "shares", "partitions")] * (dice.random() < 0.2)]:
            requests, constraints = getattr(self, f"_for_{its_kind}")()
            claim = dra.claim(f"claim-{next(self._numbers)}", *requests, constraints=constraints)
            claim["metadata"]["namespace"] = namespace_of(pod)
            if node and not self._allocate(claim, node):
                continue
            self._objects.append(claim)
            entries.append({"name": f"c{len(entries)}", "resourceClaimName": claim["metadata"]["name"]})
        pod["spec"] |= {"resourceClaims": entries} if entries else {}

    def _allocate(self, claim, node):
        devices = [each for each in allocator.published(self._slices) if each.node == node]
        if found := allocator.allocate([claim], devices, self._classes, allocator.usage_by(self._claims)):
            claim["status"] = {"allocation": found[0]}
            self._claims.append(claim)
        return found

    def _slices_of(self, node):
        dice = self._dice
        gpus = [self._rooted(f"gpu-{index}", index) for index in range(dice.one(0, 2, 3, 4, 6))]
        nics = [self._rooted(f"nic-{index}", index) for index in range(dice.one(0, 1, 2, 3))]
        cards = [
            dra.card(index, dice.one("8Gi", "16Gi"), dice.one(100, 100, None)) for index in range(dice.one(0, 1, 2, 3))
        ]
        for driver, devices in ((GPUS, gpus), (NICS, nics), (CARDS, cards)):
            yield from [dra.resource_slice(node, devices, driver)] * bool(devices)
        if dice.random() < 0.2:  # its name sorts first, and yet it is tried last
            late = dra.resource_slice(node, [self._rooted("gpu-9", 9) | _ATTACHED_FIRST], GPUS, name=f"{node}-late")
            late["spec"]["pool"]["name"] = f"attached-{node}"
            yield late
        if count := dice.one(0, 1, 2, 2):
            cut, counters = dra.partition_slices(node, count, largest_first=dice.random() < 0.5)
            dice.choice(cut["spec"]["devices"]).update(dice.maybe(0.25, {"taints": [dra.BROKEN]}))
            yield from (cut, counters)

    def _rooted(self, name, index):
        dice = self._dice
        attributes = {"index": {"int": index}} | dice.maybe(0.9, {dra.ROOT: {"string": dice.one("a", "b", "c")}})
        return {"name": name, "attributes": attributes} | dice.maybe(0.1, {"taints": [dra.BROKEN]})

    def _gpus(self, count):
        dice, low = self._dice, f'device.attributes["{GPUS}"].index < {self._dice.one(1, 2, 3)}'
        options = dice.maybe(0.3, {"selector": low}) | dice.maybe(0.2, {"tolerations": dra.TOLERATES_BROKEN})
        return dra.request(count, GPUS, **options)

    def _for_sets(self):
        """Under `distinctAttribute` the scheduler compares only the latest device of each request, so each has one."""
        dice, same, apart = self._dice, {"matchAttribute": dra.ROOT}, {"distinctAttribute": dra.ROOT}
        some, nic = self._gpus(dice.one(1, 1, 2, 3)), dra.request(1, NICS)
        either = dra.first_available(self._gpus(dice.one(2, 4, None)), dice.one(self._gpus(1), self._share(1), nic))
        counted = dra.first_available(self._gpus(dice.one(2, 3)), self._gpus(1))
        return dice.one(
            ([some], []),
            ([self._gpus(None)], []),
            ([self._gpus(1), dra.request(None, NICS)], []),
            ([either], []),
            ([either, some], []),
            ([self._gpus(2)], [same]),
            ([some, nic], [same]),
            ([some, nic, self._gpus(1)], [same | {"requests": ["r1", "r2"]}]),
            ([counted, nic], [same | dice.maybe(0.6, {"requests": [dice.one("r0", "r0/s0", "r0/s1"), "r1"]})]),
            ([self._gpus(1), self._gpus(1), dice.one(nic, self._gpus(1))], [apart]),
            (
                [self._gpus(1), self._gpus(1), nic],
                [apart | {"requests": ["r0", "r1"]}, same | {"requests": ["r1", "r2"]}],
            ),
        )

    def _share(self, count):
        dice = self._dice
        asked = dice.maybe(0.9, {"memory": dice.one("1Gi", "2500Mi", "5Gi", "10Gi")})
        return dra.request(count, CARDS, capacity=asked | dice.maybe(0.6, {"cores": dice.one("10", "30", "60")}))

    def _for_shares(self):
        dice = self._dice
        return [self._share(dice.one(1, 1, 1, 2, None)) for _ in range(dice.one(1, 1, 2, 3))], []

    def _for_partitions(self):
        dice = self._dice

        def some():
            return dra.partition(dice.one(1, 1, 2, 4, None), dice.one(1, 1, 1, 2, 3))

        requests = [dice.one(some(), some(), dra.first_available(some(), some())) for _ in range(dice.one(1, 1, 2))]
        return requests, [{"matchAttribute": f"{PARTS}/parent"}] * (dice.random() < 0.4)
