"""What a gang's annotations come to."""

import pytest

from extender.memory.objects import pod, pod_group
from tests.kit.model import Model

ON_DEGRADED = "gangway.dev/on-degraded"


def spec_of(model, name="a"):
    gangs = model.engine.parts.gangs
    return gangs.spec_of(gangs.named("default", name))


@pytest.mark.parametrize(
    ("of_group", "of_members", "expected"),
    [
        ("", ["", ""], None),
        ("restart", ["report", ""], "restart"),
        ("", ["", " Restart"], "restart"),
        ("", ["report", "restart"], "report"),
    ],
)
def test_on_degraded_is_the_groups_or_else_the_members(of_group, of_members, expected):
    model = Model()
    members = [pod(f"a{n}", group="a", annotations={ON_DEGRADED: text}) for n, text in enumerate(of_members)]
    model.add(pod_group("a", 2, annotations={ON_DEGRADED: of_group}), *members)
    assert spec_of(model).on_degraded == expected


def test_an_unknown_choice_for_a_degraded_gang_is_refused():
    model = Model(n1=4)
    model.gang("a", [1, 1], annotations={ON_DEGRADED: "reboot"})
    assert (model.bound(), model.reason("a")["code"]) == ({}, "InvalidGang")
    assert "'reboot' is neither report nor restart" in model.reason("a")["text"]
