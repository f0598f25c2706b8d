"""Kubernetes' own groups. tests/e2e has them behind the scheduler's group cycle."""

import pytest

from extender.engine.effects import Answer
from extender.engine.reports.gangs import gang_report
from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.kit.builders.constraints import pod_term
from tests.kit.builders.native import in_group, in_workload, native_group, native_workload
from tests.kit.model import Model

MARKED = {"status": {"conditions": [{"type": "PodGroupScheduled"}]}}  # by a scheduler that has the gates


def add_group(model, *arguments, **options):
    model.add(native_group(*arguments, **options), kind=kinds.NATIVE_POD_GROUPS)


def add_pods(model, name, count, gpus=1, **spec):
    model.add(*(pod(f"{name}{number}", gpus, **in_group(name) | spec) for number in range(count)))
    model.advance(1)


def racked(**free):
    model = Model()
    model.add(*(node(name, gpus, labels={"rack": name[0], "zone": "z"}) for name, gpus in free.items()))
    return model


@pytest.mark.parametrize(("minimum", "bound"), [(4, 0), (0, 3)], ids=["gang", "basic"])
def test_pods_wait_for_their_group_and_then_go_as_its_policy_says(minimum, bound):
    model = Model(n1=3)
    add_pods(model, "a", 4)
    assert (model.bound(), model.reason("a")["code"]) == ({}, "PodGroupMissing")
    add_group(model, "a", minimum)
    model.advance(5)
    assert len(model.bound()) == bound
    assert (gang_report(model.engine, "default", "a") is None) == (not minimum)
    assert model.counts["WriteStatus"] == 0


def test_a_minimum_that_is_lowered_lets_the_gang_start():
    model = Model(n1=3)
    add_group(model, "a", 4)
    add_pods(model, "a", 4)
    model.patch("a", {"spec": {"schedulingPolicy": {"gang": {"minCount": 3}}}}, kinds.NATIVE_POD_GROUPS)
    model.advance(5)
    assert len(model.bound()) == 3


def test_a_group_that_is_being_deleted_holds_for_the_pods_that_keep_it():
    model = Model(n1=1)
    add_group(model, "a", 2)
    add_pods(model, "a", 2)
    model.patch("a", {"metadata": {"deletionTimestamp": "2023-11-14T22:13:20Z"}}, kinds.NATIVE_POD_GROUPS)
    model.add(node("n2", 1))
    model.advance(5)
    assert len(model.bound()) == 2


def test_on_1_35_each_replica_of_a_workloads_group_is_a_gang():
    model = Model(n1=4)
    model.add(*(pod(f"{key}{n}", 1, **in_workload("w", "workers", key)) for key in "ab" for n in range(3)))
    assert "no Workload default/w with the pod group workers" in model.reason("w-workers-a")["text"]
    model.add(native_workload("w", workers=3, driver=0), pod("driver", 1, **in_workload("w", "driver")))
    model.advance(5)
    assert sorted(model.bound()) == ["a0", "a1", "a2", "driver"]


@pytest.mark.parametrize("version", ["v1alpha2", "v1beta1"])
@pytest.mark.parametrize(("minimum", "whole", "left"), [(0, False, 3), (2, False, 3), (4, False, 0), (2, True, 0)])
def test_a_group_loses_what_it_can_spare_or_else_all(version, minimum, whole, left):
    model = Model(n1=4)
    add_group(model, "a", minimum, whole=whole, version=version)
    add_pods(model, "a", 4)
    model.add(pod("urgent", 1, priority=9))
    model.advance(5)
    assert (len(model.bound("a")), len(model.bound("urgent"))) == (left, 1)


@pytest.mark.parametrize("minimum", [0, 1], ids=["basic", "gang"])
@pytest.mark.parametrize("group_comes_first", [True, False])
def test_a_group_that_never_preempts_evicts_nobody(minimum, group_comes_first):
    model = Model(n1=1)
    model.run("low", 1, "n1")
    steps = [
        lambda: add_group(model, "a", minimum, preemptionPolicy="Never"),
        lambda: add_pods(model, "a", 1, priority=9),
    ]
    for step in steps if group_comes_first else reversed(steps):
        step()
    model.advance(30)
    assert list(model.bound()) == ["low"]


