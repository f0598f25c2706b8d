"""Members land close together."""

from collections import Counter

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import pod_term, spread
from tests.kit.model import Model

ZONE = "topology.kubernetes.io/zone"
REQUIRED = {"gangway.dev/required-topology": "rack"}
PREFERRED = {"gangway.dev/preferred-topology": "rack"}


def racks(**sizes):
    """Racks of 4-GPU nodes. A rack's first letter is its zone."""
    model = Model({"topology": {"levels": ["rack", ZONE]}})
    model.add(
        *(
            node(f"{rack}-{n}", 4, labels={"rack": rack, ZONE: rack[0]})
            for rack, size in sizes.items()
            for n in range(size)
        )
    )
    return model


def per_rack(model, prefix="a"):
    model.advance(2)
    return dict(Counter(name.partition("-")[0] for name in model.bound(prefix).values()))


@pytest.mark.parametrize(
    "marks",
    [
        {"group": {"annotations": REQUIRED}},
        {"group": {"annotations": PREFERRED}},
        {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}},
        {"annotations": {"kueue.x-k8s.io/podset-preferred-topology": "rack"}},
        {"labels": {"app": "a"}, "affinity": {"podAffinity": pod_term("rack", app="a")}},
    ],
)
def test_the_tightest_domain_that_fits_is_taken(marks):
    model = racks(x1=2, x2=5, y1=3)
    model.gang("a", [4] * 3, **marks)
    assert per_rack(model) == {"y1": 3}


def test_room_on_a_node_without_the_label_is_blamed_on_the_label():
    model = racks(x1=1)
    model.add(node("spare", 4))
    model.run("busy", 4, "x1-0")
    model.gang("a", [4], group={"annotations": REQUIRED})
    assert model.reason("a")["text"].endswith("where there is room, the node lacks the label rack")

    model.patch("spare", {"metadata": {"labels": {"rack": "x2"}}}, kinds.NODES)
    assert per_rack(model) == {"spare": 1}


def test_a_gang_that_fits_no_domain_waits_and_names_the_largest():
    model = racks(x1=2, x2=4)
    model.run("busy", 1, "x2-0")
    model.gang("a", [4] * 4, group={"annotations": REQUIRED})
    reason = model.reason("a")
    assert (per_rack(model), reason["code"], reason["evidence"]["largestDomainFits"]) == ({}, "NoDomainFits", 3)
    assert reason["text"].endswith("the largest is x2")


def test_a_preference_takes_few_racks_in_one_zone():
    model = racks(x1=3, y1=1, y2=3, y3=1, y4=2, z1=3)
    model.gang("a", [4] * 5, group={"annotations": PREFERRED})
    assert per_rack(model) == {"y2": 3, "y4": 2}


def test_a_preference_never_keeps_a_gang_waiting():
    model = racks(x1=1, y1=1)
    model.add(node("bare-0", 4))
    model.gang("a", [4] * 3, group={"annotations": PREFERRED})
    assert per_rack(model) == {"x1": 1, "y1": 1, "bare": 1}


def test_an_annotation_on_pods_binds_only_those_and_the_launcher_keeps_off_devices():
    model = racks(x1=1, x2=2)
    model.add(node("cpu-0"), pod("a-launcher", group="a"))
    model.gang("a", [4, 4], minimum=3, annotations=REQUIRED)
    assert per_rack(model) == {"x2": 2, "cpu": 1}


def test_what_kueue_has_assigned_is_left_alone():
    model = racks(x1=1, x2=1)
    asked = {"kueue.x-k8s.io/podset-required-topology": "rack"}
    model.add(pod("a2", 4, group="a", annotations=asked, nodeSelector={"kubernetes.io/hostname": "x2-0"}))
    model.gang("a", [4], minimum=2, annotations=asked, nodeSelector={"kubernetes.io/hostname": "x1-0"})
    assert per_rack(model) == {"x1": 1, "x2": 1}


def test_later_members_stay_in_the_required_domain():
    model = racks(x1=3, x2=8)
    model.gang("a", [4, 4], group={"annotations": REQUIRED})
    model.add(pod("a3", 4, group="a"), pod("a4", 4, group="a"))
    assert per_rack(model) == {"x1": 3}


def test_mixed_members_share_as_few_nodes_as_possible():
    model = Model(n1=6, n2=2, n3=8)
    model.gang("a", [3, 3, 1, 1])
    assert model.per_node() == {"n3": 4}


