"""A gang starts whole or not at all, and says why it waits."""

import json
from itertools import permutations

import pytest

from extender.config import parse_config
from extender.engine.engine import Engine
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import mounting, pod_term, volume
from tests.kit.model import Model


def test_packs_lone_pods_then_starts_one_gang_and_queues_the_next():
    model = Model(cpu=0, n1=4, n2=4, n3=4)
    model.add(*(pod(f"p{n}", 1) for n in range(4)))
    assert list(model.per_node("p").values()) == [4]
    model.gang("a", [4, 4])
    model.gang("b", [2, 2])
    model.advance(5)
    assert (len(model.bound("a")), model.bound("b"), model.holds) == (2, {}, [])
    assert model.reason("b")["text"] == "gang default/b: 0 of 2 members fit: too little nvidia.com/gpu is free"
    model.remove("a1", "a2")
    model.advance(1)
    assert list(model.per_node("b").values()) == [2]


def test_interleaved_gangs_do_not_block_each_other():
    model = Model(n1=4, n2=4)
    model.add(pod_group("a", 3), pod_group("b", 3))
    for name in ("a1", "b1", "a2", "b2", "a3", "b3"):
        model.add(pod(name, 2, group=name[0]))
    model.advance(5)
    assert (len(model.bound("a")), model.bound("b"), model.holds) == (3, {}, [])
    model.phase("Succeeded", "a1", "a2", "a3")
    model.advance(1)
    assert len(model.bound("b")) == 3


def test_repeated_offers_never_let_half_a_gang_through():
    model = Model(n1=1, n2=1)
    model.run("other", 1, "n2")
    model.gang("a", [1, 1])
    for _ in range(50):
        for name in ("a1", "a2"):
            assert model.engine.filter(model.get(name), ["n1"]).passed == []
    assert model.bound("a") == {}
    model.remove("other")
    model.advance(1)
    assert model.per_node("a") == {"n1": 1, "n2": 1}


def test_a_gang_that_cannot_finish_keeps_no_room():
    model = Model(n1=3)
    model.gang("a", [1] * 4)
    model.add(pod("plain", 1))
    model.remove("plain")
    model.advance(1)
    assert "3 of 4 members fit" in model.reason("a")["text"]
    model.add(pod("plain", 1))
    assert (model.bound(), model.holds) == ({"plain": "n1"}, [])


@pytest.mark.parametrize("gap", [1, 3])
def test_members_that_trickle_in_start_with_the_last(gap):
    model = Model(n1=8)
    model.add(pod_group("a", 8))
    for number in range(8):
        assert model.bound() == {}
        model.advance(gap)
        model.add(pod(f"a{number}", 1, group="a"))
    model.advance(1)
    assert model.per_node() == {"n1": 8}


def test_a_burst_costs_one_binding_a_member_one_dry_run_and_a_few_writes_for_the_gang():
    model = Model(**{f"n{n}": 8 for n in range(8)})
    model.add(pod_group("a", 64))
    for number in range(64):
        model.add(pod(f"a{number}", 1, group="a"))
    model.advance(120)
    assert dict(model.counts) == {"Bind": 64 + 1, "Annotate": 1, "RecordEvent": 1, "WriteStatus": 1, "gang_started": 1}


def test_the_write_that_records_a_start_also_takes_the_old_reason_off():
    model = Model(n1=4)
    model.add(pod("blocker", 4))
    model.gang("a", [2, 2])
    model.advance(5)
    assert model.reason("a")
    before = model.counts["Annotate"]
    model.remove("blocker")
    model.advance(5)
    assert (len(model.bound("a")), model.counts["Annotate"] - before) == (2, 1)
    assert not model.reason("a")


def test_an_incomplete_gang_does_not_blame_devices_and_follows_its_new_size():
    model = Model(n1=4)
    model.gang("a", [1, 1], minimum=4)
    model.advance(5)
    assert model.failure("a1") == "TooFewMembers: gang default/a: 2 of 4 members exist"
    assert model.reason("a")["evidence"]["moreNodesWouldHelp"] is False
    assert model.holds == []
    model.patch("a", {"spec": {"minMember": 2}}, kinds.POD_GROUPS)
    model.advance(1)
    model.add(pod("a3", 1, group="a"))
    assert len(model.bound()) == 3


