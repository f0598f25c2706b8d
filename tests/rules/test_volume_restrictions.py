import pytest

from tests.kit.reference.storage import EBS
from tests.rules.cases import (
    ALL,
    allowed,
    bound,
    mounts,
    on,
    pod,
)


def sharing(source, **fields):
    volumes = [{"name": "disk", source: fields}]
    return pod(volumes=volumes), [on("a1", volumes=volumes)]


def ceph(*monitors):
    return [{"name": "disk", "rbd": {"pool": "rbd", "image": "a", "monitors": list(monitors)}}]


MOUNTING, USER = pod(volumes=mounts("data")), on("a1", volumes=mounts("data"))
CASES = {
    "ReadWriteOncePod, unused": (MOUNTING, bound("data", "ReadWriteOncePod"), ALL),
    "ReadWriteOncePod, in use": (MOUNTING, [*bound("data", "ReadWriteOncePod"), USER], ""),
    "ReadWriteOnce, in use": (MOUNTING, [*bound("data"), USER], ALL),
    "an EBS disk, even if only read": (*sharing(EBS.source, volumeID="vol-a", readOnly=True), "a2 b1 x"),
    "a GCE disk that is written": (*sharing("gcePersistentDisk", pdName="a"), "a2 b1 x"),
    "a GCE disk that is only read": (*sharing("gcePersistentDisk", pdName="a", readOnly=True), ALL),
    "an iSCSI target": (*sharing("iscsi", iqn="iqn.2020-01.com.example:a"), "a2 b1 x"),
    "one Ceph cluster": (pod(volumes=ceph("m1", "m2")), [on("a1", volumes=ceph("m2"))], "a2 b1 x"),
    "two Ceph clusters": (pod(volumes=ceph("m1")), [on("a1", volumes=ceph("m2"))], ALL),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
