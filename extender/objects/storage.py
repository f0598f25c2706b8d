"""Records of volumes, claims, storage classes and what CSI drivers report."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.objects.disks import BETA_REGION, BETA_ZONE, REGION, ZONE, Disk, disk_of, migrated, plugin_of
from extender.objects.kinds import Raw
from extender.objects.quantity import amounts, exact_amount, rounded
from extender.objects.selectors import (
    HOSTNAME,
    NOTHING,
    NodeSelector,
    Requirement,
    Selector,
    expressions,
    label_selector,
    node_selector,
)

SELECTED_NODE = "volume.kubernetes.io/selected-node"
STAND_IN = "("  # begins the volume's name that the commands give a claim whose real one is unread, or yet to be made
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


class Reach(NamedTuple):
    """The nodes that can use a volume."""

    affinity: NodeSelector | None = None
    zones: Selector = ()  # from its labels
    plugin: str = ""  # on nodes that have migrated this in-tree plugin, `migrated` replaces `affinity`
    migrated: NodeSelector | None = None

    @property
    def hostnames(self) -> set[str]:
        listed = (each for term in self.affinity or () for each in term if each[:2] == (HOSTNAME, "In"))
        return {name for each in listed for name in each.values}


class Volume(NamedTuple):
    reach: Reach
    disk: Disk | None
    storage_class: str
    size: int
    access_modes: frozenset[str]
    block: bool
    labels: Mapping[str, str]
    reserved_for: tuple[str, str] | None  # a claim's namespace and name
    reserved_uid: str
    available: bool
    terminating: bool


class Wanted(NamedTuple):
    """What a claim asks of a volume."""

    size: int
    storage_class: str
    access_modes: frozenset[str]
    block: bool
    selector: Selector
    selected_node: str  # provisioning has begun there

    def could_use(self, volume: Volume) -> bool:
        same_kind = (volume.storage_class, volume.block) == (self.storage_class, self.block)
        return same_kind and volume.size >= self.size and not volume.terminating


class VolumeClaim(NamedTuple):
    uid: str
    volume: str
    bound: bool
    wanted: Wanted
    terminating: bool
    owner: str | None  # its controller's UID; None for a claim from a file, which has no real owner yet


class StorageClass(NamedTuple):
    waits_for_consumer: bool
    provisioner: str
    topologies: NodeSelector


class CsiNode(NamedTuple):
    limits: Mapping[str, int]  # by driver
    migrated_plugins: frozenset[str]
    drivers: frozenset[str]


class CsiDriver(NamedTuple):
    reports_capacity: bool
    required: bool  # on the node of every pod that has a volume of it


class StorageCapacity(NamedTuple):
    storage_class: str
    nodes: Selector
    largest: int


class Attachment(NamedTuple):
    node: str
    driver: str
    volume: str


def parse_volume(raw: Raw) -> Volume:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    labels, claim, plugin = metadata.get("labels") or {}, spec.get("claimRef"), plugin_of(spec)
    required = (spec.get("nodeAffinity") or {}).get("required")
    affinity = node_selector(required) if required else None
    zone_keys = (key for key in (ZONE, REGION, BETA_ZONE, BETA_REGION) if key in labels)
    zones = tuple(Requirement(key, "In", tuple(labels[key].split("__"))) for key in zone_keys)
    return Volume(
        Reach(affinity, zones, plugin.name, migrated(affinity, labels, plugin)) if plugin else Reach(affinity, zones),
        disk=disk_of(spec, labels),
        storage_class=_class_name(raw),
        size=amounts(spec.get("capacity")).get("storage", 0),
        access_modes=frozenset(spec.get("accessModes") or ()),
        block=spec.get("volumeMode") == "Block",
        labels=labels,
        reserved_for=(claim.get("namespace", ""), claim.get("name", "")) if claim else None,
        reserved_uid=claim.get("uid", "") if claim else "",
        available=not claim and (raw.get("status") or {}).get("phase", "Available") == "Available",
        terminating=bool(metadata.get("deletionTimestamp")),
    )


def parse_volume_claim(raw: Raw) -> VolumeClaim:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    notes, phase = metadata.get("annotations") or {}, (raw.get("status") or {}).get("phase")
    wanted = Wanted(
        size=amounts((spec.get("resources") or {}).get("requests")).get("storage", 0),
        storage_class=_class_name(raw),
        access_modes=frozenset(spec.get("accessModes") or ()),
        block=spec.get("volumeMode") == "Block",
        selector=label_selector(spec.get("selector") or {}),
        selected_node=notes.get(SELECTED_NODE, ""),
    )
    owners = (each.get("uid", "") for each in metadata.get("ownerReferences") or () if each.get("controller"))
    volume = spec.get("volumeName", "")
    return VolumeClaim(
        uid=metadata.get("uid", ""),
        volume=volume,
        # The scheduler goes by the annotation, not the phase. A claim that no server has stored has neither.
        bound=volume.startswith(STAND_IN)
        or (bool(volume) and phase != "Lost" and (not phase or _BIND_COMPLETED in notes)),
        wanted=wanted,
        terminating=bool(metadata.get("deletionTimestamp")),
        owner=next(owners, "") if metadata.get("resourceVersion") else None,
    )


def parse_storage_class(raw: Raw) -> StorageClass:
    topologies = tuple(
        expressions([{**each, "operator": "In"} for each in term.get("matchLabelExpressions") or ()]) or NOTHING
        for term in raw.get("allowedTopologies") or ()
    )
    return StorageClass(raw.get("volumeBindingMode") == "WaitForFirstConsumer", raw.get("provisioner", ""), topologies)


def parse_csi_node(raw: Raw) -> CsiNode:
    drivers = (raw.get("spec") or {}).get("drivers") or ()
    limits = {
        each["name"]: count for each in drivers if (count := (each.get("allocatable") or {}).get("count")) is not None
    }
    plugins = (raw["metadata"].get("annotations") or {}).get(_MIGRATED_PLUGINS, "")
    return CsiNode(limits, frozenset(plugins.split(",")), frozenset(each.get("name", "") for each in drivers))


def parse_csi_driver(raw: Raw) -> CsiDriver:
    spec = raw.get("spec") or {}
    return CsiDriver(bool(spec.get("storageCapacity")), bool(spec.get("preventPodSchedulingIfMissing")))


def parse_storage_capacity(raw: Raw) -> StorageCapacity:
    largest = raw.get("maximumVolumeSize") or raw.get("capacity") or 0
    return StorageCapacity(
        raw.get("storageClassName", ""), label_selector(raw.get("nodeTopology")), rounded(exact_amount("", largest))
    )


def parse_attachment(raw: Raw) -> Attachment:
    spec = raw.get("spec") or {}
    volume = (spec.get("source") or {}).get("persistentVolumeName", "")
    return Attachment(spec.get("nodeName", ""), spec.get("attacher", ""), volume)


def _class_name(raw: Raw) -> str:
    named = (raw.get("spec") or {}).get("storageClassName") or ""
    return str((raw["metadata"].get("annotations") or {}).get(_BETA_CLASS, named))
