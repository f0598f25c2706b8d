import pytest

from tests.rules.cases import (
    ALL,
    allowed,
    node,
    pod,
)


def tainted(effect):
    return [node("x", taints=[{"key": "pool", "value": "batch", "effect": effect}])]


CASES = {
    "NoSchedule": (pod(), tainted("NoSchedule"), "a1 a2 b1"),
    "PreferNoSchedule": (pod(), tainted("PreferNoSchedule"), ALL),
    "any effect": (pod(tolerations=[{"key": "pool", "value": "batch"}]), tainted("NoExecute"), ALL),
    "another value": (pod(tolerations=[{"key": "pool", "value": "web"}]), tainted("NoExecute"), "a1 a2 b1"),
    "any key": (pod(tolerations=[{"operator": "Exists"}]), tainted("NoSchedule"), ALL),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