def test_a_gang_of_another_dialect_stays_one_and_takes_on_what_its_groups_demand():
    model = racked(a1=1, a2=1, b1=1, c1=1)
    for name in ("x", "y"):
        add_group(model, name, 2, topology="rack")
    marks = {"gangway.dev/group": "both", "gangway.dev/min-member": "2"}
    for name in ("x", "y"):
        add_pods(model, name, 2, annotations=marks)
    model.remove("x0", "x1", "y0", "y1")
    model.add(*(pod(f"{name}{n}", 1, **in_group(name), annotations=marks) for name in "xy" for n in (2, 3)))
    model.advance(5)
    assert (model.bound(), model.report("both")["minimum"]) == ({}, 4)
    assert [gang.key.name for gang in model.engine.parts.gangs] == ["both"]

    model.add(node("b2", 1, labels={"rack": "b"}))
    model.advance(5)
    assert sorted(len({place[0] for place in model.bound(name).values()}) for name in "xy") == [1, 1]
    assert len(model.bound()) == 4


def test_a_groups_topology_and_an_annotations_both_hold():
    model = racked(a1=2)
    add_group(model, "a", 2, topology="rack", annotations={"gangway.dev/required-topology": "hall"})
    add_pods(model, "a", 2)
    assert not model.bound() and "has the label hall" in model.reason("a")["text"]


def composite(model, least, **spec):
    raw = native_group("all", 0, version="v1alpha3", **spec) | {"kind": "CompositePodGroup"}
    raw["spec"] |= {"schedulingPolicy": {"gang": {"minGroupCount": least}}} if least else {}
    model.add(raw, kind=kinds.COMPOSITE_POD_GROUPS)
    model.advance(5)


def children(model, names):
    for name in names:
        add_group(model, name, 2, topology="rack", parentCompositePodGroupName="all")
        add_pods(model, name, 2)
    model.advance(5)


def test_a_composite_starts_with_so_many_whole_children_or_not_at_all():
    model = racked(a1=2, b1=3, c1=1)
    children(model, "xyzw")
    assert "CompositePodGroup default/all does not exist" in model.reason("all")["text"]

    composite(model, 3)
    assert (model.bound(), model.reason("all")["code"]) == ({}, "NeverFits")

    model.add(node("c2", 1, labels={"rack": "c"}))
    model.advance(5)
    racks = [{place[0] for place in model.bound(name).values()} for name in "wxy"]
    assert (sorted(racks, key=min), len(model.bound())) == ([{"a"}, {"b"}, {"c"}], 6)


def test_a_composite_says_how_many_children_it_lacks():
    model = racked(a1=8)
    composite(model, 3)
    children(model, "xy")
    assert not model.bound() and "2 of the 3 whole PodGroups that it needs exist" in model.reason("all")["text"]


def test_the_children_of_a_basic_composite_are_gangs_of_their_own():
    model = racked(a1=2)
    children(model, "xy")
    composite(model, 0)
    assert len(model.bound()) == 2 and model.reason("y")["code"] == "NoRoom"


def test_a_composite_within_another_keeps_its_pods_waiting():
    model = racked(a1=2)
    composite(model, 1, parentCompositePodGroupName="more")
    children(model, "x")
    assert not model.bound() and "has a parent itself" in model.reason("all")["text"]


def test_a_groups_priority_earns_its_pods_nothing_and_its_owner_is_told():
    model = Model(n1=1)
    model.run("low", 1, "n1")
    add_group(model, "a", 1, priority=9)
    add_pods(model, "a", 1)
    model.advance(30)
    assert list(model.bound()) == ["low"] and "priority" in model.events("FieldsIgnored")[0].text


@pytest.mark.parametrize("has_the_gates", [False, True])
def test_no_room_is_held_for_a_replacement_that_the_scheduler_will_not_try(has_the_gates):
    model = Model(n1=3)
    add_group(model, "a", 3)
    add_pods(model, "a", 3)
    if has_the_gates:
        model.patch("a", MARKED, kinds.NATIVE_POD_GROUPS)
    model._schedule = lambda pod: None
    model.phase("Succeeded", "a0")
    model.remove("a1")
    model.add(pod("again", 1, **in_group("a")))
    model.advance(10)
    assert bool(model.holds) != has_the_gates
    assert ("minCount" in model.reason("a")["text"]) == has_the_gates


