"""How many devices Gangway counts as used, reserved and free, behind a scheduler that allocates them."""

import pytest

from extender.dra import cel
from extender.memory.objects import node, pod_group
from extender.objects import kinds
from tests.kit.dra import objects
from tests.kit.dra.objects import CARDS, claim, index_is, pod, request, template
from tests.kit.rigs.devices import UNTIL_FREED, Rig


def test_a_claim_of_three_pods_counts_once_and_until_it_is_freed():
    rig = Rig(n1=8)
    rig.add(claim("shared", request(2)))
    for name in "abc":
        rig.start(name, claims=["shared"])
    assert len(rig.bound()) == 3 and rig.free("n1") == 6

    rig.remove("a", "b")
    assert rig.free("n1") == 6

    rig.controller_delay = 10
    rig.remove("c")
    assert rig.free("n1") == 6

    rig.advance(11)
    assert rig.free("n1") == 8


def test_a_claim_that_is_allocated_to_nobody_keeps_its_devices_and_pins_its_pod():
    rig = Rig(n1=8, n2=8)
    rig.allocate("mine", "n2", 0, 1, 2, 3, finalizers=())
    rig.advance(UNTIL_FREED)
    assert rig.free("n2") == 4
    rig.start("filler", "gpus-4", nodeSelector={"kubernetes.io/hostname": "n2"})
    assert rig.free("n2") == 0

    rig.submit("a", 1, claims=["mine"])

    assert rig.bound("a") == {"a1": "n2"}
    assert (rig.free("n1"), rig.counted("n2")["used"]) == (8, 8)


@pytest.mark.parametrize("late_binds", [False, True], ids=["bind call first", "watch first"])
def test_a_slot_gives_way_to_its_members_claim_in_one_step(late_binds):
    rig = Rig(n1=8)
    rig.late_binds = late_binds
    rig.skipped.add("a1")
    rig.submit("a", 1, "gpus-4")
    assert rig.counted("n1")["reserved"] == 4 and not rig.allocated()

    free, step = set(), rig.step
    rig.step = lambda: free.add(rig.free("n1")) or step()
    rig.resume()

    assert rig.bound() and rig.counted("n1")["used"] == 4
    assert free == {4}


def test_only_a_pools_newest_generation_counts():
    rig = Rig(n1=8)

    rig.add(objects.gpu_slice("n1", 7, generation=2, name="newer"))

    assert rig.counted("n1")["allocatable"] == rig.free("n1") == 7
    rig.submit("a", 1, "gpus-8")
    assert rig.reason("a")["code"] == "NeverFits"


def test_a_share_takes_all_of_a_capacity_that_it_does_not_name():
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.card(0, "64Gi", cores=120, step="1Mi")], CARDS))
    rig.add(template("memory", request(1, CARDS, capacity={"memory": "20Gi"})))
    rig.add(template("little", request(1, CARDS, capacity={"memory": "1Gi", "cores": "1"})))

    rig.submit("two", 2, "memory")
    assert rig.reason("two")["code"] == "NeverFits" and not rig.allocated()

    rig.submit("a", 1, "memory")
    rig.submit("b", 1, "little")
    assert rig.bound() == {"a1": "n1"}
    assert rig.reason("b")["code"] == "NoRoom" and not rig.holds


@pytest.mark.parametrize(("members", "fits"), [(2, True), (3, False)])
def test_a_share_is_rounded_up_to_its_step(members, fits):
    """Three of 2500Mi would fit in 8Gi, but each takes 3Gi."""
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.card(0, "8Gi", step="1Gi")], CARDS))
    rig.add(template("share", request(1, CARDS, capacity={"memory": "2500Mi"})))

    rig.submit("a", members, "share")

    assert len(rig.bound()) == len(rig.allocated()) == members * fits
    assert not rig.holds


@pytest.mark.parametrize(("members", "fits"), [(1, True), (2, False)])
def test_a_request_for_two_shares_needs_two_devices(members, fits):
    """Cards with room for five shares and for one serve one such request, not three."""
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.card(0, "5Gi"), objects.card(1, "1Gi")], CARDS))
    rig.add(template("two", request(2, CARDS, capacity={"memory": "1Gi"})))

    rig.submit("a", members, "two")

    assert len(rig.bound()) == members * fits
    assert not rig.holds and bool(rig.allocated()) == fits


