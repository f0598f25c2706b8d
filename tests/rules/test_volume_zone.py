import pytest

from tests.kit.reference.storage import BETA_ZONE, ZONE
from tests.rules.cases import (
    ALL,
    allowed,
    bound,
    mounts,
    node,
    pod,
)

MOUNTING = pod(volumes=mounts("data"))
CASES = {
    "its zone, and a node with none": (MOUNTING, bound("data", labels={ZONE: "b"}), "b1 x"),
    "two zones": (MOUNTING, bound("data", labels={ZONE: "b__a"}), ALL),
    "an old label meets a node's new one": (MOUNTING, bound("data", labels={BETA_ZONE: "b"}), "b1 x"),
    "but not the reverse": (MOUNTING, [*bound("data", labels={ZONE: "b"}), node("x", {BETA_ZONE: "b"})], "b1"),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