def test_a_preferred_node_affinity_counts_in_the_plan():
    model = racks(x1=2, x2=2)
    term = {"weight": 1, "preference": {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["x2"]}]}}
    model.gang("a", [4, 4], affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert per_rack(model) == {"x2": 2}


@pytest.mark.parametrize("wish", ["required", "preferred"])
@pytest.mark.parametrize("gates", [[], [{"name": "gangway.dev/gang"}]])
def test_members_that_spread_within_a_rack_are_nominated_one_at_a_time(wish, gates):
    model = Model()
    model.add(*(node(f"n{number}", 8, labels={"rack": f"r{number // 20}"}) for number in range(1000)))
    offers, seen = model._offers, []

    def noting_nominees(each):
        seen.append(sum(not model.view.ledger.node_of(uid) for uid in model._nominees))
        return offers(each)

    model._offers, model._next_row = noting_nominees, 500
    spec = {"labels": {"app": "a"}, "topologySpreadConstraints": spread(app="a"), "schedulingGates": gates}
    model.gang("a", [1] * 8, group={"annotations": {f"gangway.dev/{wish}-topology": "rack"}}, **spec)
    assert len(model.per_node()) == 8
    assert len({int(name[1:]) // 20 for name in model.per_node()}) == 1
    assert max(seen) == 1


def test_topology_holds_on_a_thousand_nodes_with_sampling():
    model = racks(**{f"x{number}": 10 for number in range(100)})
    model.gang("a", [2] * 20, group={"annotations": REQUIRED})
    model.gang("b", [4] * 25, group={"annotations": PREFERRED})
    assert (list(per_rack(model).values()), sorted(per_rack(model, "b").values())) == ([20], [5, 10, 10])


def test_a_gang_that_no_domain_could_ever_hold_is_not_told_to_wait():
    model = racks(x1=1, x2=1)
    model.gang("a", [4, 4], group={"annotations": REQUIRED})
    assert (
        model.reason("a")["remedy"]
        == "Waiting will not help on today's nodes: add nodes to one rack, or make the topology preferred."
    )


def test_each_part_has_a_rack_of_its_own_and_a_replacement_joins_its_part():
    model, marks = racks(x1=2, x2=3, y1=1), REQUIRED | {"gangway.dev/topology-per": "replica"}
    model.add(pod_group("a", 4, annotations=marks))
    model.add(*(pod(f"a{part}{n}", 4, group="a", labels={"replica": part}) for n in "12" for part in "pq"))
    homes = [per_rack(model, "ap"), per_rack(model, "aq")]
    assert sorted(homes, key=str) == [{"x1": 2}, {"x2": 2}]
    model.remove("ap1", "aq1")
    model.add(*(pod(f"a{part}3", 4, group="a", labels={"replica": part}) for part in "qp"))
    assert [per_rack(model, "ap"), per_rack(model, "aq")] == homes


def test_parts_that_outnumber_the_racks_wait():
    model, marks = racks(x1=3, x2=1, y1=1), REQUIRED | {"gangway.dev/topology-per": "role"}
    model.add(pod_group("a", 4, annotations=marks))
    model.add(*(pod(f"a{role}{n}", 4, group="a", labels={"gangway.dev/role": role}) for n in "12" for role in "pq"))
    assert per_rack(model) == {}
    assert "each of its 2 parts needs room within one rack" in model.reason("a")["text"]


@pytest.mark.parametrize(("size", "zones", "most_racks"), [(3, {"y"}, 1), (4, {"x"}, 2)])
def test_with_nothing_asked_members_share_the_narrowest_level_that_holds_them(size, zones, most_racks):
    model = racks(x1=2, y1=3, x2=2, z1=1)
    model.gang("a", [4] * size)
    assert ({rack[0] for rack in per_rack(model)}, len(per_rack(model))) == (zones, most_racks)


def of_models(*nodes):
    """Each is a rack, a model and a number, as in xA1."""
    model = Model({"topology": {"levels": ["rack"]}})
    model.add(*(node(name, 4, labels={"rack": name[0], "nvidia.com/gpu.product": name[1]}) for name in nodes))
    return model


@pytest.mark.parametrize(
    ("nodes", "chosen"),
    [
        ("xa1 xb1 ya1", "xa1 ya1"),
        ("xa1 xb1 ya1 zb1 zb2", "zb1 zb2"),
        ("xa1 yb1", "xa1 yb1"),
    ],
    ids=["one model before one rack", "both if it can", "neither rather than wait"],
)
def test_like_members_prefer_one_model(nodes, chosen):
    model = of_models(*nodes.split())
    model.gang("a", [4, 4])
    model.advance(2)
    assert sorted(model.bound().values()) == chosen.split()
