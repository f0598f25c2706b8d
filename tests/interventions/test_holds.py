"""Held work does not start, keeps its age, and costs nobody anything."""

import pytest

from extender.memory.objects import pod
from extender.objects.pods import format_time
from tests.interventions.rig import as_either, queued
from tests.kit.rigs.calendar import HOUR, MINUTE, Running
from tests.kit.rigs.hardware import Hardware, nodes
from tests.kit.storm.players.work import owned_by


@as_either
@pytest.mark.parametrize("restarts", [False, True])
def test_it_is_passed_over_and_then_has_its_old_place(members, restarts):
    model = queued(members, "a", "b", "c", "d")
    model.order("Hold", "Trainer/a", reason="it fills the disk")
    model.advance(HOUR)
    if restarts:
        model.restart_extender()
    model.end("first")
    assert list(model.running()) == ["b"]
    model.resume("Trainer/a")
    model.end("b")
    assert list(model.running()) in (["a"], ["c"])  # if nodes have begun to drain for c, that stands
    model.end("c")
    assert list(model.running()) == ["a"]


@as_either
def test_it_is_told_the_reason_and_starts_when_resumed(members):
    model = Running(n1=4)
    model.order("Hold", reason="over\nbudget")
    model.submit("a", 1, members=members)
    model.submit("other", 1, members=members, team="other")
    assert list(model.running()) == ["other"]
    assert "Held" in model.told("a") and "with all of team default: over budget" in model.told("a")
    model.resume()
    assert sorted(model.running()) == ["a", "other"]


def test_it_ends_by_itself():
    model = Running(n1=4)
    model.order("Hold", until=format_time(model.clock.now + HOUR))
    model.submit("a", 1)
    model.advance(HOUR - MINUTE)
    assert not model.running()
    model.advance(2 * MINUTE)
    assert list(model.running()) == ["a"]


def test_one_of_like_pods_is_held_alone():
    model = queued(0)
    model.add(*(owned_by("Trainer", "sweep", pod(name, 4)) for name in ("p1", "p2")))
    model.advance(5)
    model.order("Hold", "Pod/p1")
    model.end("first")
    assert list(model.bound()) == ["p2"]


@as_either
def test_no_node_drains_for_it(members):
    model = Running(n1=4)
    model.submit("small", 2)
    model.submit("large", 4 // (members or 1), members=members)
    model.advance(HOUR)
    model.submit("later", 2, team="other")
    assert "later" not in model.running()
    model.order("Hold", "Trainer/large")
    assert "later" in model.running() and not model.holds


@as_either
@pytest.mark.parametrize("mode", ["on", "off"])
def test_nobody_is_evicted_for_it(members, mode):
    model = Running({"preemption": {"mode": mode}}, n1=4)
    model.submit("first", 4)
    model.order("Hold", "Trainer/urgent")
    model.submit("urgent", 4 // (members or 1), members=members, priority=100)
    model.advance(HOUR)
    assert list(model.running()) == ["first"] and not model.events("Preempted")


def test_a_gang_that_runs_goes_on_and_gets_a_lost_member_back():
    model = Hardware(**nodes(3))
    model.submit("train", 8, members=2)
    model.order("Hold")
    model.lose_node(model.running()["train"][0])
    model.advance(MINUTE)
    assert len(model.running()["train"]) == 2


def test_a_gang_that_runs_does_not_grow():
    model = Running(n1=4, n2=4)
    model.submit("first", 4)
    model.submit("elastic", 4, members=2, minimum=1)
    model.order("Hold", "PodGroup/elastic")
    model.end("first")
    model.advance(MINUTE)
    assert len(model.running()["elastic"]) == 1


def test_pods_that_are_made_again_are_held_and_no_room_is_kept_for_them():
    model = Hardware(**nodes(2))
    model.job_set("train", 2)
    model.submit("queued", 8, team="other")
    model.order("Hold", "JobSet/train")
    model.crash("train", "n1")
    model.delete_pods("train")
    model.make_pods("train")
    assert list(model.running()) == ["queued"] and model.reason("train")["code"] == "Held"


@as_either
def test_a_pod_that_drops_its_owner_stays_held(members):
    model = Running(n1=4)
    model.order("Hold", "Trainer/a")
    model.submit("a", 1, members=members)
    names = [raw["metadata"]["name"] for raw in model.pods("a")]
    for name in names:
        model.patch(name, {"metadata": {"ownerReferences": None, "labels": None}})
    model.advance(HOUR)
    assert not model.bound()
    model.resume("Trainer/a")
    assert sorted(model.bound()) == names
