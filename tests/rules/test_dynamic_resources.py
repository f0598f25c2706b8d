import pytest

from extender.cluster.scenario import Scenario
from extender.gangs.verdict import Start
from extender.memory.objects import node
from extender.objects import kinds
from extender.snapshot.replay import Inventory
from extender.why.room import not_modelled
from tests.explain.rig import snapshot_of
from tests.kit.differential.gangway_side import gangway_feasible
from tests.kit.differential.in_memory import as_stored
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
    "all of a node's": ([dra.request(None)], "two four plugin"),
    "all, and one more": ([dra.request(None), dra.request(1)], ""),
    "alternatives": ([dra.first_available(dra.request(8), share(1, "40Gi"))], "cards plugin"),
    "an alternative is given up for a later request": (
        [dra.first_available(dra.request(2), dra.request(1)), dra.request(1)],
        "two four plugin",
    ),
    "admin access needs such a device": ([dra.request(3, adminAccess=True)], "four plugin"),
}


@pytest.mark.parametrize(("requests", "nodes"), REQUESTS.values(), ids=REQUESTS)
def test_the_nodes_that_can_serve_a_claim(requests, nodes):
    assert allowed(dra.template("t", *requests), dra.pod("p", "t")) == nodes


def test_an_allocated_claim_ties_its_pod_to_the_node():
    held = dra.claim("c", dra.request(2)) | {"status": {"allocation": dra.allocation("two", 0, 1)}}
    assert allowed(held, dra.pod("p", claims=["c"])) == "two"
    assert allowed(held, dra.template("t", dra.request()), dra.pod("p", "t")) == "four plugin"
    assert allowed(held, dra.template("t", dra.request(adminAccess=True)), dra.pod("p", "t")) == "two four plugin"


def test_a_class_serves_an_extended_resource_only_where_the_node_lacks_it():
    assert [allowed(dra.pod("p", gpus=count)) for count in (2, 3, 4)] == ["two four plugin", "four plugin", "four"]


DOUBTS = {
    "": dra.template("t", dra.request(2, selector=LOW)),
    "a constraint on a request for all devices": dra.template("t", dra.request(None), same="root"),
    "a device selector that could take too much time or memory": dra.template(
        "t", dra.request(selector="[1].all(a, [1].all(b, [1].all(c, [1].all(d, true))))")
    ),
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


def test_a_search_that_gives_up_leaves_a_doubt():
    """Thirteen devices with different roots, where there are twelve roots."""
    apart = dra.template("t", *[dra.request()] * 13, constraints=[{"distinctAttribute": f"{dra.GPUS}/root"}])
    objects = [node("large"), dra.gpu_slice("large", 24), apart, dra.pod("p", "t")]
    assert not_modelled(*replay_of(*objects)) == ["a resource claim with more ways to be served than Gangway tries"]


@pytest.mark.parametrize(("minor", "nodes"), [(36, set()), (37, {"n"})])
def test_up_to_1_36_a_card_is_lost_to_a_pod_once_a_constraint_has_turned_its_partitions_down(minor, nodes):
    """The first card has one quarter left, and the second is free."""
    results = [{"request": "r0", "driver": dra.PARTS, "pool": "n", "device": f"card-0-1q-{it}"} for it in range(3)]
    held = dra.claim("held", dra.partition(1, 3)) | {"status": {"allocation": {"devices": {"results": results}}}}
    pair = dra.claim("pair", dra.partition(1, 2), constraints=[{"matchAttribute": f"{dra.PARTS}/parent"}])
    objects = as_stored([node("n"), dra.device_class(dra.PARTS), *dra.partition_slices("n", 2), held, pair])
    assert gangway_feasible(as_stored([dra.pod("p", claims=["pair"])]), objects, minor) == [nodes]


def test_partitions_in_a_snapshot_without_their_counters_leave_a_doubt():
    cut, _ = dra.partition_slices("two", 1)
    cut["spec"]["pool"]["resourceSliceCount"] = 1
    for device in cut["spec"]["devices"]:
        del device["consumesCounters"][0]["counters"]
    objects = [cut, dra.device_class(dra.PARTS), dra.template("t", dra.partition(1)), dra.pod("p", "t")]
    assert not_modelled(*replay_of(*objects)) == ["partitions whose counters Gangway cannot follow"]
