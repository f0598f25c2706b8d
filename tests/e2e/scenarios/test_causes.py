"""Behind a real scheduler, a gang's reason names the true cause, and the gang starts once that is gone."""

import pytest

from extender.memory.objects import node
from tests.kit.builders.constraints import spread

pytestmark = pytest.mark.one_version


def test_a_spread_with_one_zone_full_is_named_and_an_idle_control_plane_is_not(stage):
    guard = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    stage.add_nodes(*(node(zone, 8, labels={"zone": zone}) for zone in "xyz"), node("cp", 8, taints=guard))
    old = stage.occupy("z", gpus=8)
    members = stage.submit("a", 9, 1, labels={"app": "a"}, topologySpreadConstraints=spread("zone", app="a"))

    stage.wait_reason("a", "NoRoom", "allows a skew of only 1 over zone, and z has no room")

    stage.delete(*old)
    stage.wait_bound(*members)
