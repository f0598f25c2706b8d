"""The disks behind volumes, and what migration to CSI makes of the volume types that are built into Kubernetes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.selectors import NodeSelector, Requirement

ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
REGION, BETA_REGION = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"


class Disk(NamedTuple):
    """What counts against a node's attach limit."""

    driver: str
    handle: str


class InTreePlugin(NamedTuple):
    source: str  # the field of a volume
    id_field: str
    name: str
    driver: str
    zone_label: str = ""  # the driver's own, if migration puts it in a volume's node affinity


IN_TREE_PLUGINS = (
    InTreePlugin(
        "awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
    ),
    InTreePlugin(
        "gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"
    ),
    InTreePlugin("azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    InTreePlugin(
        "cinder",
        "volumeID",
        "kubernetes.io/cinder",
        "cinder.csi.openstack.org",
        "topology.cinder.csi.openstack.org/zone",
    ),
    InTreePlugin(
        "vsphereVolume",
        "volumePath",
        "kubernetes.io/vsphere-volume",
        "csi.vsphere.vmware.com",
        "topology.csi.vmware.com/zone",
    ),
    InTreePlugin("portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_EXCLUSIVE_BY = {
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "iscsi": ("iqn",),
    "rbd": ("pool", "image"),
}
_SOURCES = frozenset((*_EXCLUSIVE_BY, *(plugin.source for plugin in IN_TREE_PLUGINS)))


class InlineDisk(NamedTuple):
    """A disk that a pod's spec names directly."""

    disk: Disk | None
    identity: tuple[str, ...]  # empty if pods may share it freely
    read_only: bool
    monitors: frozenset[str]  # tell Ceph clusters apart

    def collides(self, other: object) -> bool:
        if not isinstance(other, InlineDisk) or not self.identity or self.identity != other.identity:
            return False
        return not (self.read_only and other.read_only) and bool(not self.monitors or self.monitors & other.monitors)


def inline_disks(volumes: Iterable[Raw]) -> tuple[InlineDisk, ...]:
    return tuple(_inline_disk(volume, source) for volume in volumes for source in _SOURCES.intersection(volume))


def _inline_disk(volume: Raw, source: str) -> InlineDisk:
    given, fields = volume[source] or {}, _EXCLUSIVE_BY.get(source)
    return InlineDisk(
        disk_of(volume, {}),
        (source, *(given.get(field, "") for field in fields)) if fields else (),
        read_only=bool(given.get("readOnly")) and source != "awsElasticBlockStore",
        monitors=frozenset(given.get("monitors") or ()),
    )


def plugin_of(spec: Raw) -> InTreePlugin | None:
    return next((plugin for plugin in IN_TREE_PLUGINS if spec.get(plugin.source)), None)


def driver_of(provisioner: str) -> str:
    return next((plugin.driver for plugin in IN_TREE_PLUGINS if plugin.name == provisioner), provisioner)


def disk_of(spec: Raw, labels: Mapping[str, str]) -> Disk | None:
    """Of a PersistentVolume's spec, or a pod's volume."""
    if csi := spec.get("csi"):
        return Disk(csi.get("driver", ""), csi.get("volumeHandle", ""))
    if (plugin := plugin_of(spec)) is None:
        return None
    handle: str = spec[plugin.source].get(plugin.id_field, "")
    if plugin.source == "gcePersistentDisk":  # its name is unique only within a zone
        return Disk(plugin.driver, f"{labels.get(BETA_ZONE) or labels.get(ZONE, '')}/{handle}")
    return Disk(plugin.driver, handle.rpartition("/")[2] if plugin.source == "awsElasticBlockStore" else handle)


def migrated(affinity: NodeSelector | None, labels: Mapping[str, str], plugin: InTreePlugin) -> NodeSelector | None:
    """A volume's node affinity on a node that has migrated the plugin: the zone is asked of the driver's label."""
    keys = {requirement.key for term in affinity or () for requirement in term}
    zone = next((key for known in (keys, labels) for key in (ZONE, BETA_ZONE) if key in known), None)
    if zone is None or not plugin.zone_label:
        return affinity
    renamed = {zone: plugin.zone_label} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    by_label = () if zone in keys else (Requirement(zone, "In", tuple(labels[zone].split("__"))),)
    return tuple(
        tuple(each._replace(key=renamed.get(each.key, each.key)) for each in (*term, *by_label))
        for term in affinity or ((),)
    )
