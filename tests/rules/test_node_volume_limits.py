import pytest

from extender.objects import kinds
from tests.kit.generator.dice import raw
from tests.kit.reference.storage import EBS
from tests.rules.cases import (
    ALL,
    DRIVER,
    STORAGE_API,
    allowed,
    bound,
    claim,
    csi_node,
    doubt,
    mounts,
    on,
    pod,
    storage_class,
)

MOUNTING = pod(volumes=mounts("data"))
FULL = [csi_node("a1", 1), *bound("other"), on("a1", volumes=mounts("other"))]
INLINE = [{"name": "disk", EBS.source: {"volumeID": "aws://a/vol-a"}}]
EBS_FULL = [csi_node("a1", 1, EBS.driver), on("a1", volumes=INLINE)]


def attached(name):
    spec = {"attacher": DRIVER, "nodeName": "a1", "source": {"persistentVolumeName": name}}
    return raw(STORAGE_API, "VolumeAttachment", name, spec=spec)


CASES = {
    "at the limit": (MOUNTING, [*FULL, *bound("data")], "a2 b1 x"),
    "below it": (MOUNTING, [*FULL, *bound("data"), csi_node("a1", 2)], ALL),
    "another driver's limit": (MOUNTING, [*bound("data"), csi_node("a1", 0, EBS.driver)], ALL),
    "a claim that is there already": (pod(volumes=mounts("other")), FULL, ALL),
    "a disk that two volumes name": (MOUNTING, [*FULL, *bound("data", handle="other")], ALL),
    "a disk to be made": (MOUNTING, [*FULL, claim("data", storageClassName="c"), storage_class("c")], "a2 b1 x"),
    "in-tree disks count": (MOUNTING, [*EBS_FULL, *bound("data", awsElasticBlockStore={"volumeID": "b"})], "a2 b1 x"),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes


@pytest.mark.parametrize("name", ["other", "data"], ids=["another disk", "the wanted disk, which then counts twice"])
def test_an_attachment_that_no_pod_uses_counts_from_1_32(name):
    others = [csi_node("a1", 1), *bound("data"), *bound("other"), attached(name)]
    assert [allowed(MOUNTING, others, minor=minor) for minor in (31, 32)] == [ALL, "a2 b1 x"]


@pytest.mark.parametrize(
    ("kind", "minor", "unsure"),
    [(kinds.CSI_NODES, 29, True), (kinds.ATTACHMENTS, 31, False), (kinds.ATTACHMENTS, 32, True)],
)
def test_limits_that_cannot_be_read_are_a_doubt(kind, minor, unsure):
    assert ("attach limits" in doubt(MOUNTING, bound("data"), unread=[kind], minor=minor)) == unsure
