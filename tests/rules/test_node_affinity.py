import pytest

from tests.kit.generator.dice import expression
from tests.kit.reference.objects import REQUIRED
from tests.kit.reference.storage import ZONE
from tests.rules.cases import (
    allowed,
    node,
    node_terms,
    pod,
)


def wanting(selector):
    return pod(affinity={"nodeAffinity": {REQUIRED: selector}})


BY_NAME = {"nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", ["b1"])]}]}
CASES = {
    "a node selector": (pod(nodeSelector={ZONE: "a"}), [], "a1 a2"),
    "NotIn takes a node without the label": (wanting(node_terms((ZONE, "NotIn", ["a"]))), [], "b1 x"),
    "one term is enough": (wanting(node_terms((ZONE, "In", ["b"]), (ZONE, "DoesNotExist"))), [], "b1 x"),
    "Gt compares numbers": (wanting(node_terms(("age", "Gt", ["9"]))), [node("x", {"age": "10"})], "x"),
    "by name": (wanting(BY_NAME), [], "b1"),
    "an empty term": (wanting({"nodeSelectorTerms": [{}]}), [], ""),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
