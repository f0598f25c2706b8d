import pytest

from extender.objects import kinds
from tests.kit.reference.objects import HOSTNAME
from tests.kit.reference.storage import BETA_ZONE, EBS, ZONE
from tests.rules.cases import (
    allowed,
    bound,
    claim,
    csi_node,
    doubt,
    mounts,
    node,
    pod,
    storage_class,
    volume,
)

MOUNTING = pod(volumes=mounts("data"))
IN_B = (ZONE, "In", ["b"])
OLD_EBS = bound("data", reach=[(BETA_ZONE, "In", ["b"])], awsElasticBlockStore={"volumeID": "vol-a"})
CSI_LABEL_ONLY = node("x", {EBS.zone_label: "b"})
CASES = {
    "the volume's node affinity": (MOUNTING, bound("data", reach=[IN_B]), "b1"),
    "no claim": (MOUNTING, [], ""),
    "no volume": (MOUNTING, bound("data")[:1], ""),
    "a binding that is not marked complete": (MOUNTING, [claim("data", volumeName="data"), volume("data")], ""),
    "an unbound immediate claim": (
        MOUNTING,
        [claim("data", storageClassName="c"), storage_class("c", mode="Immediate")],
        "",
    ),
    "a migrated volume and the driver's zone label": (MOUNTING, [*OLD_EBS, CSI_LABEL_ONLY, csi_node("x")], "x"),
    "the same on a node that has not migrated": (MOUNTING, [*OLD_EBS, CSI_LABEL_ONLY], ""),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes


@pytest.mark.parametrize(
    ("minor", "hosts", "nodes", "unsure"),
    [
        (29, ["a1"], "a1", True),
        (29, ["a1", "gone"], "a1 b1", False),
        (31, ["a1"], "a1 b1", True),
        (32, ["a1"], "a1 b1", False),
    ],
)
def test_old_schedulers_try_only_the_hosts_listed_unless_a_node_is_nominated(minor, hosts, nodes, unsure):
    others = bound("data", reach=[(HOSTNAME, "In", hosts), IN_B])
    assert allowed(MOUNTING, others, minor=minor) == nodes
    assert ("beside its hostnames" in doubt(MOUNTING, others, minor=minor)) == unsure


@pytest.mark.parametrize(
    ("others", "kind", "text"),
    [
        (bound("data")[:1], kinds.VOLUMES, "a volume that is not known yet"),
        (OLD_EBS, kinds.CSI_NODES, "an in-tree volume, and CSINodes cannot be read"),
    ],
)
def test_what_cannot_be_read_is_a_doubt(others, kind, text):
    assert text in doubt(MOUNTING, others, unread=[kind])
