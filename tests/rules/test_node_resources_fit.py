import pytest

from tests.rules.cases import (
    ALL,
    allowed,
    node,
    on,
    pod,
    terminating,
)

BUSY = on("a1", cpu=60)
CASES = {
    "an exact fit": (pod(cpu=4), [BUSY], ALL),
    "a little more": (pod(cpu="4001m"), [BUSY], "a2 b1 x"),
    "overhead": (pod(cpu=4, overhead={"cpu": "1m"}), [BUSY], "a2 b1 x"),
    "a terminating pod keeps its room": (pod(cpu=5), [terminating(BUSY)], "a2 b1 x"),
    "a finished pod does not": (pod(cpu=5), [BUSY | {"status": {"phase": "Succeeded"}}], ALL),
    "the number of pods": (pod(), [node("x", pods=1), on("x")], "a1 a2 b1"),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
