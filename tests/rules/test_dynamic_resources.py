import pytest

from extender.cluster.scenario import Scenario
from extender.gangs.verdict import Start
from extender.memory.objects import node
from extender.objects import kinds
from extender.snapshot.replay import Inventory
from extender.why.room import not_modelled
from tests.explain.rig import snapshot_of
from tests.kit.dra import objects as dra

CLASSES = [
    dra.device_class(extendedResourceName="nvidia.com/gpu"),
    dra.device_class(dra.CARDS),
    dra.device_class(dra.FABRIC),
]
CLUSTER = [
    *(node(name, gpus) for name, gpus in (("two", 0), ("four", 0), ("cards", 0), ("plugin", 3))),
    *CLASSES,
    dra.gpu_slice("two", 2),
    dra.gpu_slice("four", 4),
    dra.gpu_slice("plugin", 8),
    dra.resource_slice("cards", [dra.card(0), dra.card(1, "32Gi")], dra.CARDS),
    dra.resource_slice(None, [{"name": "link"}], dra.FABRIC),
]
LOW = dra.index_is("< 2")


def share(count, memory):
    return dra.request(count, dra.CARDS, capacity={"memory": memory})


def replay_of(*objects, unread=()):
    snapshot = snapshot_of(*CLUSTER, *objects)
    snapshot.survey.unread_extras |= {kind.resource: "forbidden" for kind in unread}
    replay = Inventory(snapshot)
    return replay, replay.cluster.pod_named("default", "p")


def allowed(*objects, **options):
    """Each node is tried alone, by a selector."""
    *others, pod = objects
    names = []
    for name in ("two", "four", "cards", "plugin"):
        only = pod | {"spec": pod["spec"] | {"nodeSelector": {"kubernetes.io/hostname": name}}}
        replay, parsed = replay_of(*others, only, **options)
        names += [name] * isinstance(replay.verdict(replay.lone_pods([parsed]), Scenario(replay.cluster)), Start)
    return " ".join(names)


REQUESTS = {
    "a count": ([dra.request(3)], "four plugin"),
    "two requests add up": ([dra.request(3), dra.request(2)], "plugin"),
    "a selector": ([dra.request(1, selector=dra.index_is("> 3"))], "plugin"),
    "requests that overlap": ([dra.request(2), dra.request(1, selector=LOW)], "four plugin"),
    "selectors that are written apart but take the same devices": (
        [dra.request(2, selector=LOW), dra.request(1, selector=dra.index_is("<= 1"))],
        "",
    ),
    "a capacity of a whole device": ([dra.request(1, capacity={"memory": "81Gi"})], ""),
    "shares of two devices": ([share(2, "30Gi")], "cards"),
    "one request does not take one device twice": ([share(3, "16Gi")], ""),
    "two requests may": ([share(1, "32Gi"), share(1, "32Gi"), share(1, "32Gi")], "cards"),
}


@pytest.mark.parametrize(("requests", "nodes"), REQUESTS.values(), ids=REQUESTS)
def test_the_nodes_that_can_serve_a_claim(requests, nodes):
    assert allowed(dra.template("t", *requests), dra.pod("p", "t")) == nodes


def test_an_allocated_claim_ties_its_pod_to_the_node():
    held = dra.claim("c", dra.request(2)) | {"status": {"allocation": dra.allocation("two", 0, 1)}}
    assert allowed(held, dra.pod("p", claims=["c"])) == "two"
    assert allowed(held, dra.template("t", dra.request()), dra.pod("p", "t")) == "four plugin"


def test_a_class_serves_an_extended_resource_only_where_the_node_lacks_it():
    assert [allowed(dra.pod("p", gpus=count)) for count in (2, 3, 4)] == ["two four plugin", "four plugin", "four"]


DOUBTS = {
    "": dra.template("t", dra.request(2, selector=LOW)),
    "constraints between its devices": dra.template("t", dra.request(2), same="root"),
    "a device request with alternatives": dra.template("t", dra.first_available(dra.request(8), dra.request(1))),
    "a request for all devices of a node": dra.template("t", dra.request(None)),
    "a device request with admin access": dra.template("t", dra.request(adminAccess=True)),
    "devices that are not tied to one node": dra.template("t", dra.request(1, dra.FABRIC)),
    "a device selector that Gangway cannot evaluate": dra.template("t", dra.request(selector="isIP('a')")),
}


@pytest.mark.parametrize(("doubt", "template"), DOUBTS.items(), ids=DOUBTS)
def test_what_is_not_modelled_is_said(doubt, template):
    assert "".join(not_modelled(*replay_of(template, dra.pod("p", "t")))) == doubt


@pytest.mark.parametrize("kind", [kinds.RESOURCE_SLICES, kinds.RESOURCE_CLAIMS], ids=lambda kind: kind.name)
def test_without_the_right_to_read_them_devices_are_left_to_the_scheduler(kind):
    template = dra.template("t", dra.request(100))
    assert not_modelled(*replay_of(template, dra.pod("p", "t"), unread=[kind])) == ["a resource claim"]
    assert not_modelled(*replay_of(dra.pod("p", gpus=5), unread=[kind])) == ["devices that DRA serves"]
    assert allowed(dra.pod("p", gpus=5), unread=[kind]) == "two four cards"
