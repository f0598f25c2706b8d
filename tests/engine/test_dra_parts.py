"""Shares, partitions and claims for a set of devices: plans, victims, preferences and what they are charged."""

import pytest

from extender.engine.effects import Bind
from extender.engine.reports.nodes import node_report
from extender.memory.objects import node
from extender.objects import kinds
from tests.kit.dra import objects
from tests.kit.dra.objects import CARDS, GPUS, NICS, PARTS, first_available, partition, request, template
from tests.kit.rigs.devices import UNTIL_FREED, Rig
from tests.kit.rigs.quotas import quota

HOSTNAME = "kubernetes.io/hostname"
SLICES = "slices.example.com"


def cut(**cards):
    """Nodes with so many cards that can be cut. The template `q2` asks for two quarters in one piece."""
    rig = Rig()
    for name, count in cards.items():
        rig.add(node(name), *objects.partition_slices(name, count))
    rig.add(*(template(f"q{size}", partition(size)) for size in (1, 2, 4)))
    return rig


def shared(**cards):
    """Nodes with so many cards of 64Gi. The template `16Gi` asks for that share of one."""
    rig = Rig()
    for name, count in cards.items():
        rig.add(node(name), objects.resource_slice(name, list(map(objects.card, range(count))), CARDS))
    sizes = ("16Gi", "32Gi", "48Gi", "64Gi")
    rig.add(*(template(size, request(1, CARDS, capacity={"memory": size})) for size in sizes))
    return rig


def run_all(rig, *templates, **options):
    """Named p0, p1, ..., and each a little younger than the one before."""
    for number, name in enumerate(templates):
        rig.start(f"p{number}", name, **options)
        rig.advance(10)
    assert len(rig.bound("p")) == len(templates)


def evicted(rig, count):
    rig.advance(60)
    return [f"p{number}" for number in range(count) if f"p{number}" not in rig.bound()]


def used(rig, resource):
    rig.advance(UNTIL_FREED)
    return rig.get("q", kinds.ELASTIC_QUOTAS)["status"]["used"][f"dra/{resource}"]


@pytest.mark.parametrize(("members", "asked", "code"), [(2, "q2", None), (3, "q2", "NoRoom"), (2, "q4", "NoRoom")])
def test_partitions_of_one_card_exclude_each_other(members, asked, code):
    rig = cut(n1=2)
    run_all(rig, "q1", "q1", "q1")

    rig.submit("a", members, asked)

    assert len(rig.bound("a")) == (0 if code else members)
    assert not code or (rig.reason("a")["code"], len(rig.allocated())) == (code, 3)


def test_a_gang_that_needs_half_a_card_evicts_one_aligned_pair():
    rig = cut(n1=2)
    run_all(rig, *["q1"] * 8)
    rig.remove("p6")

    rig.submit("a", 1, "q2", priority=9)

    assert evicted(rig, 8) == ["p6", "p7"] and rig.bound("a")


def test_the_youngest_pods_are_spared_if_they_are_on_different_cards():
    rig = shared(n1=2)
    run_all(rig, "48Gi", "48Gi", "16Gi", "16Gi")

    rig.submit("a", 1, "32Gi", priority=9)

    assert evicted(rig, 4) == ["p1"] and rig.bound("a")


def test_a_whole_card_is_cleared_where_that_loses_least():
    rig = cut(n1=2)
    run_all(rig, "q2", "q2", *["q1"] * 3)

    rig.start("urgent", "q4", priority=9)

    assert evicted(rig, 5) == ["p2", "p3", "p4"] and rig.bound("urgent")


def test_nobody_is_evicted_if_a_survivor_spoils_every_card():
    rig = cut(n1=1)
    run_all(rig, "q1", "q1", "q1")
    rig.start("stays", "q1", priority=9)

    rig.submit("a", 1, "q4", priority=9)

    assert evicted(rig, 3) == []


def test_the_victim_for_a_gpu_and_its_nic_is_the_one_next_to_the_nic():
    rig = Rig(n1=4)
    rig.add(objects.nic_slice("n1", 0), template("wired", request(1), request(1, NICS), same="root"))
    run_all(rig, *["gpus-1"] * 4)

    rig.submit("a", 1, "wired", priority=9)

    assert evicted(rig, 4) == ["p1"] and rig.bound("a")


