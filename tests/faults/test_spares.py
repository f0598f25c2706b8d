"""Spare nodes: kept, charged, lent, used and sought again."""

import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Survey
from extender.why.listing import gang_rows
from tests.kit.builders.quotas import quota
from tests.kit.rigs.calendar import HOUR, INTERRUPTIBLE, limit
from tests.kit.rigs.hardware import SPARE, Hardware, nodes


def with_a_spare(count=3, config=None, **options):
    model = Hardware(config, **nodes(count))
    model.submit("train", 8, SPARE, members=2, **options)
    assert (model.running(), model.spares("train")["ready"]) == ({"train": ["n1", "n2"]}, ["n3"])
    return model


def test_a_spare_is_kept_from_other_work_until_its_gang_ends_and_across_a_change_of_leader():
    model = with_a_spare()
    model.submit("other", 8, limit("10m"))
    model.advance(HOUR)
    model.restart_extender()
    model.advance(HOUR)
    assert (model.waiting(), model.spares("train")["ready"]) == (["other"], ["n3"])
    model.end("train")
    assert (list(model.running()), model.holds) == (["other"], [])


@pytest.mark.parametrize("minimum", [2, 1])
def test_a_replacement_has_it_at_once_and_the_next_node_that_comes_free_is_the_new_spare(minimum):
    model = with_a_spare(4, minimum=minimum)
    for name in ("a", "b"):
        model.submit(name, 8)
    model.lose_node("n1")
    model.advance(5)
    assert model.running() == {"train": ["n2", "n3"], "a": ["n4"]}
    assert model.spares("train") == {"wanted": 1, "ready": [], "emptying": ["n4"], "lack": None}
    model.end("a")
    assert (model.spares("train")["ready"], model.waiting()) == (["n4"], ["b"])


@pytest.mark.parametrize("members", [0, 2])
@pytest.mark.parametrize("new_leader", [False, True])
def test_interruptible_work_uses_it_and_is_all_that_is_evicted(members, new_leader):
    model = with_a_spare(4, priority=10)
    model.submit("low", 8, priority=0)
    model.submit("guest", 4, INTERRUPTIBLE, members=members, priority=0)
    assert set(model.running()["guest"]) == {"n3"}
    if new_leader:
        model.restart_extender()
    model.advance(600)
    assert model.spares("train")["ready"] == ["n3"]
    model.lose_node("n1")
    model.advance(10)
    assert {name.partition("-")[0] for name in model.terminating()} == {"guest"}
    model.advance(30)
    assert model.running()["train"] == ["n2", "n3"]


def test_a_job_set_that_restarts_has_its_spare_and_seeks_another():
    model = Hardware(**nodes(4))
    model.job_set("train", 2, marks=SPARE)
    model.submit("other", 8)
    model.submit("guest", 8, INTERRUPTIBLE)
    model.submit("next", 8)
    model.lose_node("n1")
    model.delete_pods("train")
    model.make_pods("train")
    model.advance(40)
    assert model.running() == {"train": ["n2", "n3"], "other": ["n4"]}
    model.revive("n1")
    assert model.spares("train")["ready"] == ["n1"]


def test_it_lies_in_the_gangs_own_domain():
    model = Hardware()
    model.add(
        *(node(f"{rack}{n}", 8, labels={"rack": rack}) for rack, size in (("a", 3), ("b", 9)) for n in range(size))
    )
    model.submit("other", 8, nodeSelector={"rack": "a"})
    model.submit("train", 8, SPARE | {"gangway.dev/required-topology": "rack"}, members=2)
    assert (model.running()["train"], model.spares("train")["emptying"]) == (["a1", "a2"], ["a0"])


def test_it_is_as_large_as_what_the_gang_has_on_one_node():
    model = Hardware(**nodes(3))
    model.submit("train", 2, SPARE, members=8)
    model.submit("other", 1)
    assert (model.spares("train")["ready"], model.waiting()) == (["n3"], ["other"])


def test_it_is_charged_to_the_quota_and_given_up_when_that_is_lowered():
    model = with_a_spare(6)
    model.add(quota("default", 0, 24))
    model.submit("more", 8)
    quotas = model.engine.parts.cluster.quotas
    assert (model.waiting(), quotas.used.of(quotas.tree.path("default/q")[0], GPU)) == (["more"], 24)
    model.end("more")
    model.add(quota("default", 0, 16))
    model.advance(5)
    assert model.spares("train") == {
        "wanted": 1,
        "ready": [],
        "emptying": [],
        "lack": "its quota has no room for another",
    }
    assert len(model.events("SparesLacking")) == 1


def test_a_higher_priority_takes_it_and_so_does_work_within_its_min():
    model = with_a_spare()
    model.submit("urgent", 8, priority=10)
    assert (model.running()["urgent"], model.spares("train")["emptying"]) == (["n3"], ["n3"])
    model.end("urgent")
    model.add(quota("owner", 8))
    model.submit("entitled", 8, team="owner")
    assert (model.running()["entitled"], model.counts["Evict"]) == (["n3"], 0)


def test_a_teams_spares_are_at_most_a_fifth_of_the_pool_and_a_gangs_no_more_than_its_nodes():
    model = Hardware(**nodes(15))
    model.submit("small", 8, {"gangway.dev/spares": "1000"}, members=1)
    model.submit("large", 8, {"gangway.dev/spares": "4"}, members=4)
    assert [len(model.spares(name)["ready"]) for name in ("small", "large")] == [1, 2]
    assert "faults.maxSparePercent" in model.spares("large")["lack"]


