"""Gangs that ask for devices by claims: what they may take, and what they must give back."""

import pytest

from extender.engine.effects import Deallocate, Outcome, Result
from extender.memory.objects import node, pod_group
from extender.objects import kinds
from tests.kit.dra import objects
from tests.kit.dra.objects import CARDS, CHANNELS, FABRIC, claim, first_available, pod, request, reserved_for, template
from tests.kit.rigs.devices import UNTIL_FREED, Rig

HOSTNAME = "kubernetes.io/hostname"


def interleave(rig, size, *templates):
    rig.api.create(kinds.POD_GROUPS, pod_group("a", size))
    rig.api.create(kinds.POD_GROUPS, pod_group("b", size))
    rig.add(*(pod(f"{group}{number}", *templates, group=group) for number in range(size) for group in "ab"))
    rig.advance(UNTIL_FREED)


def test_two_rivals_start_one_after_the_other():
    rig = Rig(n1=4, n2=4)

    interleave(rig, 3, "gpus-2")
    first = list(rig.bound())
    assert len(first) == 3 and len({name[0] for name in first}) == 1 and len(rig.allocated()) == 6

    rig.phase("Succeeded", *first)
    rig.advance(UNTIL_FREED)
    assert len(rig.bound()) == 6 and not rig.counts["gang_released"]


@pytest.mark.parametrize(
    "asked",
    [template("t", request(2), same="root"), template("t", first_available(request(2))), template("t", request(None))],
    ids=["constraint", "alternatives", "all"],
)
def test_rivals_whose_claims_count_as_a_whole_do_not_deadlock(asked):
    rig = Rig(n1=2, n2=2, n3=2, n4=2)
    rig.add(asked)

    interleave(rig, 3, "t")
    first = list(rig.bound())
    assert len(first) == 3 and len({name[0] for name in first}) == 1

    rig.phase("Succeeded", *first)
    rig.advance(120)
    assert len(rig.bound()) == 6


@pytest.mark.parametrize("nodes", [1, 4])
def test_a_gang_that_is_released_five_times_leaves_every_device_free(nodes):
    hosts = [f"n{number}" for number in range(nodes)]
    rig = Rig(**dict.fromkeys(hosts, 2))
    rig.add(*map(objects.channel_slice, hosts))
    for _ in range(5):
        rig.skipped.add("last")
        rig.add(pod_group("a", nodes + 1), pod("last", group="a"))
        rig.add(*(pod(host, "gpus-2", "channel", group="a") for host in hosts if not rig.get(host)))
        rig.advance(UNTIL_FREED)
        assert len(rig.calls) == nodes and len(rig.allocated()) == 3 * nodes

        rig.remove("last")
        rig.advance(UNTIL_FREED)

        assert not rig.allocated() and not rig.bound()
        assert all((rig.free(host), rig.free(host, CHANNELS)) == (2, 1) for host in hosts)


def test_two_pods_on_one_claim_use_one_device_and_leave_the_node_open():
    rig = Rig(n1=1)
    rig.add(claim("shared", request(1)))

    rig.start("a", claims=["shared"])
    rig.start("b", claims=["shared"])
    rig.start("plain")

    assert rig.per_node() == {"n1": 3} and rig.counted("n1")["used"] == 1


@pytest.mark.parametrize("strategy", ["pack", "spread"])
def test_members_that_share_a_claim_get_one_node_and_one_device(strategy):
    rig = Rig({"scoring": {"strategy": strategy}}, n1=4, n2=4)
    rig.add(claim("shared", request(1)))

    rig.submit("a", 3, claims=["shared"])

    assert list(rig.per_node().values()) == [3] and len(rig.allocated()) == 1
    assert not rig.counts["gang_released"]


def test_members_that_share_a_claim_and_fit_no_one_node_take_nothing():
    rig = Rig(n1=4, n2=4)
    rig.add(claim("shared", request(1)))

    rig.submit("a", 3, claims=["shared"], cpu=30)

    assert not rig.allocated() and not rig.holds and rig.reason("a")


def test_eight_claims_of_one_share_a_node_and_leave_room_for_one_of_eight():
    rig = Rig(n1=8, n2=8, n3=8, n4=8, plain1=0, plain2=0)

    for number in range(8):
        rig.start(f"small{number}", "gpus-1")
    for number in range(6):
        rig.start(f"cpu{number}")
    rig.start("large", "gpus-8")

    assert list(rig.per_node("small").values()) == [8] and rig.bound("large")
    assert rig.per_node("cpu").keys() <= {"plain1", "plain2"}


