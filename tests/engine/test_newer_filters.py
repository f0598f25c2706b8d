"""A gang follows declared features, required CSI drivers and DeviceTaintRules as they change under it."""

import pytest

from extender.memory.objects import node
from extender.objects import kinds
from tests.engine.test_preemption import URGENT, evicted
from tests.kit.builders.software import RESTART_ALL, RESTARTS_IN_PLACE, csi_driver, taint_rule
from tests.kit.model import Model
from tests.kit.rigs.devices import UNTIL_FREED, Rig
from tests.rules.cases import DRIVER, bound, csi_node, mounts

ENDS = {
    "a feature is declared": (
        RESTARTS_IN_PLACE,
        lambda model: model.patch("n1", {"status": {"declaredFeatures": [RESTART_ALL]}}, kinds.NODES),
    ),
    "the driver is installed": ({"volumes": mounts("data")}, lambda model: model.add(csi_node("n1"))),
    "the driver stops asking": (
        {"volumes": mounts("data")},
        lambda model: model.patch(DRIVER, csi_driver(DRIVER, False), kinds.CSI_DRIVERS),
    ),
    "its CSIDriver goes": ({"volumes": mounts("data")}, lambda model: model.remove(DRIVER, kind=kinds.CSI_DRIVERS)),
}


@pytest.mark.parametrize(("spec", "end"), ENDS.values(), ids=ENDS)
def test_victims_go_only_once_the_cause_has_ended(spec, end):
    model = Model(n1=2)
    model.api.eviction_grace = 60
    model.add(csi_driver(DRIVER), *bound("data"))
    model.run("low", 2, "n1")
    model.gang("a", [1, 1], **spec, **URGENT)
    model.advance(60)
    assert (evicted(model), model.reason("a")["code"]) == ([], "NeverFits")

    end(model)
    model.advance(3)

    assert evicted(model) == ["low"]


@pytest.mark.parametrize("cause", ["the node loses the driver", "the driver begins to ask"])
def test_a_gang_gives_up_a_node_that_is_closed_to_it_while_victims_leave(cause):
    model, is_lost = Model(), cause == "the node loses the driver"
    model.api.eviction_grace = 60
    model.add(node("n1", 2), csi_driver(DRIVER, is_lost), *[csi_node("n1")] * is_lost, *bound("data"))
    model.run("low", 2, "n1")
    model.gang("a", [1, 1], volumes=mounts("data"), **URGENT)
    model.advance(3)
    assert model.holds

    if is_lost:
        model.remove("n1", kind=kinds.CSI_NODES)
    else:
        model.patch(DRIVER, csi_driver(DRIVER), kinds.CSI_DRIVERS)
    model.advance(3)

    assert not model.holds


def test_a_held_gang_gives_its_devices_back_when_a_rule_comes_and_starts_when_it_goes():
    rig = Rig(n1=4)
    rig.hold("a", 3, "gpus-1")

    rig.add(taint_rule(pool="n1"))
    rig.advance(UNTIL_FREED)
    assert not rig.holds and not rig.allocated()
    assert "DeviceTaintRule repair" in rig.reason("a")["text"]

    rig.remove("repair", kind=kinds.DEVICE_TAINT_RULES)
    rig.resume()
    assert rig.per_node() == {"n1": 3}