@pytest.mark.parametrize("order", [("any", "low"), ("low", "any")], ids=" then ".join)
def test_the_member_with_the_narrower_selector_goes_first(order):
    """The scheduler would give devices 0 and 1 to the member that accepts any."""
    rig = Rig(n1=4)
    rig.add(template("any", request(2)), template("low", request(2, selector=index_is("< 2"))))

    rig.add(pod_group("a", 2), *(pod(name, name, group="a") for name in order))
    rig.advance(UNTIL_FREED)

    assert rig.bound() == {"any": "n1", "low": "n1"}
    assert not rig.counts["gang_released"]


def test_a_tainted_device_counts_only_for_a_request_that_tolerates_it():
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.gpu("n1", 0, taints=[objects.BROKEN]), objects.gpu("n1", 1)]))
    rig.add(template("tolerant", request(1, tolerations=objects.TOLERATES_BROKEN)))

    rig.submit("a", 2, "gpus-1")
    assert not rig.allocated() and not rig.holds and rig.free("n1") == 1

    rig.submit("b", 2, "tolerant")
    assert rig.per_node() == {"n1": 2}


def test_an_extended_resource_comes_from_the_class_only_where_no_device_plugin_has_it():
    rig = Rig(dra=2)
    rig.add(objects.device_class(extendedResourceName="nvidia.com/gpu"))
    rig.add(node("plugin", 2), objects.gpu_slice("plugin", 8))

    rig.submit("five", 5, gpus=1)
    assert rig.reason("five")["code"] == "NeverFits" and not rig.allocated()

    rig.submit("a", 4, gpus=1)
    assert rig.per_node() == {"dra": 2, "plugin": 2}
    assert rig.allocated() == ["dra/gpu-0", "dra/gpu-1"] and rig.free("dra") == 0

    rig.restart_extender()
    rig.settle()
    assert rig.counted("dra")["used"] == 2


def test_a_gang_waits_for_a_missing_claim_template_or_class_and_takes_nothing():
    rig = Rig(n1=8)
    rig.add(template("other", request(1, "other.example.com")))
    rig.add(pod_group("a", 4), pod("a1", "gpus-1", group="a"), pod("a2", claims=["named"], group="a"))
    rig.add(pod("a3", "later", group="a"), pod("a4", "other", group="a"))
    missing = [
        ("ResourceClaimMissing", "named", claim("named", request(1))),
        ("ResourceClaimMissing", "later", template("later", request(1))),
        (
            "DeviceClassMissing",
            "other.example.com",
            objects.device_class() | {"metadata": {"name": "other.example.com"}},
        ),
    ]

    for code, name, raw in missing:
        rig.advance(UNTIL_FREED)
        assert not rig.allocated() and not rig.holds
        assert code in str(rig.reason("a")) and name in rig.reason("a")["text"]
        rig.add(raw)

    rig.advance(UNTIL_FREED)
    assert len(rig.bound()) == 4 and len(rig.api.objects(kinds.RESOURCE_CLAIMS)) == 4


def test_costly_selectors_are_evaluated_one_at_a_time_between_the_verbs(monkeypatch):
    """Each reads the UUID, so that no verdict serves a second device."""
    uuid = f'device.attributes["{objects.GPUS}"].uuid'
    loops = [f'[{n}].all(x, !{uuid}.matches("^none{{9}}$"))' for n in range(4)]
    rig, evaluated, evaluate = Rig(n1=8), [], cel._evaluate
    monkeypatch.setattr(cel, "_evaluate", lambda *given: evaluated.append(given[1]) or evaluate(*given))
    rig.skipped.add("a1")
    rig.add(template("costly", request(8, selectors=[{"cel": {"expression": each}} for each in loops])))
    rig.api.create(kinds.PODS, pod("a1", "costly", group="a"))

    by_step, before = [], 0
    while rig.step():
        by_step.append(sum(text.cost > 1000 for text in evaluated[before:]))
        before = len(evaluated)

    assert (max(by_step), sum(by_step)) == (1, 32)
    rig.add(pod_group("a", 1))
    assert rig.counted("n1")["reserved"] == 8