def test_a_gang_evicts_for_claims_and_starts_only_once_they_are_freed():
    rig = Rig(n1=2, n2=2)
    for number in range(4):
        rig.start(f"low{number}", "gpus-1")
    rig.skipped |= {"a1", "a2"}
    rig.add(*(pod(f"a{number}", "gpus-2", group="a", priority=9) for number in (1, 2)))
    rig.controller_delay = 10

    rig.add(pod_group("a", 2))
    rig.resume()
    assert not rig.bound() and len(rig.allocated()) == 4
    assert rig.report("a")["state"] == "Preempting"

    rig.advance(10)
    assert rig.per_node("a") == {"n1": 1, "n2": 1} and not rig.counts["gang_released"]


def test_a_claim_that_a_survivor_shares_frees_nothing():
    rig = Rig(n1=2)
    rig.add(claim("shared", request(2)))
    rig.start("low", claims=["shared"])
    rig.start("survivor", claims=["shared"], priority=9)

    rig.submit("a", 1, "gpus-2", priority=5)
    rig.advance(UNTIL_FREED)
    assert not rig.counts["Evict"]

    rig.submit("b", 1, "gpus-2", priority=10)
    rig.advance(UNTIL_FREED)
    assert rig.bound() == {"b1": "n1"}


def test_nobody_is_evicted_for_a_claim_that_was_allocated_by_hand():
    """Without the scheduler's finalizer, the controller leaves the allocation when the last pod has gone."""
    rig = Rig(n1=2)
    rig.allocate("by-hand", "n1", 0, 1, finalizers=())
    rig.start("low", claims=["by-hand"])

    rig.submit("a", 1, "gpus-2", priority=9)
    rig.advance(UNTIL_FREED)

    assert rig.bound() == {"low": "n1"}


def test_a_gang_that_is_not_modelled_evicts_nobody():
    rig = Rig(n1=2)
    rig.add(template("pair", request(2), request(1, FABRIC)), objects.device_class(FABRIC))
    rig.add(objects.resource_slice(None, [{"name": "link"}], FABRIC))
    rig.start("low", "gpus-2")

    rig.submit("a", 1, "pair", priority=9)
    rig.advance(120)

    assert rig.bound() == {"low": "n1"} and not rig.counts["Evict"]


def test_a_gang_still_evicts_on_device_plugin_nodes_when_a_class_names_their_resource():
    rig = Rig()
    rig.add(objects.device_class(extendedResourceName="nvidia.com/gpu"), node("plugin", 2))
    rig.run("low", 2, "plugin")

    rig.submit("a", 2, gpus=1, priority=9)

    assert rig.bound() == {"a1": "plugin", "a2": "plugin"}


def test_more_members_than_channels_never_fit_and_the_reason_names_the_class():
    rig = Rig()
    rig.add(node("n1", 4), node("n2", 4), objects.channel_slice("n1"), objects.channel_slice("n2"))

    rig.submit("a", 4, "channel", gpus=1)

    reason = rig.reason("a")
    assert reason["code"] == "NeverFits" and not rig.allocated()
    assert CHANNELS in reason["text"] and "2 of 4 members fit" in reason["text"]
    assert (reason["evidence"]["needed"], reason["evidence"]["devices"][0]["count"]) == ("4", 2)


def test_free_devices_on_several_nodes_do_not_serve_one_claim():
    rig = Rig(n1=4, n2=4)
    for host in ("n1", "n2"):
        rig.start(f"on-{host}", "gpus-1", nodeSelector={HOSTNAME: host})

    rig.submit("a", 1, "gpus-4")

    assert rig.reason("a")["code"] == "Fragmented" and len(rig.allocated()) == 2


def test_shares_go_on_to_a_second_device():
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.card(0, "80Gi"), objects.card(1, "80Gi")], CARDS))

    for number, size in enumerate((50, 40, 30, 40, 1)):
        rig.add(template(f"t{number}", request(1, CARDS, capacity={"memory": f"{size}Gi"})))
        rig.submit(f"g{number}-", 1, f"t{number}")

    assert rig.allocated() == ["n1/card-0"] * 2 + ["n1/card-1"] * 2
    assert rig.reason("g4-")["code"] == "NoRoom"


def test_a_device_that_two_claims_name_is_used_once_and_until_both_are_gone():
    rig = Rig(n1=2)
    rig.allocate("one", "n1", 0, finalizers=())
    rig.allocate("two", "n1", 0, finalizers=())
    rig.settle()

    for name, used in (("one", 1), ("two", 1), ("none", 0)):
        assert (rig.counted("n1")["used"], rig.free("n1")) == (used, 2 - used)
        rig.remove(name, kind=kinds.RESOURCE_CLAIMS)


