import pytest

from tests.rules.cases import (
    ALL,
    allowed,
    node,
    pod,
)

CORDONED = [node("x", unschedulable=True)]
CASES = {
    "a cordon": (pod(), CORDONED, "a1 a2 b1"),
    "tolerated": (pod(tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]), CORDONED, ALL),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