def test_members_wake_when_their_group_is_created():
    model = Model(n1=2)
    model.add(pod("a1", 1, group="a"), pod("a2", 1, group="a"))
    model.advance(30)
    assert model.failure("a1") == "PodGroupMissing: PodGroup default/a does not exist"
    model.add(pod_group("a", 2))
    model.advance(1)
    assert len(model.bound()) == 2


def test_a_waiting_gang_looks_unschedulable_and_starts_with_the_last_node():
    model = Model(n1=2)
    model.gang("a", [2, 2, 2])
    verdict = model.engine.filter(model.get("a1"), ["n1"])
    assert (verdict.error, list(verdict.unresolvable)) == ("", ["n1"])
    assert model.reason("a")["evidence"]["lacksRoomFor"] == [{"pods": 2, "each": "1 cpu, 1Gi memory, 2 nvidia.com/gpu"}]
    model.add(node("n2", 2))
    model.advance(60)
    assert (model.bound(), model.nominations()) == ({}, {})
    model.add(node("n3", 2))
    model.advance(1)
    assert len(model.bound()) == 3


def test_free_devices_are_not_summed_across_nodes():
    model = Model(n1=4, n2=4, n3=4, n4=4)
    for number in range(1, 5):
        model.run(f"busy{number}", 2, f"n{number}")
    model.gang("a", [4, 4])
    reason = model.reason("a")
    assert (reason["code"], reason["evidence"]["free"], reason["evidence"]["mostOnOneNode"]) == ("Fragmented", "8", "2")
    model.add(pod("small", 1))
    assert "small" in model.bound()


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ({"taints": [{"key": "team", "value": "x", "effect": "NoSchedule"}]}, "taint team=x:NoSchedule"),
        ({"unschedulable": True}, "cordoned"),
        ({"labels": {"pool": "other"}}, "node selector"),
        ({"cpu": "500m"}, "too little cpu"),
    ],
)
def test_the_plan_counts_only_nodes_that_members_can_use(second, named):
    model = Model()
    model.add(node("n1", 2, labels={"pool": "a"}), node("n2", 2, **{"labels": {"pool": "a"}, **second}))
    model.gang("a", [2, 2], nodeSelector={"pool": "a"})
    assert (model.bound(), model.holds) == ({}, [])
    assert named in model.reason("a")["text"]


def test_anti_affinity_among_members_needs_a_node_each():
    model = Model(n1=4)
    model.gang("b", [1, 1], labels={"app": "b"}, affinity={"podAntiAffinity": pod_term(app="b")})
    assert (model.bound(), model.holds) == ({}, [])
    assert "anti-affinity" in model.reason("b")["text"]
    model.add(node("n2", 4))
    model.advance(1)
    assert model.per_node() == {"n1": 1, "n2": 1}


@pytest.mark.parametrize(
    ("size", "gpus"), [(4, order) for order in sorted(set(permutations([1, 1, 3, 3])))] + [(8, [4, 3, 3, 2, 2, 2])]
)
def test_order_of_arrival_does_not_decide_whether_a_gang_fits(size, gpus):
    model = Model(n1=size, n2=size)
    model.add(pod_group("a", len(gpus)))
    for number, count in enumerate(gpus):
        model.add(pod(f"a{number}", count, group="a"))
    model.advance(3)
    assert len(model.bound()) == len(gpus)


def test_a_gated_member_that_comes_early_is_let_in_with_its_ungated_siblings():
    model = Model(n1=4)
    gated = pod("a0", 1, group="a", schedulingGates=[{"name": "gangway.dev/gang"}])
    model.add(pod_group("a", 3), gated, pod("a1", 1, group="a"))
    model.add(pod("a2", 1, group="a"))
    model.advance(1)
    assert len(model.bound()) == 3


def test_a_member_that_is_made_again_counts_once_though_the_watch_lags():
    model = Model({"gangs": {"arrivalSeconds": 0}}, n1=4)
    model.gang("a", [1], minimum=2)
    model.watch_stalled = True
    model.remove("a1")
    model.add(pod("a1", 1, group="a"))
    assert (model.holds, model.reason("a")["text"]) == ([], "gang default/a: 1 of 2 members exist")


@pytest.mark.parametrize(("gpus", "bound"), [(4, 3), (2, 0)])
def test_a_launcher_without_devices_counts_and_waits_with_its_workers(gpus, bound):
    model = Model(n1=gpus)
    model.gang("a", [2, 2], minimum=3)
    model.advance(5)
    assert (model.holds, model.reason("a")["text"]) == ([], "gang default/a: 2 of 3 members exist")
    model.add(pod("a-launcher", 0, group="a"))
    model.advance(2)
    assert len(model.bound()) == bound


