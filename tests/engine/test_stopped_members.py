"""A kubelet gives a deleted pod the phase Failed, or with exit code 0 Succeeded, before it lets it go."""

import pytest

from extender.memory.objects import pod, pod_group
from tests.kit.builders.jobs import OUTLASTS_EVICTIONS, job
from tests.kit.model import Model
from tests.kit.storm.players.work import owned_by


def running_gang():
    model = Model(n1=2)
    model.gang("a", [1, 1])
    model.advance(1)
    model.phase("Running", "a1", "a2")
    return model


def status(model):
    model.advance(3)
    written = model.group("a")["status"]
    return written["phase"], written["running"], written["failed"]


def test_members_that_were_deleted_have_not_failed():
    model = running_gang()
    for name in ("a1", "a2"):
        model.api.terminate("default", name)
    model.phase("Failed", "a1", "a2")
    assert status(model) == ("Pending", 0, 0)
    model.restart_extender()
    assert status(model) == ("Pending", 0, 0)


def test_a_member_that_fails_by_itself_counts_beside_one_that_was_deleted():
    model = running_gang()
    model.phase("Failed", "a1")
    assert status(model) == ("Failed", 1, 1)
    model.api.terminate("default", "a2")
    model.phase("Failed", "a2")
    assert status(model)[1:] == (0, 1)


@pytest.mark.parametrize(
    ("spec", "goes_alone"),
    [(None, False), ({}, False), (OUTLASTS_EVICTIONS, True), ({"podReplacementPolicy": "Failed"}, True)],
)
def test_a_stopped_member_that_exits_with_0_lowers_the_minimum_only_if_its_job_makes_no_other(spec, goes_alone):
    def member(name):
        raw = pod(name, 1, group="a")
        return raw if spec is None else owned_by("Job", "train", raw)

    model, names = Model(n1=3), ["a1", "a2", "a3"]
    model.add(
        job("default", "train", model.clock.now, parallelism=3, **spec or {}), pod_group("a", 3), *map(member, names)
    )
    model.phase("Running", *names)
    for name in names:
        model.api.terminate("default", name)
    model.phase("Succeeded", "a1", "a2")
    model.patch("a1", {"metadata": {"labels": {"any": "change"}}})
    model.phase("Failed", "a3")
    model.remove(*names)

    model.add(member("b1"))
    model.advance(5)
    assert list(model.bound()) == ["b1"] * goes_alone
