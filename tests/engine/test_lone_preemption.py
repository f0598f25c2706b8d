"""A lone pod's preemption, which the scheduler begins, and rolling updates."""

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.engine.reports.pods import waiting_pod_reports
from extender.memory.objects import pod
from tests.engine.test_preemption import URGENT, budget, uids
from tests.engine.test_work_lost import HOUR, cluster, running
from tests.kit.rigs.preempting import PreemptingModel


def one_gang(config=None):
    model = PreemptingModel(config, n1=2, n2=2)
    model.gang("g", [2, 2], labels={"app": "g"})
    model.phase("Running", "g1", "g2")
    model.advance(10)
    return model


def shown(model):
    return next(filter(None, waiting_pod_reports(model.engine)))["reason"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_gang_is_taken_whole_and_the_room_is_kept(restart):
    model = one_gang()
    model.add(pod("urgent", 1, **URGENT))
    model.advance(1)
    assert (model.terminating(), model.deleted_by_scheduler, shown(model)["code"]) == (["g1", "g2"], [], "Preempting")
    model.add(pod("g3", 2, group="g"), pod("g4", 2, group="g"))
    if restart:
        model.restart_extender()
    model.advance(1)
    model.finish_deletions()
    model.advance(100)
    assert (list(model.bound()), model.counts["Evict"], model.holds) == (["urgent"], 2, [])


def test_a_claim_of_the_same_priority_does_not_take_the_room_that_was_cleared():
    model = one_gang({"claims": {"afterSeconds": 0}})
    model.add(pod("urgent", 1, **URGENT))
    model.advance(1)
    model.gang("rival", [2, 2], preemptionPolicy="Never", **URGENT)
    model.advance(1)
    assert model.reason("rival")["evidence"]["claimedNodes"] == "n1, n2"
    model.finish_deletions()
    model.advance(5)
    assert list(model.bound()) == ["urgent"]


def test_the_gang_that_loses_least_goes():
    model, nodes = cluster(4)
    running(model, "old", nodes[:2], HOUR)
    running(model, "young", nodes[2:], 60)
    model.add(pod("urgent", 1, **URGENT))
    model.advance(1)
    assert model.terminating() == ["young0", "young1"]


@pytest.mark.parametrize(("mode", "deleted_by_scheduler"), [("on", []), ("off", ["young0"])])
def test_whoever_chooses_takes_the_least_loss(mode, deleted_by_scheduler):
    model, nodes = cluster(4, {"preemption": {"mode": mode}})
    running(model, "g", nodes[:2], 1)
    running(model, "old", nodes[2:3], 2 * HOUR, gang=False)
    running(model, "young", nodes[3:], HOUR, gang=False)
    model.add(pod("urgent", 1, **URGENT))
    model.advance(1)
    assert (model.terminating(), model.deleted_by_scheduler) == (["young0"], deleted_by_scheduler)


def test_two_preemptions_in_a_row_do_not_take_the_same_spare():
    model = PreemptingModel({"preemption": {"mode": "off"}}, n1=1, n2=1, n3=1)
    model.gang("g", [1] * 3, minimum=2)
    offer = {node: uids(model, name) for name, node in model.bound().items()}
    (first,) = model.engine.preempt(pod("one", 1, **URGENT), offer)
    del offer[first]
    assert model.engine.preempt(pod("two", 1, **URGENT), offer) == {}


@pytest.mark.parametrize("mode", ["report", "off"])
def test_without_the_right_to_evict_the_pod_waits_and_says_why(mode):
    model = one_gang({"preemption": {"mode": mode}})
    model.add(pod("urgent", 1, **URGENT))
    model.advance(100)
    (event,) = model.events("NotPreempting")
    assert (model.terminating(), f"preemption.mode is {mode}" in event.text) == ([], True)


def test_a_budget_keeps_all_of_a_gang_until_all_of_it_may_go():
    model = one_gang()
    model.add(budget(1, app="g"), pod("urgent", 1, **URGENT))
    model.advance(100)
    assert (model.terminating(), "budgets" in shown(model)["evidence"]["preemption"]) == ([], True)
    model.add(budget(2, app="g"))
    model.advance(31)
    assert model.terminating() == ["g1", "g2"]


def test_the_scheduler_takes_no_young_pod_either():
    model, nodes = cluster(1, {"preemption": {"minRuntimeSeconds": 100}})
    running(model, "young", nodes, 0, gang=False)
    model.add(pod("urgent", 1, **URGENT))
    model.advance(95)
    assert model.terminating() == []
    model.advance(40)
    assert model.terminating() == ["young0"]


def test_a_pod_that_cannot_be_bound_evicts_once():
    model = one_gang()
    denied = Outcome(Result.REFUSED, "a webhook denies it")
    model.apply = lambda it: denied if isinstance(it, Bind) and it.target.name == "urgent" else model.api.apply(it)
    model.add(pod("urgent", 2, **URGENT))
    model.advance(1)
    model.finish_deletions()
    model.advance(5)
    model.add(pod("g3", 2, group="g", nodeName="n1"), pod("g4", 2, group="g", nodeName="n2"))
    model.advance(1000)
    assert (model.terminating(), model.counts["pod_preempted"]) == ([], 1)


def test_the_scheduler_evicts_nobody_for_a_pod_whose_binding_is_denied_until_it_no_longer_is():
    model = PreemptingModel(n1=1)
    denied = Outcome(Result.REFUSED, "a webhook denies it")
    model.apply = lambda write: denied if isinstance(write, Bind) else model.api.apply(write)
    model.add(pod("urgent", 1, **URGENT))
    model.run("low", 1, "n1")
    model.advance(100)
    assert (model.terminating(), "a webhook denies it" in shown(model)["evidence"]["preemption"]) == ([], True)
    model.apply = model.api.apply
    model.restart_scheduler()
    model.advance(5)
    assert model.terminating() == ["low"]


def replica(name, version):
    raw = pod(name, 2, labels={"pod-template-hash": version}, **URGENT)
    raw["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"web-{version}", "uid": version}]
    return raw


@pytest.mark.parametrize("surge", [False, True])
def test_a_rolling_update_kills_no_new_gang_for_each_replica(surge):
    model = PreemptingModel(**{f"n{number}": 2 for number in range(8)})
    model.add(*(replica(f"old{number}", "a") for number in range(4)))
    for name in "abcdef":
        model.gang(name, [1] * 2)
    model.advance(10)
    if surge:
        model.add(replica("new4", "b"))
        model.advance(3)
        model.finish_deletions()
    for number in range(4):
        model.advance(3)
        model.api.terminate("default", f"old{number}")
        new = [replica(f"new{number}", "b")] * (not surge or number < 3)
        model.add(*new if surge else ())
        model.advance(3)
        model.finish_deletions()
        model.advance(2)
        model.add(*() if surge else new)
    model.advance(10)
    assert (len(model.bound("new")), model.counts["Evict"], model.deleted_by_scheduler) == (4, 2 * surge, [])
    assert (len(model.bound()), model.holds) == (12, [])