def test_a_gang_cannot_grow_into_its_spare():
    model = with_a_spare()
    model.add(pod("more", 8, group="train"))
    model.advance(HOUR)
    assert "more" not in model.bound()


def test_work_that_needs_the_spares_node_too_starts_when_the_gang_has_ended():
    model = with_a_spare()
    model.submit("all", 8, members=3)
    model.advance(HOUR)
    model.submit("late", 8)
    model.end("train")
    assert list(model.running()) == ["all"]


def test_a_spare_that_dies_is_replaced():
    model = with_a_spare(4)
    model.kill("n3")
    assert model.spares("train")["ready"] == ["n4"]


def test_a_number_that_cannot_be_read_is_reported():
    model = Hardware(**nodes(3))
    model.submit("train", 8, {"gangway.dev/spares": "one"}, members=2)
    assert ("spares" in model.report("train"), "no whole number" in model.events("UnknownAnnotation")[0].text) == (
        False,
        True,
    )


@pytest.mark.parametrize("minimum", [2, 1])
def test_a_member_that_is_taken_out_and_runs_on_earns_no_spare(minimum):
    model = with_a_spare(minimum=minimum)
    model.submit("queued", 8, team="other")
    model.patch("train-0", {"metadata": {"labels": None, "annotations": None}})
    model.advance(5)
    model.add(pod("another", 8, group="train", annotations=SPARE))
    model.advance(60)
    assert "another" not in model.bound()


@pytest.mark.parametrize("most", [24, 32])
@pytest.mark.parametrize("members", [0, 1])
def test_a_higher_priority_of_its_own_quota_takes_the_spare_and_evicts_nobody(most, members):
    model = Hardware(**nodes(3))
    model.add(quota("default", {GPU: 24}, {GPU: most}))
    model.submit("train", 8, SPARE, members=2)
    model.submit("high", 8, members=members, priority=100)
    model.advance(60)
    assert model.running() == {"train": ["n1", "n2"], "high": ["n3"]}


def test_the_bound_counts_only_nodes_that_the_gang_may_use():
    model = Hardware(**nodes(20))
    model.add(*(node(f"p{number}", 8, labels={"pool": "p"}) for number in range(6)))
    model.submit("train", 8, {"gangway.dev/spares": "3"}, members=3, nodeSelector={"pool": "p"})
    assert len(model.spares("train")["ready"]) == 1


def test_a_new_leader_keeps_the_very_same_spare_although_another_node_would_now_be_chosen():
    model = Hardware(**nodes(4))
    model.add(pod("brief", 8, nodeName="n3"))
    model.submit("train", 8, SPARE, members=2)
    model.remove("brief")
    model.advance(60)
    model.restart_extender()
    model.advance(60)
    assert model.spares("train")["ready"] == ["n4"]


@pytest.mark.parametrize("minimum", [2, 1])
@pytest.mark.parametrize("lent", [False, True])
def test_a_new_leader_keeps_the_spare_of_a_gang_that_is_a_member_short(minimum, lent):
    model = Hardware(**nodes(3))
    model.add(pod_group("train", minimum, annotations=SPARE), *(pod(f"train-{n}", 8, group="train") for n in (0, 1)))
    model.advance(5)
    model.submit("rival", 8, INTERRUPTIBLE if lent else None)
    model.advance(60)
    model.remove("train-0")
    model.api.delete(kinds.NODES, "", "n2" if model.bound()["train-1"] == "n1" else "n1")
    model.restart_extender()
    model.advance(5)
    model.add(pod("train-2", 8, group="train"))
    model.advance(60)
    assert model.bound()["train-2"] == "n3"


def test_a_gang_that_asks_for_a_spare_gets_no_claimed_node_from_a_new_leader():
    model = Hardware(**nodes(4))
    model.add(pod_group("train", 2), *(pod(f"train-{n}", 8, group="train") for n in (0, 1)))
    model.advance(5)
    for name in ("a", "b"):
        model.submit(name, 8, limit("1h"))
    model.submit("wide", 8, members=2, team="other")
    model.advance(600)
    forged = {"gangway.dev/started": None, **SPARE}
    model.api.update(kinds.POD_GROUPS, "default", "train", {"metadata": {"annotations": forged}})
    model.restart_extender()
    for name in ("a", "b"):
        model.remove(next(each for each in model.bound() if each.startswith(name)))
        model.advance(60)
    assert {host for name, host in model.bound().items() if name.startswith("wide")} == {"n3", "n4"}


@pytest.mark.parametrize("members", [0, 1])
def test_expedited_work_takes_it(members):
    model = with_a_spare()
    model.submit("urgent", 8, members=members, team="other")
    model.order("Expedite", "Trainer/urgent", team="other")
    model.advance(5)
    assert model.running()["urgent"] == ["n3"]


def test_a_tenant_who_cannot_read_nodes_is_shown_it():
    model = with_a_spare()
    objects = {kind: model.api.objects(kind) for kind in (kinds.PODS, kinds.POD_GROUPS)}
    survey = Survey(taken_at=model.engine.parts.timers.now(), unread={"nodes": "forbidden"})
    (row,) = gang_rows(Snapshot(objects, survey, model.config), "default")
    assert (row["spares"]["wanted"], row["spares"]["ready"]) == (1, ["n3"])
