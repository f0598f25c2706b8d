"""A gang that restarts keeps its nodes."""

import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.quotas import quota
from tests.kit.builders.troubles import crashed, restarted
from tests.kit.dra import objects as dra
from tests.kit.rigs.calendar import HOUR, INTERRUPTIBLE, limit
from tests.kit.rigs.devices import Rig
from tests.kit.rigs.hardware import Hardware, nodes
from tests.kit.storm.players.work import owned_by


def with_a_queue(config=None, marks=None):
    """The JobSet has three of four nodes, other work has the fourth, and more of that waits."""
    model = Hardware(config, **nodes(4))
    model.job_set("train", 3, marks=marks)
    for name in ("a", "b", "c"):
        model.submit(name, 8)
    assert model.running() == {"train": ["n1", "n2", "n3"], "a": ["n4"]}
    return model


@pytest.mark.parametrize(
    "fails", [lambda it: it.crash("train", "n2"), lambda it: it.report_on("train", "n2", restarted(1))]
)
def test_its_room_waits_for_its_new_pods(fails):
    model = with_a_queue()
    fails(model)
    model.delete_pods("train")
    model.advance(40)
    model.make_pods("train")
    assert model.running() == {"train": ["n1", "n2", "n3"], "a": ["n4"]}
    assert not model.holds


def test_only_the_bad_node_is_changed_although_other_nodes_are_free():
    model = Hardware(**nodes(3))
    model.submit("before", 8, members=3)
    model.add(*(node(f"n{number}", 8) for number in range(4, 8)))
    model.job_set("train", 3)
    model.end("before")
    for host in ("n5", "n4", "n6"):  # the others follow the first
        model.crash("train", host)
    model.delete_pods("train")
    model.make_pods("train")
    assert model.running() == {"train": ["n1", "n4", "n6"]}


def test_after_a_dead_node_it_is_first_in_line_for_another():
    model = with_a_queue()
    model.lose_node("n2")
    model.delete_pods("train")
    model.make_pods("train")
    model.advance(400)
    model.end("a")
    assert (model.running(), model.waiting()) == ({"train": ["n1", "n3", "n4"]}, ["b", "c"])


@pytest.mark.parametrize(("is_remade", "seconds"), [(False, 60), (True, 660)])
def test_the_wait_is_bounded(is_remade, seconds):
    model = with_a_queue({"claims": {"enabled": False}})
    model.lose_node("n2")
    model.delete_pods("train")
    if is_remade:
        model.make_pods("train")
    model.advance(seconds - 20)
    assert list(model.running()) == ["a"]
    model.advance(30)
    assert sorted(model.running()) == ["a", "b", "c"]


def test_a_gang_that_is_deleted_with_no_failure_keeps_nothing():
    model = with_a_queue()
    model.delete_pods("train")
    model.advance(5)
    assert sorted(model.running()) == ["a", "b", "c"]


@pytest.mark.parametrize("patch", [{"status": {"terminalState": "Failed"}}, {"spec": {"suspend": True}}, None])
def test_nothing_is_kept_once_its_controller_has_given_up(patch):
    model = with_a_queue()
    model.crash("train", "n2")
    model.delete_pods("train")
    model.patch("train", patch, kinds.JOB_SETS) if patch else model.remove("train", kind=kinds.JOB_SETS)
    model.advance(5)
    assert sorted(model.running()) == ["a", "b", "c"]


def test_it_says_that_it_restarts_and_until_when():
    model = with_a_queue()
    model.crash("train", "n2")
    model.delete_pods("train")
    model._job_sets["train"] = (0, 1, *model._job_sets["train"][2:])
    model.make_pods("train")
    reason = model.reason("train")
    assert "is restarting, and its room is kept" in reason["text"]
    assert "heldUntil" in reason["evidence"]


def test_a_higher_priority_takes_the_room():
    model = with_a_queue()
    model.crash("train", "n2")
    model.delete_pods("train")
    model.submit("urgent", 8, priority=100)
    assert (sorted(model.running()), model.counts["Evict"]) == (["a", "urgent"], 0)


def test_a_gang_cannot_come_back_larger_at_the_head_of_the_queue():
    model = with_a_queue()
    model.crash("train", "n2")
    model.delete_pods("train")
    model.job_set("train", 4)
    assert sorted(model.running()) == ["a", "b", "c"]


@pytest.mark.parametrize("marks", [limit("2h"), INTERRUPTIBLE])
def test_failing_does_not_put_off_an_end_that_others_wait_for(marks):
    model = Hardware(**nodes(3))
    model.job_set("train", 3, marks=marks)
    model.submit("next", 8, members=3)
    model.advance(HOUR)
    model.crash("train", "n2")
    model.delete_pods("train")
    model.make_pods("train")
    assert list(model.running()) == ["next"]


def test_nothing_is_kept_on_nodes_that_another_team_has_reserved():
    model = with_a_queue()
    model.reserve("theirs", 0, HOUR, "other", on=["n1", "n2"])
    model.crash("train", "n2")
    model.delete_pods("train")
    model.make_pods("train")
    model.submit("owner", 8, members=2, team="other")
    assert model.running()["owner"] == ["n1", "n2"]


def test_nothing_is_kept_for_new_pods_that_their_quota_refuses():
    model = Hardware(**nodes(2))
    model.job_set("train", 2)
    model.submit("queued", 8, team="other")
    model.add(quota("default", most={GPU: 0}))
    model.crash("train", "n2")
    model.delete_pods("train")
    model.make_pods("train")
    assert list(model.running()) == ["queued"]


def test_one_new_pod_does_not_make_the_wait_longer():
    model = Hardware(**nodes(2))
    model.submit("train", 8, members=2)
    model.submit("queued", 8, team="other")
    model.controllers.abandon(lambda raw: "train" in raw["metadata"]["name"])
    for host in ("n1", "n2"):
        model.crash("train", host)
    model.add(owned_by("Trainer", "train", pod("tiny", 0, group="train")))
    model.advance(70)
    assert list(model.running()) == ["queued"]


def test_room_is_kept_while_the_claims_of_the_old_pods_are_being_freed():
    model = Rig(n1=4, n2=4)
    model.controller_delay = 3

    def members(*names):
        model.add(*(owned_by("Trainer", "train", dra.pod(name, "gpus-4", group="train")) for name in names))
        model.advance(10)

    model.add(pod_group("train", 2))
    members("m1", "m2")
    model.start("queued", "gpus-4")
    model.patch("m1", {"status": crashed()})
    model.advance(20)
    members("m3")
    assert "m3" in model.bound() and "queued" not in model.bound()
