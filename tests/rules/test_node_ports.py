import pytest

from tests.rules.cases import (
    ALL,
    allowed,
    doubt,
    on,
    pod,
)


def port(place="containers", container=None, **fields):
    ports = [{"containerPort": 80, "hostPort": 80, **fields}]
    return {place: [{"name": "server", "ports": ports, **(container or {})}]}


SIDECAR = port("initContainers", {"restartPolicy": "Always"})
CASES = {
    "taken": (pod(**port()), [on("a1", **port())], "a2 b1 x"),
    "another protocol": (pod(**port(protocol="UDP")), [on("a1", **port())], ALL),
    "another address": (pod(**port(hostIP="192.0.2.1")), [on("a1", **port(hostIP="192.0.2.2"))], ALL),
    "all addresses": (pod(**port(hostIP="192.0.2.1")), [on("a1", **port(hostIP="0.0.0.0"))], "a2 b1 x"),
    "an init container": (pod(**port("initContainers")), [on("a1", **port())], ALL),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes


@pytest.mark.parametrize(("ours", "theirs"), [(SIDECAR, port()), (port(), SIDECAR)], ids=["ours", "theirs"])
@pytest.mark.parametrize(
    ("minor", "nodes", "unsure"), [(32, ALL, False), (33, "a2 b1 x", True), (34, "a2 b1 x", False)]
)
def test_a_sidecars_port_counts_by_version(ours, theirs, minor, nodes, unsure):
    case = (pod(**ours), [on("a1", **theirs)])
    assert allowed(*case, minor=minor) == nodes
    assert ("sidecar" in doubt(*case, minor=minor)) == unsure