@pytest.mark.parametrize("members", [1, 3], ids=["alone", "as a gang"])
def test_the_first_alternative_is_taken_wherever_it_is_free(members):
    rig = Rig(small=1, medium=3, large=4)
    rig.add(template("either", first_available(request(2), request(1))))

    if members == 1:
        rig.start("a1", "either")
    else:
        rig.submit("a", members, "either")

    assert len(rig.bound()) == members and len(rig.allocated()) == 2 * members


def test_a_later_alternative_is_taken_rather_than_anybody_evicted():
    rig = Rig(n1=2)
    rig.add(template("either", first_available(request(2), request(1))))
    run_all(rig, "gpus-1")

    rig.submit("a", 1, "either", priority=9)

    assert evicted(rig, 1) == [] and rig.bound("a")


def test_two_claims_of_one_pod_are_served_together():
    """By itself the first would take both devices."""
    rig = Rig(n1=2)
    rig.add(template("either", first_available(request(2), request(1))))

    rig.submit("a", 1, "either", "either")

    assert rig.bound() == {"a1": "n1"} and not rig.counts["gang_released"]


def test_shares_are_charged_as_parts_of_a_card():
    rig = shared(n1=2)
    rig.add(quota("default", {f"dra/{CARDS}": 0}, {f"dra/{CARDS}": "750m"}))

    for number in range(4):
        rig.start(f"p{number}", "16Gi")

    assert (len(rig.bound()), used(rig, CARDS)) == (3, "750m")
    assert "max of 0.75" in rig.failure("p3")
    assert rig.counted("n1", CARDS)["used"] == 0.75
    (_, usage), *_ = rig.engine.parts.usage.read()
    assert [meter.devices for meter in usage.meters.values()] == [0.75]
    assert rig.engine.parts.shares.dominant("default/q")[0] == 0.375


def test_a_share_costs_its_largest_part_of_any_capacity():
    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [objects.card(0, "64Gi", cores=100)], CARDS))
    rig.add(template("t", request(1, CARDS, capacity={"memory": "1Gi", "cores": "50"})))
    rig.add(quota("default", {f"dra/{CARDS}": 1}))

    rig.start("p", "t")

    assert used(rig, CARDS) == "500m"


def test_a_claim_is_charged_the_most_until_it_has_its_devices():
    rig = Rig(n1=4, n2=1)
    rig.add(template("all", request(None)), quota("default", {f"dra/{GPUS}": 0}, {f"dra/{GPUS}": 4}))

    rig.start("small", "all", nodeSelector={HOSTNAME: "n2"})
    assert used(rig, GPUS) == "1"

    rig.start("large", "all")
    assert "OverQuota" in rig.failure("large")


def test_a_share_costs_the_same_while_its_driver_restarts_and_after_a_takeover():
    rig = shared(n1=1)
    rig.add(quota("default", {f"dra/{CARDS}": 1}))
    rig.start("p", "16Gi")
    rig.restart_extender()
    assert used(rig, CARDS) == "250m"

    rig.remove(f"n1-{CARDS}", kind=kinds.RESOURCE_SLICES)

    assert used(rig, CARDS) == "250m"


def test_slices_under_a_class_of_their_own_count_towards_the_max_of_whole_cards():
    rig, size = cut(n1=2), f'device.attributes["{PARTS}"].size'
    for name, sizes in ((PARTS, "== 4"), (SLICES, "< 4")):
        selectors = [{"cel": {"expression": f'device.driver == "{PARTS}" && {size} {sizes}'}}]
        rig.add(objects.device_class(name, selectors=selectors))
    rig.add(
        template("half", partition(2, of=SLICES)),
        template("best", first_available(partition(4), partition(2, of=SLICES))),
    )
    rig.add(quota("default", {f"dra/{PARTS}": 0, f"dra/{SLICES}": 0}, {f"dra/{PARTS}": "1500m"}))

    for name, asked in (("a", "half"), ("b", "best"), ("c", "half")):
        rig.start(name, asked)

    assert list(rig.bound()) == ["a", "b"]
    assert (used(rig, PARTS), used(rig, SLICES)) == ("1500m", "500m")
    (_, usage), *_ = rig.engine.parts.usage.read()
    assert sum(meter.devices for meter in usage.meters.values()) == 1.5


