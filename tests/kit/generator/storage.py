"""Random drivers, classes, volumes and claims."""

import functools
import itertools

from tests.kit.generator.dice import LONG_AGO, RACK, REGION_NAME, ZONES, expression, raw
from tests.kit.reference.objects import HOSTNAME, name_of, namespace_of
from tests.kit.reference.storage import (
    BETA_CLASS,
    BETA_REGION,
    BETA_ZONE,
    BIND_COMPLETED,
    EBS,
    GCE,
    MIGRATED_PLUGINS,
    NO_PROVISIONER,
    REGION,
    SELECTED_NODE,
    ZONE,
)

STORAGE_API = "storage.k8s.io/v1"
DRIVER, TRACKED_DRIVER = "disk.example.com", "pool.example.com"  # the second publishes its capacity
PROVISIONERS = {"disk": DRIVER, "pool": TRACKED_DRIVER, "ebs": EBS.plugin, "local": NO_PROVISIONER}  # by class
DELETED = {"deletionTimestamp": LONG_AGO, "finalizers": ["example.com/in-use"]}


class RandomStorage:
    def __init__(self, dice, node_names, objects):
        """Everything that it makes is added to `objects`."""
        self._dice, self._nodes, self._objects = dice, node_names, objects
        self._numbers = itertools.count()
        self._bound_claims = []
        objects += [self._csi_node(name) for name in node_names if dice.chance(0.85)]
        objects += [self._storage_class(name, provisioner) for name, provisioner in PROVISIONERS.items()]
        objects.append(raw(STORAGE_API, "StorageClass", "at-once", provisioner=DRIVER, volumeBindingMode="Immediate"))
        objects.append(raw(STORAGE_API, "CSIDriver", TRACKED_DRIVER, spec={"storageCapacity": dice.chance(0.9)}))
        objects += [self._capacity() for _ in range(dice.randint(1, 4))]

    def require_drivers(self):
        """Some drivers keep their pods off the nodes that lack them, and more nodes do."""
        dice, objects = self._dice, self._objects
        objects += [
            raw(STORAGE_API, "CSIDriver", name, spec={}) for name in dice.some((DRIVER, EBS.driver, GCE.driver), 3)
        ]
        for each in objects:
            if each["kind"] == "CSIDriver":
                each["spec"]["preventPodSchedulingIfMissing"] = dice.chance(0.85)
            elif each["kind"] == "CSINode":
                each["spec"]["drivers"] = [driver for driver in each["spec"]["drivers"] if dice.chance(0.75)]

    def add_inline_disks(self, pod):
        dice = self._dice
        for _ in range(dice.one(1, 1, 2)):
            disk, mode = dice.one("a", "a", "b"), dice.maybe(0.5, {"readOnly": True})
            source = dice.one(
                {EBS.source: {"volumeID": dice.one("", "", f"aws://{ZONES[0]}/") + f"vol-{disk}", **mode}},
                {GCE.source: {"pdName": f"disk-{disk}", **mode}},
                {"iscsi": {"targetPortal": "192.0.2.9", "iqn": f"iqn.2020-01.com.example:{disk}", "lun": 0, **mode}},
                {"rbd": {"monitors": dice.some(("m1", "m2", "m3")), "pool": "rbd", "image": disk, **mode}},
                dice.one({"csi": {"driver": DRIVER}}, {"emptyDir": {}}),
            )
            self._mount(pod, source)

    def add_bound_claims(self, pod):
        dice = self._dice
        for _ in range(dice.one(1, 1, 2)):
            known = [name for namespace, name in self._bound_claims if namespace == namespace_of(pod)]
            if known and dice.chance(0.4):
                source = {"persistentVolumeClaim": {"claimName": dice.choice(known[:4])}}
                if not any(source.items() <= each.items() for each in pod["spec"].get("volumes", ())):
                    self._mount(pod, source)
                continue
            modes = [dice.one("ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")]
            claim = self._claim(pod, "disk", modes)
            volume = self._bound_volume(claim)
            claim["spec"]["volumeName"] = name_of(volume)
            claim["metadata"]["annotations"] |= dice.maybe(0.97, {BIND_COMPLETED: "yes"})
            claim["status"] = {"phase": "Bound" if dice.chance(0.98) else "Lost"}
            if dice.chance(0.98):
                self._objects.append(volume)
            if "ownerReferences" not in claim["metadata"]:
                self._bound_claims.append((namespace_of(pod), name_of(claim)))
            if dice.chance(0.25):
                self._objects.append(self._attachment(volume))

    def add_provisioned_claims(self, pod):
        dice = self._dice
        for _ in range(dice.one(1, 1, 2)):
            class_name = (
                dice.one("disk", "pool", "pool", "ebs") if dice.chance(0.95) else dice.one("at-once", "gone", "")
            )
            claim = self._claim(pod, class_name, ["ReadWriteOnce"])
            claim["metadata"]["annotations"] |= dice.maybe(0.15, {SELECTED_NODE: dice.choice(self._nodes)})

    def add_local_claims(self, pod):
        dice = self._dice
        volumes = self._local_volumes
        for _ in range(dice.one(1, 1, 2)):
            claim = self._claim(pod, "local" if dice.chance(0.85) else "pool", self._modes(0.1))
            claim["spec"] |= dice.maybe(0.1, {"volumeMode": "Block"})
            claim["spec"] |= dice.maybe(0.2, {"selector": {"matchLabels": {"speed": "fast"}}})
            if dice.chance(0.12):
                volumes.append(reserved := self._local_volume())
                reserved["spec"]["claimRef"] = _reference(claim) | dice.maybe(0.2, {"uid": "of-an-earlier-claim"})
                self._objects.append(reserved)

    @functools.cached_property
    def _local_volumes(self):
        volumes = [self._local_volume() for _ in range(2 * len(self._nodes))]
        self._objects += volumes
        return volumes

    def _name(self, prefix):
        return f"{prefix}-{next(self._numbers)}"

    def _modes(self, shared):
        return ["ReadWriteOnce", "ReadWriteMany"] if self._dice.chance(shared) else ["ReadWriteOnce"]

    def _mount(self, pod, source):
        pod["spec"].setdefault("volumes", []).append(volume := {"name": self._name("data"), **source})
        return volume["name"]

    def _claim(self, pod, class_name, modes):
        """A new claim of the pod's. A few are missing, being deleted, or ephemeral and left by another pod."""
        dice = self._dice
        spec = {"accessModes": modes, "resources": {"requests": {"storage": dice.one("1Gi", "5Gi", "10Gi")}}}
        metadata = {"namespace": namespace_of(pod), "annotations": {}} | dice.maybe(0.015, DELETED)
        if dice.chance(0.2):
            name = f"{name_of(pod)}-{self._mount(pod, {'ephemeral': {'volumeClaimTemplate': {'spec': dict(spec)}}})}"
            uid = pod["metadata"]["uid"] if dice.chance(0.93) else "of-an-earlier-pod"
            owner = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid, "controller": True}
            # The scheduler fails outright on a node whose running pod does not own its claim.
            metadata["ownerReferences"] = [
                owner | ({"uid": pod["metadata"]["uid"]} if "nodeName" in pod["spec"] else {})
            ]
        else:
            self._mount(pod, {"persistentVolumeClaim": {"claimName": (name := self._name("claim"))}})
        claim = raw("v1", "PersistentVolumeClaim", name, metadata, spec=spec)
        self._set_class(claim, class_name)
        if dice.chance(0.985):
            self._objects.append(claim)
        return claim

    def _set_class(self, claim_or_volume, class_name):
        if self._dice.chance(0.15):
            claim_or_volume["metadata"].setdefault("annotations", {})[BETA_CLASS] = class_name
        else:
            claim_or_volume["spec"]["storageClassName"] = class_name

    def _bound_volume(self, claim):
        dice, name = self._dice, self._name("volume")
        disk = dice.one("a", name, name)  # some are also mounted inline, or by another volume
        source = dice.one(
            {"csi": {"driver": DRIVER, "volumeHandle": disk}},
            {"csi": {"driver": dice.one(DRIVER, EBS.driver), "volumeHandle": f"vol-{disk}"}},
            {EBS.source: {"volumeID": dice.one("", f"aws://{ZONES[0]}/") + f"vol-{disk}"}},
            dice.one({GCE.source: {"pdName": f"disk-{disk}"}}, {"nfs": {"server": "192.0.2.9", "path": "/"}}),
        )
        zone_key, region_key = dice.one((ZONE, REGION), (BETA_ZONE, BETA_REGION))
        labels = dice.maybe(0.4, {zone_key: "__".join(dice.some(ZONES))}) | dice.maybe(0.15, {region_key: REGION_NAME})

        def term():
            in_zone = expression(dice.one(zone_key, zone_key, EBS.zone_label), "In", dice.some(ZONES))
            expressions = dice.one(
                [in_zone],
                [in_zone, expression(region_key, "In", [REGION_NAME])],
                [expression(HOSTNAME, "In", dice.some(self._nodes, 3))],
                [expression(RACK, "NotIn", ["r1"])],
            )
            return {"matchExpressions": expressions}

        spec = {
            "capacity": {"storage": "10Gi"},
            "accessModes": claim["spec"]["accessModes"],
            "claimRef": _reference(claim),
            **source,
            **dice.maybe(0.45, {"nodeAffinity": {"required": {"nodeSelectorTerms": dice.few(term)}}}),
        }
        return raw("v1", "PersistentVolume", name, {"labels": labels}, spec=spec)

    def _local_volume(self):
        dice, number = self._dice, next(self._numbers)
        near = expression(HOSTNAME, "In", [dice.choice(self._nodes)])
        near = near if dice.chance(0.85) else expression(ZONE, "In", [dice.choice(ZONES)])
        spec = {
            # No two are of one size, for the scheduler would choose between them at random.
            "capacity": {"storage": f"{dice.one(1, 5, 10, 20) * 2**20 + number}Ki"},
            "accessModes": self._modes(0.4),
            "local": {"path": f"/mnt/{number}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [near]}]}},
            **dice.maybe(0.15, {"volumeMode": "Block"}),
        }
        metadata = {"labels": dice.maybe(0.5, {"speed": "fast"})} | dice.maybe(0.04, DELETED)
        volume = raw("v1", "PersistentVolume", f"local-{number}", metadata, spec=spec)
        self._set_class(volume, "local" if dice.chance(0.9) else "pool")
        return volume | {"status": {"phase": "Available" if dice.chance(0.92) else "Released"}}

    def _attachment(self, volume):
        spec = {
            "attacher": volume["spec"].get("csi", {}).get("driver", EBS.driver),
            "nodeName": self._dice.choice(self._nodes),
            "source": {"persistentVolumeName": name_of(volume)},
        }
        return raw(STORAGE_API, "VolumeAttachment", self._name("attachment"), spec=spec)

    def _csi_node(self, name):
        dice = self._dice
        drivers = [
            {"name": driver, "nodeID": name}
            | dice.maybe(0.8, {"allocatable": {"count": dice.one(0, 1, 1, 2, 2, 3, 8)}})
            for driver in (DRIVER, TRACKED_DRIVER, EBS.driver, GCE.driver)
            if dice.chance(0.85)
        ]
        metadata = dice.maybe(0.75, {"annotations": {MIGRATED_PLUGINS: f"{EBS.plugin},{GCE.plugin}"}})
        return raw(STORAGE_API, "CSINode", name, metadata, spec={"drivers": drivers})

    def _storage_class(self, name, provisioner):
        dice = self._dice
        zones = {"key": dice.one(ZONE, ZONE, BETA_ZONE, EBS.zone_label), "values": dice.some(ZONES)}
        ssd, rack = {"key": "disk", "values": ["ssd"]}, {"key": RACK, "values": ["r1"]}
        terms = [{"matchLabelExpressions": each} for each in dice.some(([zones], [zones, ssd], [rack]))]
        fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
        return raw(STORAGE_API, "StorageClass", name, **fields, **dice.maybe(0.4, {"allowedTopologies": terms}))

    def _capacity(self):
        dice = self._dice
        places = ({ZONE: dice.choice(ZONES)}, {ZONE: dice.choice(ZONES)}, {HOSTNAME: dice.choice(self._nodes)}, {})
        fields = {
            "storageClassName": "pool" if dice.chance(0.9) else "disk",
            **dice.maybe(0.93, {"nodeTopology": {"matchLabels": dice.choice(places)}}),
            **dice.maybe(0.93, {"capacity": dice.one("0", "5Gi", "10Gi", "100Gi", "100Gi")}),
            **dice.maybe(0.3, {"maximumVolumeSize": dice.one("1Gi", "5Gi", "20Gi")}),
        }
        return raw(STORAGE_API, "CSIStorageCapacity", self._name("capacity"), {"namespace": "default"}, **fields)


def _reference(claim):
    return {"namespace": namespace_of(claim), "name": name_of(claim)}
