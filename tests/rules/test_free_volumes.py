import pytest

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.objects import kinds
from extender.rules.registry import doubts
from tests.kit.differential.gangway_side import pod_of
from tests.kit.differential.in_memory import as_stored
from tests.kit.generator.dice import raw
from tests.kit.reference.objects import HOSTNAME
from tests.kit.reference.storage import BETA_CLASS, NO_PROVISIONER, SELECTED_NODE, ZONE
from tests.rules.cases import (
    ALL,
    DRIVER,
    STORAGE_API,
    allowed,
    claim,
    cluster,
    doubt,
    mounts,
    pod,
    storage_class,
    volume,
)

MOUNTING = pod(volumes=mounts("data"))
CLAIM, CLASS, LOCAL = claim("data", "5Gi", storageClassName="c"), storage_class("c"), storage_class("c", NO_PROVISIONER)
ZONE_A = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
TRACKED = [CLAIM, CLASS, raw(STORAGE_API, "CSIDriver", DRIVER, spec={"storageCapacity": True})]


def local(host, size="5Gi", **fields):
    return volume(f"{host}-{size}", size, [(HOSTNAME, "In", [host])], storageClassName="c", **fields)


def capacity(zone, size, **fields):
    fields |= {"storageClassName": "c", "nodeTopology": {"matchLabels": {ZONE: zone}}, "capacity": size}
    return raw(STORAGE_API, "CSIStorageCapacity", zone, {"namespace": "default"}, **fields)


MINE, ANOTHERS = ({"namespace": "default", "name": name} for name in ("data", "other"))
SMALL = claim("small", storageClassName="c")
CASES = {
    "provisioned anywhere": (MOUNTING, [CLAIM, CLASS], ALL),
    "allowedTopologies": (MOUNTING, [CLAIM, storage_class("c", allowedTopologies=ZONE_A)], "a1 a2"),
    "the class in the beta annotation": (MOUNTING, [claim("data", annotations={BETA_CLASS: "c"}), CLASS], ALL),
    "provisioning has begun": (
        MOUNTING,
        [claim("data", annotations={SELECTED_NODE: "a2"}, storageClassName="c"), CLASS],
        "a2",
    ),
    "capacity": (MOUNTING, [*TRACKED, capacity("a", "4Gi"), capacity("b", "5Gi")], "b1"),
    "maximumVolumeSize": (MOUNTING, [*TRACKED, capacity("b", "1Ti", maximumVolumeSize="1Gi")], ""),
    "a local volume that is large enough": (MOUNTING, [CLAIM, LOCAL, local("a1"), local("a2", "4Gi")], "a1"),
    "a block volume": (MOUNTING, [CLAIM, LOCAL, local("a1", volumeMode="Block")], ""),
    "a volume kept for another claim": (MOUNTING, [CLAIM, LOCAL, local("a1"), local("b1", claimRef=ANOTHERS)], "a1"),
    "a volume kept for this claim": (MOUNTING, [CLAIM, LOCAL, local("a1"), local("b1", claimRef=MINE)], "b1"),
    "two claims need two volumes": (
        pod(volumes=mounts("data", "small")),
        [CLAIM, SMALL, LOCAL, local("a1"), local("b1"), local("b1", "1Gi")],
        "b1",
    ),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes


def test_capacity_that_cannot_be_read_is_a_doubt_and_refuses_no_node():
    assert allowed(MOUNTING, TRACKED, unread=[kinds.STORAGE_CAPACITIES]) == ALL
    assert "storage capacity cannot be read" in doubt(MOUNTING, TRACKED, unread=[kinds.STORAGE_CAPACITIES])


def test_an_unbound_claim_that_siblings_share_is_a_doubt():
    sibling = MOUNTING | {"metadata": {"name": "sibling", "namespace": "default"}}
    made, members = cluster([CLAIM, CLASS]), list(map(pod_of, as_stored([MOUNTING, sibling])))
    shape = Shaper(made, members).shape(members[0])
    assert doubts(shape, Scenario(made)) == ["an unbound volume claim that it shares with a sibling"]


def test_claims_of_one_size_choose_in_the_order_of_the_pods_volumes():
    """The ephemeral claim takes the smallest volume, which is the only one that the other would accept."""
    own = claim("pending-scratch", "5Gi", storageClassName="c")
    own["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": "pending", "uid": "uid-pending", "controller": True}]
    choosy = claim("data", "5Gi", storageClassName="c", selector={"matchLabels": {"speed": "fast"}})
    others = [LOCAL, own, choosy, local("a1", labels={"speed": "fast"}), local("a1", "9Gi")]
    volumes = [{"name": "scratch", "ephemeral": {}}, *mounts("data")]
    assert [allowed(pod(volumes=order), others) for order in (volumes, volumes[::-1])] == ["", "a1"]