def test_a_card_that_was_cut_beforehand_is_the_sum_of_its_slices():
    def mig(name, multiprocessors):
        capacity = {"multiprocessors": {"value": str(multiprocessors)}}
        return {"name": name, "attributes": {"parentUUID": {"string": "GPU-1"}}, "capacity": capacity}

    rig = Rig(n1=0)
    rig.add(objects.resource_slice("n1", [mig(f"mig-{number}", 14) for number in range(7)], PARTS))
    rig.add(template("slice", request(1, PARTS)), quota("default", {f"dra/{PARTS}": 0}, {f"dra/{PARTS}": 1}))

    rig.submit("a", 3, "slice")
    assert (used(rig, PARTS), rig.counted("n1", PARTS)["free"]) == ("429m", 0.571)

    rig.submit("b", 4, "slice")
    assert (len(rig.bound()), used(rig, PARTS)) == (7, "1")


def test_a_max_on_whole_cards_holds_for_a_card_that_was_cut_beforehand():
    rig, kind = Rig(n1=0), f'device.attributes["{PARTS}"].kind'
    for name, value in ((PARTS, "whole"), (SLICES, "slice")):
        selectors = [{"cel": {"expression": f'device.driver == "{PARTS}" && {kind} == "{value}"'}}]
        rig.add(objects.device_class(name, selectors=selectors))
    attributes = {"parentUUID": {"string": "GPU-1"}, "kind": {"string": "slice"}}
    rig.add(objects.resource_slice("n1", [{"name": f"mig-{it}", "attributes": attributes} for it in range(4)], PARTS))
    rig.add(template("slice", request(1, SLICES)), quota("default", {f"dra/{PARTS}": 0}, {f"dra/{PARTS}": "500m"}))

    for number in range(3):
        rig.start(f"p{number}", "slice")

    assert list(rig.bound()) == ["p0", "p1"] and "OverQuota" in rig.failure("p2")


def test_a_max_for_a_model_goes_by_the_drivers_name_for_it():
    rig, model = Rig(n1=4), f"dra/{GPUS}@H100"
    rig.add(quota("default", {model: 0}, {model: 1}))
    rig.start("first", "gpus-1")
    rig.restart_extender()

    rig.start("second", "gpus-1")

    assert list(rig.bound()) == ["first"] and "OverQuota" in rig.failure("second")


@pytest.mark.parametrize("as_a_gang", [False, True])
def test_borrowed_devices_come_back_although_two_pods_share_their_claim(as_a_gang):
    rig, held = Rig(n1=2), objects.claim("c", request(2))
    held["metadata"]["namespace"] = "borrower"
    rig.add(held, quota("default", {f"dra/{GPUS}": 2}), quota("borrower", {f"dra/{GPUS}": 0}))
    if as_a_gang:
        rig.submit("x", 2, claims=["c"], namespace="borrower", group={"namespace": "borrower"})
    for name in () if as_a_gang else ("x1", "x2"):
        rig.start(name, claims=["c"], namespace="borrower")
    assert sum("nodeName" in raw["spec"] for raw in rig.api.objects(kinds.PODS)) == 2

    rig.start("owner", "gpus-2")
    rig.advance(60)

    assert [(raw["metadata"]["name"], raw["spec"].get("nodeName")) for raw in rig.api.objects(kinds.PODS)] == [
        ("owner", "n1")
    ]


def test_a_node_shows_its_cards_and_who_has_each_share():
    rig = shared(n1=2)
    run_all(rig, "16Gi", "32Gi")

    first, second = node_report(rig.engine, "n1")["cards"]

    assert [(each["part"], each["pods"]) for each in first["shares"]] == [(0.25, ["default/p0"]), (0.5, ["default/p1"])]
    assert (first["name"], first["used"], second["used"], second["shares"]) == ("card-0", 0.75, 0, [])


def test_a_binding_is_withdrawn_if_the_schedulers_call_ends_first():
    rig = Rig(n1=2)
    rig._send_write = lambda: False
    rig.start("p", "gpus-2")
    assert any(isinstance(write, Bind) for write in rig.unwritten)

    rig.skipped.add("p")
    rig.restart_scheduler()
    del rig._send_write
    rig.settle()

    assert not rig.bound()
    rig.resume()
    assert rig.bound() == {"p": "n1"}
