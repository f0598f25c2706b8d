import pytest

from extender.objects import kinds
from tests.kit.builders.software import RESTART_ALL, RESTARTS_IN_PLACE, USER_NAMESPACES, declaring, restarting
from tests.rules.cases import ALL, allowed, doubt, node, pod

NODES = [
    declaring(node("a1"), RESTART_ALL, USER_NAMESPACES),
    declaring(node("a2"), "AFeatureOfTomorrow", RESTART_ALL),
    declaring(node("b1"), USER_NAMESPACES),
]
RESTARTING = pod(**RESTARTS_IN_PLACE)

CASES = {
    "no need": (pod(), ALL),
    "a container restarts all": (pod(containers=[restarting()]), "a1 a2"),
    "an init container does": (pod(initContainers=[restarting()]), "a1 a2"),
    "a sidecar does": (RESTARTING, "a1 a2"),
    "a container restarts only itself": (pod(containers=[restarting("Restart")]), ALL),
    "own users on the host's network": (pod(hostNetwork=True, hostUsers=False), "a1 b1"),
    "the host's users on its network": (pod(hostNetwork=True, hostUsers=True), ALL),
    "the host's network alone": (pod(hostNetwork=True), ALL),
    "own users alone": (pod(hostUsers=False), ALL),
    "both features": (pod(hostNetwork=True, hostUsers=False, **RESTARTS_IN_PLACE), "a1"),
}


@pytest.mark.parametrize(("pending", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, nodes):
    assert allowed(pending, NODES) == nodes


@pytest.mark.parametrize(
    ("minor", "nodes", "unsure"), [(34, ALL, False), (35, ALL, True), (36, "a1 a2", False), (None, "a1 a2", False)]
)
def test_features_count_from_1_36_and_may_count_on_1_35(minor, nodes, unsure):
    assert allowed(RESTARTING, NODES, minor=minor) == nodes
    assert bool(doubt(RESTARTING, NODES, minor=minor)) == unsure


def test_features_that_were_not_read_are_a_doubt_and_no_refusal():
    unread = [kinds.NODE_FEATURES]
    assert allowed(RESTARTING, unread=unread) == ALL
    assert "features were not read" in doubt(RESTARTING, unread=unread)
    assert doubt(pod(), unread=unread) == ""