def test_a_claim_that_is_reserved_again_before_the_clearing_lands_keeps_its_devices():
    rig = Rig(n1=4)
    rig.hold("a", 3, "gpus-1")
    rig.remove("a3")
    late, apply = [], rig.apply

    def delay_clearing(write):
        if not isinstance(write, Deallocate):
            return apply(write)
        late.append(write)
        return Outcome(Result.UNKNOWN, "timed out")

    rig.apply = delay_clearing
    rig.advance(UNTIL_FREED)
    assert late and len(rig.allocated()) == 2

    rig.add(pod("a3", "gpus-1", group="a"))
    rig.resume()
    outcomes = {apply(write).result for write in late}

    assert Result.DONE not in outcomes and len(rig.bound()) == len(rig.allocated()) == 3
    assert all(map(reserved_for, rig.api.objects(kinds.RESOURCE_CLAIMS)))


def test_claims_that_could_not_be_cleared_are_cleared_once_that_is_allowed():
    rig = Rig(n1=4)
    rig.hold("a", 3, "gpus-1")
    forbidden, apply = Outcome(Result.REFUSED, "403: resourceclaims/binding is forbidden"), rig.apply
    rig.apply = lambda write: forbidden if isinstance(write, Deallocate) else apply(write)
    rig.remove("a3")
    rig.advance(60)
    assert rig.free("n1") == 2 and rig.counts["Deallocate"] < 30

    rig.apply = apply
    rig.advance(300)

    assert not rig.allocated() and rig.free("n1") == 4


@pytest.mark.parametrize("scheduler_too", [False, True], ids=["Gangway", "Gangway and the scheduler"])
def test_a_kill_between_allocation_and_commit_strands_no_device(scheduler_too):
    rig = Rig(n1=4)
    rig.hold("a", 3, "gpus-1")

    rig.api.delete(kinds.PODS, "default", "a3")
    if scheduler_too:
        rig.restart_scheduler()
    rig.restart_extender()
    rig.advance(UNTIL_FREED)

    assert not rig.allocated() and not rig.bound() and rig.free("n1") == 4


def test_a_named_claim_is_freed_when_its_refused_pod_is_deleted():
    rig = Rig(n1=4)
    rig.add(claim("named", request(4)))
    rig.hold("a", 2, claims=["named"])

    rig.remove("a2", "a1")
    rig.advance(UNTIL_FREED)

    assert not rig.allocated()


def test_claims_of_other_schedulers_and_those_written_by_hand_are_left_alone():
    rig = Rig(n1=4)
    rig.add(pod("foreign", claims=["theirs"], scheduler="other"))
    rig.allocate("theirs", "n1", 0)
    rig.allocate("by-hand", "n1", 1, finalizers=())

    rig.advance(60)
    rig.restart_extender()
    rig.advance(60)

    assert len(rig.allocated()) == 2 and not rig.counts["Deallocate"]


def test_a_lone_pod_that_a_killed_scheduler_left_reserved_gives_its_devices_back_while_it_is_refused():
    rig = Rig(n1=4)
    rig.late_binds, rig.minor = True, 34  # later, its nomination keeps the node for it
    rig.add(claim("its", request(4)))
    rig.api.create(kinds.PODS, pod("lone", claims=["its"], cpu=10))
    while not rig.calls:
        rig.step()
    rig.skipped.add("lone")
    rig.restart_scheduler()
    rig.advance(UNTIL_FREED)
    rig.hold("a", 2, cpu=30)
    assert len(rig.allocated()) == 4

    rig.skipped.remove("lone")
    rig.restart_scheduler()
    rig.advance(UNTIL_FREED)

    assert not rig.allocated() and "RoomHeld" in rig.failure("lone")


def test_nobody_is_evicted_for_devices_that_the_controller_is_about_to_free():
    rig = Rig(n1=2, n2=2)
    rig.start("low", "gpus-2")
    rig.start("done", "gpus-2", priority=9)
    rig.add(pod("a1", "gpus-2", group="a", priority=9))
    rig.controller_delay = 10
    rig.phase("Succeeded", "done")

    rig.add(pod_group("a", 1))
    rig.advance(10 + UNTIL_FREED)

    assert rig.bound("a") and not rig.counts["Evict"]


