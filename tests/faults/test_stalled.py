"""A member that has a node and does not run."""

import pytest

from extender.engine.reports.gangs import totals
from extender.memory.objects import GPU, node
from tests.kit.builders.troubles import REJECTED, REJECTION, waiting
from tests.kit.model.kubelet import timestamp_of
from tests.kit.rigs.calendar import HOUR
from tests.kit.rigs.hardware import Hardware, nodes

RESTART = {"gangs": {"onDegraded": "restart", "degradedSeconds": 10}}


def gang_with(status, config=None, minimum=None, free=0):
    model = Hardware(config, **nodes(2))
    model.kubelet.reports["n2"] = status
    model.submit("g", 8, members=2, minimum=minimum)
    model.add(*(node(f"free{number}", 8) for number in range(free)))
    return model


@pytest.mark.parametrize(
    ("status", "words", "said"),
    [
        (REJECTED, "was rejected by its kubelet on node n2 (UnexpectedAdmissionError)", REJECTION),
        (waiting("ImagePullBackOff", "no such image"), "cannot pull its image on node n2", "no such image"),
        (waiting("CreateContainerConfigError", "no secret"), "cannot start a container on node n2", "no secret"),
    ],
)
def test_its_gang_is_degraded_with_the_kubelets_words_the_node_and_the_idle_devices(status, words, said):
    model = gang_with(status)
    reason = model.reason("g")
    assert (reason["code"], reason["evidence"]["node"]) == ("Degraded", "n2")
    assert "1 of 2 members run" in reason["text"]
    assert words in reason["text"]
    assert reason["evidence"]["kubeletSays"].endswith(said)
    assert totals(model.engine).idle_devices == {GPU: 8 if status is REJECTED else 16}
    assert len(model.events("Degraded")) == 1


def test_a_slow_member_is_late_only_well_after_its_sibling_and_only_until_it_runs():
    model = gang_with(waiting("ContainerCreating"))
    model.advance(280)
    assert model.reason("g") is None
    model.advance(30)
    assert "has not started on node n2" in model.reason("g")["text"]
    model.report_on("g", "n2", {"phase": "Running", "containerStatuses": None})
    assert model.reason("g") is None


def test_members_that_are_all_slow_are_not_late():
    model = Hardware(**nodes(2))
    model.kubelet.reports = dict.fromkeys(["n1", "n2"], waiting("ContainerCreating"))
    model.submit("g", 8, members=2)
    model.advance(HOUR)
    model.report_on("g", "n1", {"phase": "Running", "startTime": None, "containerStatuses": [running_from(model)]})
    model.advance(60)
    assert model.reason("g") is None


def running_from(model):
    return {"name": "main", "state": {"running": {"startedAt": timestamp_of(model.clock.now)}}}


@pytest.mark.parametrize("reason", ["ContainerCreating", "ImagePullBackOff"])
def test_no_pull_gets_anybody_evicted(reason):
    model = gang_with(waiting(reason), RESTART, free=3)
    model.advance(2 * HOUR)
    assert (model.reason("g")["code"], model.counts["Evict"]) == ("Degraded", 0)


def test_beyond_the_minimum_only_its_own_devices_idle():
    model = gang_with(waiting("ImagePullBackOff"), minimum=1)
    assert (model.reason("g")["code"], totals(model.engine).idle_devices) == ("Degraded", {GPU: 8})


def test_when_it_is_deleted_its_replacement_goes_elsewhere():
    model = gang_with(waiting("ImagePullBackOff"), free=1)
    model.remove(next(name for name, host in model.bound().items() if host == "n2"))
    model.advance(10)
    assert (model.running(), model.reason("g")) == ({"g": ["free0", "n1"]}, None)