def test_more_pods_than_the_minimum_start_as_far_as_they_fit():
    model = Model(n1=3)
    model.gang("a", [1] * 6, minimum=2)
    model.advance(2)
    assert (len(model.bound()), model.holds) == (3, [])
    model.add(node("n2", 4))
    model.advance(2)
    assert len(model.bound()) == 6


def test_a_spare_that_fits_nowhere_does_not_hold_the_others_back():
    model = Model(n1=4)
    model.gang("a", [8, 1, 1], minimum=2)
    assert sorted(model.bound()) == ["a2", "a3"]


def test_a_missing_claim_is_named_on_every_sibling():
    model = Model(n1=4, n2=4)
    model.gang("a", [1, 1], minimum=3)
    model.add(pod("a3", 1, group="a", volumes=mounting("data")))
    model.advance(3)
    assert model.failure("a1").endswith("member a3 is blocked: persistent volume claim data does not exist")
    model.add(*volume("data", ["n2"]))
    model.advance(2)
    assert (len(model.bound()), model.bound()["a3"]) == (3, "n2")


def test_a_member_of_another_scheduler_is_named_and_its_group_left_alone():
    model = Model(n1=4)
    model.add(pod("a2", 1, group="a", scheduler="default-scheduler"))
    model.gang("a", [1], minimum=2)
    model.advance(5)
    assert "member a2 names another scheduler, default-scheduler" in model.failure("a1")
    assert "status" not in model.group("a")


def test_a_gang_over_the_descriptor_limit_is_refused_with_that_reason():
    model = Model(n1=8)
    model.engine = Engine(parse_config({}), model.clock, max_open_binds=3)
    model.relist()
    model.engine.activate()
    model.gang("a", [1] * 4)
    assert (model.bound(), model.reason("a")["code"]) == ({}, "TooManyOpenBinds")


def test_the_reason_is_published_sparingly_and_removed_at_the_start():
    model = Model(n1=2, n2=1)
    model.run("busy", 2, "n1")
    model.gang("a", [1, 1])
    for minute in range(60):
        model.run("churn", 1, "n2") if minute % 2 else model.remove("churn")
        model.advance(60)
    assert json.loads(model.group("a")["metadata"]["annotations"]["gangway.dev/reason"])["code"] == "NoRoom"
    assert 1 <= len(model.events()) <= 16
    model.remove("busy")
    model.advance(5)
    assert list(model.group("a")["metadata"]["annotations"]) == ["gangway.dev/started"]
    assert model.reason("a") is None


def test_a_gang_starts_whole_and_compact_under_node_sampling():
    model = Model()
    model.add(*(node(f"n{n}", 8) for n in range(300)))
    model.gang("a", [1] * 20)
    model.gang("b", [8] * 200)
    model.advance(2)
    assert sorted(model.per_node("a").values()) == [4, 8, 8]
    assert len(model.bound("b")) == 200
    assert model.counts["Wake"] == 20


def test_members_that_were_refused_earlier_come_to_show_the_current_reason():
    model = Model(n1=2)
    model.gang("a", [1], minimum=3)
    model.advance(10)
    model.add(pod("a2", 1, group="a"), pod("a3", 1, group="a"))
    model.advance(10)
    assert {model.failure(name).partition(":")[0] for name in ("a1", "a2", "a3")} == {"NeverFits"}


@pytest.mark.parametrize("queued", [1, 10])
def test_reasons_follow_the_room_as_it_grows_and_shrinks(queued):
    model = Model(n1=4)
    model.run("busy", 3, "n1")
    for number in range(queued):
        model.gang(f"g{number}-", [1] * 4)
    model.add(node("n2", 2))
    model.advance(5)
    assert "3 of 4 members fit" in model.failure("g0-1")
    model.add(pod("lone", 2))
    model.advance(5)
    assert "1 of 4 members fit" in model.failure("g0-1")


def test_a_gang_that_only_waits_for_a_busy_scheduler_is_not_annotated_at_once(monkeypatch):
    model = Model(n1=4)
    monkeypatch.setattr(model, "_schedule_one", lambda: False)
    model.gang("a", [2, 2])
    model.advance(4)
    assert model.report("a")["state"] == "Reserved" and model.counts["Annotate"] == 0
    model.advance(2)
    assert "Starting" in model.group("a")["metadata"]["annotations"]["gangway.dev/reason"]