def test_a_gang_evicts_once_the_last_user_of_its_priority_has_left_a_shared_claim():
    rig = Rig(n1=2)
    rig.add(claim("shared", request(2)))
    rig.start("low", claims=["shared"])
    rig.start("peer", claims=["shared"], priority=9)
    rig.submit("a", 1, "gpus-2", priority=9)
    rig.controller_delay = 2

    rig.remove("peer")
    rig.advance(2 * UNTIL_FREED)

    assert rig.bound() == {"a1": "n1"}


def test_a_gang_gets_the_devices_that_a_gang_of_lower_priority_was_allocated_while_it_was_held():
    rig = Rig(n1=2)
    rig.skipped.add("plain")
    rig.add(pod_group("low", 2), pod("member", "gpus-2", group="low"), pod("plain", group="low"))
    rig.advance(1)
    assert len(rig.allocated()) == 2
    rig.submit("a", 1, "gpus-2", priority=9)

    rig.resume()

    assert rig.bound() == {"a1": "n1"}


@pytest.mark.parametrize(
    ("needs", "slice_"),
    [
        (request(1, selector=objects.index_is("== 1")), objects.gpu_slice("n1", 2)),
        (request(1, CARDS, capacity={"memory": "5Gi"}), objects.resource_slice("n1", [objects.card(0, "8Gi")], CARDS)),
    ],
    ids=["selector", "share"],
)
def test_a_gang_evicts_only_the_pod_that_has_what_it_needs(needs, slice_):
    rig = Rig(n1=0)
    rig.add(slice_, template("needs", needs))
    for name, memory in (("bystander", "2Gi"), ("victim", "6Gi")):
        is_card = slice_["spec"]["driver"] == CARDS
        rig.add(template(name, request(1, CARDS, capacity={"memory": memory}) if is_card else request(1)))
        rig.start(name, name)

    rig.submit("a", 1, "needs", priority=9)
    rig.advance(UNTIL_FREED)

    assert rig.bound().keys() == {"a1", "bystander"}


def test_a_shared_claim_is_counted_when_its_first_pod_is_not_among_those_that_start():
    rig = Rig(n1=1)
    rig.add(claim("shared", request(1)), pod_group("a", 2))
    rig.add(pod("a0", claims=["shared"], group="a", schedulingGates=[{"name": "other"}]))
    rig.skipped |= {"a1", "a2"}
    rig.add(pod("a1", claims=["shared"], group="a"), pod("a2", claims=["shared"], group="a"))
    rig.advance(1)

    rig.start("rival", "gpus-1")
    rig.resume()

    assert rig.bound().keys() == {"a1", "a2"}


def test_two_gangs_that_share_a_claim_start_on_its_node():
    rig = Rig({"scoring": {"strategy": "spread"}}, n1=1, n2=1)
    rig.add(claim("shared", request(1)), pod_group("a", 2), pod_group("b", 2))

    rig.add(*(pod(f"{group}{number}", claims=["shared"], group=group) for number in (1, 2) for group in "ab"))
    rig.advance(UNTIL_FREED)

    assert list(rig.per_node().values()) == [4]


@pytest.mark.parametrize("kind", [kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES], ids=lambda kind: kind.name)
def test_a_held_gang_gives_everything_back_while_its_driver_is_away(kind):
    rig = Rig(n1=4)
    rig.hold("a", 3, "gpus-1")
    removed = rig.api.objects(kind)

    rig.remove(*(raw["metadata"]["name"] for raw in removed), kind=kind)
    rig.advance(UNTIL_FREED)
    assert not rig.holds and not rig.allocated()

    rig.add(*removed)
    rig.resume()
    assert rig.per_node() == {"n1": 3}


def test_a_gang_evicts_nobody_for_the_devices_of_a_drain_that_it_names_itself():
    rig = Rig(n1=4)
    rig.add(claim("shared", request(2)))
    rig.start("low", claims=["shared"])

    rig.submit("a", 4, "gpus-1", claims=["shared"], priority=9)
    rig.advance(UNTIL_FREED)

    assert rig.bound() == {"low": "n1"}


def test_a_waiting_gang_with_spare_members_on_a_shared_claim_keeps_its_reason():
    rig = Rig(n1=1)
    rig.add(claim("shared", request(1)))
    rig.start("filler", "gpus-1")
    rig.submit("a", 3, claims=["shared"], minimum=2)
    rig.advance(UNTIL_FREED)
    written = rig.counts["Annotate"]

    rig.advance(60)

    assert rig.counts["Annotate"] == written
