import pytest

from extender.objects import kinds
from tests.kit.builders.software import csi_driver
from tests.kit.reference.storage import EBS
from tests.rules.cases import ALL, DRIVER, allowed, bound, claim, csi_node, doubt, mounts, pod, storage_class

VSPHERE = "csi.vsphere.vmware.com"
MOUNTING = pod(volumes=mounts("data"))
NO_LIMIT = csi_node("b1") | {"spec": {"drivers": [{"name": DRIVER, "nodeID": "b1"}]}}
INSTALLED = [csi_node("a1"), csi_node("a2", driver=EBS.driver), NO_LIMIT]  # x has no CSINode
REQUIRED = [csi_driver(DRIVER), csi_driver(EBS.driver), csi_driver(VSPHERE)]
IN_TREE = {EBS.source: {"volumeID": "vol-a"}}


def to_be_made(provisioner):
    return [claim("data", storageClassName="c"), storage_class("c", provisioner)]


CASES = {
    "a bound volume": (MOUNTING, [*REQUIRED, *bound("data")], "a1 b1"),
    "a volume to be made": (MOUNTING, [*REQUIRED, *to_be_made(DRIVER)], "a1 b1"),
    "a driver that does not ask": (MOUNTING, [csi_driver(DRIVER, False), *bound("data")], ALL),
    "no CSIDriver": (MOUNTING, [csi_driver(EBS.driver), *bound("data")], ALL),
    "no volume": (pod(), REQUIRED, ALL),
    "an inline CSI volume": (pod(volumes=[{"name": "v", "csi": {"driver": DRIVER}}]), REQUIRED, ALL),
    "an in-tree volume counts only with a CSINode": (MOUNTING, [*REQUIRED, *bound("data", **IN_TREE)], "a2 x"),
    "so does an inline one": (pod(volumes=[{"name": "v", **IN_TREE}]), REQUIRED, "a2 x"),
    "and an in-tree class": (MOUNTING, [*REQUIRED, *to_be_made(EBS.plugin)], "a2 x"),
    "but not the driver's own class": (MOUNTING, [*REQUIRED, *to_be_made(EBS.driver)], "a2"),
    "vSphere's in-tree class never counts": (MOUNTING, [*REQUIRED, *to_be_made("kubernetes.io/vsphere-volume")], ALL),
    "two drivers": (pod(volumes=[*mounts("data"), {"name": "v", **IN_TREE}]), [*REQUIRED, *bound("data")], ""),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, [*INSTALLED, *others]) == nodes


def test_the_field_counts_on_any_version_that_has_it():
    assert allowed(MOUNTING, [*INSTALLED, *REQUIRED, *bound("data")], minor=35) == "a1 b1"


def test_no_node_is_refused_while_csinodes_cannot_be_read():
    others, unread = [*REQUIRED, *bound("data")], [kinds.CSI_NODES]
    assert allowed(MOUNTING, others, unread=unread) == ALL
    assert "cannot be read" in doubt(MOUNTING, others, unread=unread)


@pytest.mark.parametrize("kind", [kinds.CSI_DRIVERS, kinds.DRIVER_REQUIREMENTS], ids=["the kind", "the field"])
def test_drivers_that_were_not_read_are_a_doubt_where_that_could_matter(kind):
    some, everywhere = [*INSTALLED, *bound("data")], [*map(csi_node, ALL.split()), *bound("data")]
    assert "some nodes lack" in doubt(MOUNTING, some, unread=[kind])
    assert doubt(MOUNTING, some, unread=[kind], minor=34) == ""
    assert doubt(MOUNTING, everywhere, unread=[kind]) == ""
