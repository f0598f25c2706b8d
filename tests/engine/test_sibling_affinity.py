"""Members that go near each other, where the scheduler has refused one and does not try it again."""

import pytest

from extender.memory.objects import pod, pod_group
from tests.engine.test_faults import never_offer
from tests.kit.builders.constraints import pod_term
from tests.kit.model import Model


@pytest.mark.parametrize(
    ("cause", "code"),
    [("node(s) didn't match pod affinity rules", "SiblingAffinity"), ("Insufficient cpu", "Starting")],
)
def test_a_member_that_follows_no_other_shape_can_be_stuck_too(cause, code):
    model = Model(n1=4)
    never_offer(model, "a1")
    near = {"labels": {"app": "a"}, "affinity": {"podAffinity": pod_term(app="a")}}
    model.add(*(pod(name, 1, group="a", **near) for name in ("a1", "a2")))
    condition = {"type": "PodScheduled", "status": "False", "message": f"0/1 nodes are available: 1 {cause}."}
    model.patch("a1", {"status": {"conditions": [condition]}})

    model.add(pod_group("a", 2))
    model.advance(6)

    assert (model.reason("a")["code"], bool(model.holds)) == (code, code == "Starting")
