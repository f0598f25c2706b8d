"""A random cluster, and pods and gangs for it."""

import copy

from tests.kit.generator.claims import RandomClaims
from tests.kit.generator.devices import RandomDevices
from tests.kit.generator.dice import APPS, GPU, LONG_AGO, NAMESPACES, RACK, REGION_NAME, ZONES, Dice, raw
from tests.kit.generator.storage import RandomStorage
from tests.kit.generator.traits import (
    CLAIM_TRAITS,
    DEVICE_TRAITS,
    NEWER_TRAITS,
    TAINTS,
    TRAITS,
    VOLUME_TRAITS,
    sibling_rule,
)
from tests.kit.reference.objects import HOSTNAME
from tests.kit.reference.storage import BETA_REGION, BETA_ZONE, MIGRATIONS, REGION, ZONE

FEATURES = (
    "InPlacePodLevelResourcesVerticalScaling",
    "RestartAllContainersOnContainerExits",
    "UserNamespacesHostNetworkSupport",
)
_WITH_STORAGE = (*VOLUME_TRAITS, "required-drivers")
_WITH_CLAIMS = (*_WITH_STORAGE, *DEVICE_TRAITS, *CLAIM_TRAITS)


class RandomCluster:
    def __init__(self, seed, traits=tuple(TRAITS), scheduler="gangway"):
        """Each cluster dwells on a few of the `traits`, so that its pods get in one another's way.

        One of them leads, and consecutive seeds take each in turn.
        """
        self.dice = dice = Dice(seed)
        self._scheduler = scheduler
        self._leading = list(traits)[seed % len(traits)]
        self.traits = list(dict.fromkeys([self._leading, *dice.some(traits, 3)]))
        self.node_names = [f"n{number}" for number in range(dice.randint(3, 8))]
        self.objects = [*map(self._namespace, NAMESPACES), *map(self._node, self.node_names)]
        if set(self.traits) & set(_WITH_STORAGE):
            self.storage = RandomStorage(dice, self.node_names, self.objects)
        if "required-drivers" in self.traits:
            self.storage.require_drivers()
        if set(self.traits) & set(DEVICE_TRAITS):
            self.devices = RandomDevices(dice, self.node_names, self.objects, "device-taint-rules" in self.traits)
        if set(self.traits) & set(CLAIM_TRAITS):
            self.claims = RandomClaims(dice, self.node_names, self.objects)
        for number in range(dice.randint(len(self.node_names), 2 * len(self.node_names))):
            self.objects.append(self._running_pod(f"running-{number}"))

    def pod(self, name):
        """A pending pod. It is not added to `objects`, but its claims and volumes are."""
        pod = self._plain_pod(name)
        self._give(pod, self._some_traits(0.8, 0.3))
        return pod

    def gang(self, name):
        """Two to six pending pods in one or two roles, with the label `job`. What makes a gang of them is left out."""
        dice, members = self.dice, []
        namespace = self._some_namespace()
        roles = dice.one({"worker": dice.randint(2, 5)}, {"leader": dice.one(1, 1, 2), "worker": dice.randint(1, 4)})
        for role, count in roles.items():
            template = self._plain_pod(name)
            template["metadata"]["namespace"] = namespace
            template["metadata"]["labels"] |= {"job": name, "role": role}
            chosen = self._some_traits(0.6, 0.2)
            self._give(template, [each for each in chosen if each not in _WITH_CLAIMS])
            for _ in range(dice.one(0, 1, 1, 2)):
                sibling_rule(self, template, list(roles))
            for number in range(count):
                member = copy.deepcopy(template)
                member["metadata"] |= _identity(f"{name}-{role}-{number}")
                self._give(member, [each for each in chosen if each in _WITH_CLAIMS][:1])
                members.append(member)
        dice.shuffle(members)
        return members

    def _some_traits(self, leading, others):
        return [each for each in self.traits if self.dice.chance(leading if each == self._leading else others)]

    def _give(self, pod, traits):
        for trait in traits:
            (TRAITS | NEWER_TRAITS)[trait](self, pod)

    def _some_namespace(self):
        return self.dice.choices(NAMESPACES, (10, 2, 1))[0]

    def _namespace(self, name):
        labels = {"kubernetes.io/metadata.name": name} | self.dice.maybe(0.7, {"team": self.dice.one("a", "b")})
        return raw("v1", "Namespace", name, {"labels": labels})

    def _node(self, name):
        dice, zone = self.dice, self.dice.choice(ZONES)
        labels = {
            HOSTNAME: name,
            **dice.maybe(0.85, {ZONE: zone, REGION: REGION_NAME}),
            **dice.maybe(0.3, {BETA_ZONE: zone, BETA_REGION: REGION_NAME}),
            **dice.maybe(0.7, {each.zone_label: zone for each in MIGRATIONS}),
            **dice.maybe(0.8, {RACK: dice.one("r1", "r2", "r2", "")}),
            **dice.maybe(0.7, {"disk": dice.one("ssd", "hdd")}),
            **dice.maybe(0.8, {"generation": dice.one("1", "2", "3", "10", "new")}),
        }
        room = {
            "cpu": dice.one("2", "3500m", "4", "8"),
            "memory": dice.one("4Gi", "8G", "16Gi"),
            "pods": dice.one("3", "5", "110", "110", "110"),
            **dice.maybe(0.8, {GPU: dice.one("2", "4", "8")}),
            **dice.maybe(0.8, {"ephemeral-storage": "10Gi"}),
        }
        often = self._leading == "tolerations"
        tainted = 0.45 if often else 0.25 if self._leading == "spread" else 0.06
        spec = dice.maybe(tainted, {"taints": copy.deepcopy(dice.some(TAINTS))})
        spec |= dice.maybe(0.15 if often else 0.02, {"unschedulable": True})
        status = {"capacity": room, "allocatable": {**room}}
        if "node-features" in self.traits:
            status["declaredFeatures"] = [each for each in FEATURES if dice.chance(0.6)]
        return raw("v1", "Node", name, {"labels": labels}, spec=spec, status=status)

    def _plain_pod(self, name):
        dice = self.dice
        labels = dice.maybe(0.9, {"app": dice.choices(APPS, (4, 2, 1))[0]}) | dice.maybe(
            0.6, {"revision": dice.one("1", "2")}
        )
        requests = dice.maybe(0.8, {"cpu": dice.one("100m", "500m", "1"), "memory": "512Mi"})
        devices = dice.maybe(0.25, {GPU: dice.one("1", "1", "2")})
        main = {"name": "main", "image": "pause", "resources": {"requests": requests | devices, "limits": devices}}
        metadata = _identity(name) | {"namespace": self._some_namespace(), "labels": labels}
        return raw("v1", "Pod", name, metadata, spec={"schedulerName": self._scheduler, "containers": [main]})

    def _running_pod(self, name):
        """Put on any node, as if the rules had changed since."""
        dice, pod = self.dice, self._plain_pod(name)
        pod["spec"]["nodeName"] = dice.choice(self.node_names)
        self._give(pod, [each for each in self._some_traits(0.8, 0.5) if each != "anti-affinity" or dice.chance(0.35)])
        if dice.chance(0.08):
            pod["status"] = {"phase": dice.one("Succeeded", "Failed")}
        elif dice.chance(0.12):
            pod["metadata"]["deletionTimestamp"] = LONG_AGO
        return pod


def _identity(name):
    return {"name": name, "uid": f"uid-{name}"}
