"""A thousand nodes, of which the scheduler offers 420 at a time."""

from collections import Counter

import pytest

from extender.memory.objects import GROUP_LABEL, node, pod, pod_group
from tests.e2e.scenarios.stage import Stage
from tests.kit.harness import launch
from tests.needs import skip_without_programs

RACK, ZONE = "example.com/rack", "topology.kubernetes.io/zone"
# A hundred racks of ten nodes, but for one of twelve and one of eight. No rack's nodes are neighbours in a list.
RACK_OF = {f"n{number:03}": 7 if number in (8, 108) else number % 100 for number in range(1000)}
pytestmark = pytest.mark.one_version


def zone_of(rack):
    return rack % 4


def racks_of(placements):
    return Counter(RACK_OF[name] for name in placements.values())


@pytest.fixture(scope="module")
def thousand_nodes():
    """On a control plane of its own, which is quicker to throw away than to empty."""
    with skip_without_programs(), launch() as first:
        stage = Stage(first.plane)
        try:
            labels = {name: {RACK: f"r{rack}", ZONE: f"z{zone_of(rack)}"} for name, rack in RACK_OF.items()}
            stage.api.create_all([node("plain"), *(node(name, 8, labels=labels[name]) for name in RACK_OF)])
            stage.serve({"topology": {"levels": [RACK, ZONE]}}, proxied=False)
            yield stage
        finally:
            stage.close()


def test_required_and_preferred_topology(thousand_nodes):
    stage = thousand_nodes

    def submit(name, size, mode):
        return stage.submit(name, size, 8, group={"annotations": {f"gangway.dev/{mode}-topology": RACK}})

    submit("too-wide", 13, "required")
    assert "the largest is r7" in stage.wait_refused("too-wide0", "largest")
    stage.delete(*(f"too-wide{number}" for number in range(13)))

    assert racks_of(stage.wait_bound(*submit("tight", 8, "required"))) == {8: 8}
    assert racks_of(stage.wait_bound(*submit("wide", 12, "required"))) == {7: 12}

    racks = racks_of(stage.wait_bound(*submit("loose", 25, "preferred")))
    assert len(racks) == 3
    assert len(set(map(zone_of, racks))) == 1

    workers = stage.submit("mpi", 11, 8, pods=10, annotations={"kueue.x-k8s.io/podset-required-topology": RACK})
    stage.api.create(pod("launcher", group="mpi", nodeSelector={"kubernetes.io/hostname": "plain"}))
    assert list(racks_of(stage.wait_bound(*workers)).values()) == [10]
    assert stage.wait_bound("launcher") == {"launcher": "plain"}


@pytest.mark.timeout(600)
def test_a_gang_of_a_thousand_starts_whole(thousand_nodes):
    """Gangway is an ordinary service account here, as everywhere, so the API server may throttle it."""
    stage = thousand_nodes
    started = stage.gangway.metric("gangway_gangs_started_total")
    released = stage.gangway.metric("gangway_gangs_released_total")
    stage.api.create(pod_group("huge", 1000, scheduleTimeoutSeconds=400))

    stage.add_members("huge", range(999))
    assert not stage.spread_of("huge")
    stage.add_members("huge", [999])

    stage.wait_until(lambda: stage.gang("huge")["state"] == "Started", "the gang starts", 400)
    nodes = Counter(stage.placements(labels=f"{GROUP_LABEL}=huge").values())
    assert (nodes.total(), max(nodes.values())) == (1000, 8)
    assert stage.gangway.metric("gangway_gangs_started_total") == started + 1
    assert stage.gangway.metric("gangway_gangs_released_total") == released
    stage.wait_idle()