class TestTheSchedulersTrial:
    """It offers nodes with all pods of lower priority thought away. After a yes it could evict any of them."""

    @pytest.fixture(params=[0, 1], ids=["basic", "gang"])
    def model(self, request):
        model = Model({"preemption": {"mode": "off"}}, n1=1, n2=1)
        model._schedule = lambda pod: None
        model.run("low", 1, "n1")
        add_group(model, "a", request.param)
        return model

    def test_an_offer_with_an_occupied_node_gets_a_no_and_the_pod_a_cycle_of_its_own(self, model):
        add_pods(model, "a", 1, priority=9)
        copy = model.get("a0")
        assert [model.engine.filter(copy, ["n1", "n2"]).passed for _ in range(3)] == [[], [], []]
        model.advance(1)
        assert model.engine.filter(model.get("a0"), ["n2"]).passed == ["n2"]

    def test_a_no_stands_for_the_rest_of_the_cycle_though_room_opens(self, model):
        model.run("other", 1, "n2")
        add_pods(model, "a", 1, priority=9)
        copy = model.get("a0")
        assert not model.engine.filter(copy, ["n1", "n2"]).passed
        model.remove("other")
        assert not model.engine.filter(copy, ["n2"]).passed
        model.advance(1)
        assert model.engine.filter(model.get("a0"), ["n2"]).passed == ["n2"]

    @pytest.mark.parametrize("has_the_gates", [True, False])
    def test_such_offers_go_on_getting_a_no_unless_the_scheduler_has_no_gates(self, model, has_the_gates):
        add_pods(model, "a", 1, priority=9)
        if has_the_gates:
            model.patch("a", MARKED, kinds.NATIVE_POD_GROUPS)
        answers = []
        for _ in range(4):
            answers.append(model.engine.filter(model.get("a0"), ["n1", "n2"]).passed)
            model.advance(1.5)
        assert answers == ([[]] * 4 if has_the_gates else [[], [], ["n2"], ["n2"]])

    def test_a_nomination_does_not_hide_a_trial(self, model):
        add_pods(model, "a", 1, priority=9)
        model.watch_stalled = True
        copy = model.api.update(kinds.PODS, "default", "a0", {"status": {"nominatedNodeName": "n2"}})
        offers = (["n2"], ["n1", "n2"], ["n2"], ["n2"])
        assert [model.engine.filter(copy, names).passed for names in offers] == [[], [], [], ["n2"]]

    def test_a_node_that_a_neighbour_repels_it_from_gets_a_no(self, model):
        model.run("repels", 0, "n2", affinity={"podAntiAffinity": pod_term(app="a")})
        add_pods(model, "a", 1, labels={"app": "a"})
        for _ in range(3):
            assert not model.engine.filter(model.get("a0"), ["n2"]).passed
            model.advance(1)

    def test_a_yes_stands_for_the_rest_of_the_cycle_though_the_pod_is_deleted(self, model):
        add_pods(model, "a", 1, priority=9)
        copy = model.get("a0")
        assert model.engine.filter(copy, ["n2"]).passed
        assert not model.engine.filter(copy, ["n1"]).passed
        model.remove("a0")
        assert model.engine.filter(copy, ["n2"]).passed and not model.holds
        model.advance(3)
        assert not model.engine.filter(copy, ["n2"]).passed

    def test_asking_again_reserves_nothing_twice(self, model):
        add_pods(model, "a", 1, priority=9)
        assert [model.engine.filter(model.get("a0"), ["n2"]).passed for _ in range(3)] == [["n2"]] * 3
        assert [len(hold.slots) for hold in model.holds] == [1]


def test_an_offer_of_another_domain_does_not_move_the_gang():
    model = racked(a1=2, b1=2)
    model._schedule = lambda pod: None
    add_group(model, "a", 2, topology="rack")
    add_pods(model, "a", 2)
    answers = {place: model.engine.filter(model.get("a0"), [place]).passed for place in ("a1", "b1", "a1")}
    assert sorted(map(len, answers.values())) == [0, 1]
    assert [len(hold.slots) for hold in model.holds] == [2]


def test_a_whole_group_as_the_schedulers_victims_is_not_sent_back_under_one_node():
    model = Model({"preemption": {"mode": "off"}}, n1=1, n2=1)
    add_group(model, "a", 2, whole=True)
    add_pods(model, "a", 2)
    victims = [model.get(name)["metadata"]["uid"] for name in ("a0", "a1")]
    assert model.engine.preempt(pod("urgent", 1, priority=9), {"n1": victims}) == {}


def test_a_member_whose_node_is_not_in_the_sample_passes_filter_and_is_sent_back_by_bind():
    model = Model()
    model.add(*(node(f"n{number}", 2) for number in range(300)))
    model._schedule = lambda pod: None
    add_group(model, "a", 2)
    add_pods(model, "a", 2)
    (home,) = {slot.node for hold in model.holds for slot in hold.slots}
    sample = [name for number in range(101) if (name := f"n{number}") != home][:100]

    model.patch("a0", {"status": {"nominatedNodeName": None}})  # as a failed cycle does
    (detour,) = model.engine.filter(model.get("a0"), sample).passed
    model.engine.bind(-1, "default", "a0", model.get("a0")["metadata"]["uid"], detour)
    (answer,) = (effect for effect in model.engine.take_effects() if isinstance(effect, Answer))
    model.advance(1)
    assert answer.error.startswith("SlotNotOffered")
    assert (model.nominations()["a0"], {slot.node for slot in model.holds[0].slots}) == (home, {home})
