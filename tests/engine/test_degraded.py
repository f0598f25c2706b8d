"""A gang that has started, and loses members or a node."""

import pytest

from extender.engine.effects import Evict, Outcome, Result
from extender.engine.reports.gangs import totals
from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from tests.engine.test_preemption import budget
from tests.kit.rigs.preempting import PreemptingModel

RESTART = {"gangs": {"onDegraded": "restart", "degradedSeconds": 60}}
IN_A_RACK = {"gangway.dev/required-topology": "rack"}


def in_rack_a(config=None, spare_nodes=3, **annotations):
    """Gang `g` fills the three nodes of rack a."""
    model = PreemptingModel(config)
    model.add(*(node(f"a{n}", 2, labels={"rack": "a"}) for n in (1, 2, 3)))
    model.gang("g", [2] * 3, group={"annotations": IN_A_RACK | annotations}, labels={"app": "g"})
    model.phase("Running", "g1", "g2", "g3")
    model.add(*(node(f"b{n}", 2, labels={"rack": "b"}) for n in range(1, spare_nodes + 1)))
    model.advance(10)
    return model


def lose_a_member(model, *, replaced=True):
    model.kill(model.bound()["g1"])
    model.api.terminate("default", "g1")
    model.add(*[pod("g4", 2, group="g")] * replaced)


def evicted(model):
    return [name for name in model.terminating() if name != "g1"]


@pytest.mark.parametrize("taint", ["unreachable", "not-ready", "out-of-service"])
def test_a_member_on_a_dead_node_degrades_its_gang_until_the_node_is_back(taint):
    model = in_rack_a()
    model.kill(dead := model.bound()["g1"], taint)
    model.advance(5)
    reason, now = model.reason("g"), totals(model.engine)
    assert reason["text"] == f"gang default/g is degraded: 2 of 3 members run; member g1 is on the dead node {dead}"
    assert (model.report("g")["state"], now.degraded, now.idle_devices) == ("Started", 1, {GPU: 4})
    assert (len(model.events("Degraded")), now.longest_wait_seconds) == (1, 0)
    model.kill(dead, None)
    model.advance(5)
    assert (model.reason("g"), totals(model.engine).idle_devices) == (None, {GPU: 0})
    assert "gangway.dev/reason" not in model.group("g")["metadata"]["annotations"]


def test_a_deleted_node_is_dead_and_a_cordoned_one_is_not():
    model = in_rack_a()
    model.patch("a1", {"spec": {"unschedulable": True}}, kinds.NODES)
    assert model.reason("g") is None
    model.remove("a1", kind=kinds.NODES)
    assert model.reason("g")["evidence"]["deadNodes"] == "a1"


def test_a_gang_that_keeps_its_minimum_beside_a_dead_node_has_no_idle_devices_and_is_left_alone():
    model = PreemptingModel(RESTART, n1=1, n2=1, n3=1)
    model.gang("g", [1] * 3, minimum=2)
    model.kill("n1")
    model.advance(300)
    assert (model.reason("g")["code"], totals(model.engine).idle_devices) == ("Degraded", {GPU: 0})
    assert not model.terminating()


def test_successes_a_raised_minimum_and_a_prompt_replacement_raise_no_alarm():
    model = PreemptingModel(n1=4)
    model.gang("g", [1] * 3)
    model.remove("g1")
    model.advance(1)
    model.add(pod("g4", 1, group="g"))
    model.phase("Succeeded", "g2")
    model.patch("g", {"spec": {"minMember": 9}}, kinds.POD_GROUPS)
    model.advance(30)
    assert (totals(model.engine).degraded, model.events("Degraded")) == (0, [])


def test_it_is_only_reported_by_default_and_claims_no_node_that_its_own_members_fill():
    model = in_rack_a({"claims": {"afterSeconds": 5}})
    lose_a_member(model)
    model.advance(900)
    reason = model.reason("g")
    assert (reason["code"], reason["evidence"]["cause"]) == ("Degraded", "NoDomainFits")
    assert (evicted(model), model.holds) == ([], [])

    model.add(node("a4", 2, labels={"rack": "a"}), pod("other", 2, nodeName="a4"))
    model.advance(10)
    assert model.reason("g")["evidence"]["claimedNodes"] == "a4"


@pytest.mark.parametrize(
    ("config", "annotations"),
    [(RESTART, {}), ({"gangs": {"degradedSeconds": 60}}, {"gangway.dev/on-degraded": "restart"})],
)
def test_a_restart_comes_once_after_the_wait_and_keeps_the_room(config, annotations):
    model = in_rack_a(config, **annotations)
    lose_a_member(model)
    model.advance(40)
    model.restart_extender()
    model.advance(15)
    assert evicted(model) == []
    model.advance(10)
    assert evicted(model) == ["g2", "g3"]

    model.gang("rival", [2] * 3, group={"annotations": IN_A_RACK})
    model.remove("g2", "g3")
    model.advance(620)
    assert model.bound("rival") == {}
    model.add(pod("g5", 2, group="g"), pod("g6", 2, group="g"))
    model.advance(300)
    assert sorted(model.bound()[name] for name in ("g4", "g5", "g6")) == ["b1", "b2", "b3"]
    assert (model.counts["Evict"], model.counts["gang_restarted"], model.reason("g")) == (2, 1, None)


def test_the_room_of_a_gang_that_is_not_made_again_is_given_up():
    model = in_rack_a(RESTART)
    lose_a_member(model)
    model.advance(70)
    model.gang("rival", [2] * 3, group={"annotations": IN_A_RACK})
    model.remove("g2", "g3")
    model.advance(670)
    assert (len(model.bound("rival")), model.holds) == (3, [])


def test_the_annotation_report_overrides_the_setting():
    model = in_rack_a(RESTART, **{"gangway.dev/on-degraded": "report"})
    lose_a_member(model)
    model.advance(300)
    assert evicted(model) == []


def test_no_restart_until_the_whole_gang_fits():
    model = in_rack_a(RESTART, spare_nodes=2)
    lose_a_member(model)
    model.advance(300)
    assert (evicted(model), model.reason("g")["evidence"]["restart"]) == ([], "the whole gang has no room either")
    model.add(node("b3", 2, labels={"rack": "b"}))
    assert evicted(model) == ["g2", "g3"]


def test_a_restart_where_the_replacement_could_never_fit_beside_the_rest():
    model = PreemptingModel(RESTART)
    model.add(node("a0", labels={"rack": "a"}), node("a1", 2, cpu=1, labels={"rack": "a"}))
    model.gang("g", [2, 0], group={"annotations": IN_A_RACK})
    model.add(node("b1", 2, labels={"rack": "b"}))
    model.remove("a1", kind=kinds.NODES)
    model.remove("g1")
    model.add(pod("g3", 2, group="g"))
    model.advance(70)
    assert evicted(model) == ["g2"]


def test_no_restart_while_the_controller_replaces_nobody():
    model = in_rack_a(RESTART)
    lose_a_member(model, replaced=False)
    model.advance(300)
    assert evicted(model) == []
    assert "replacement" in model.reason("g")["evidence"]["restart"]


def test_a_member_that_stays_on_its_dead_node_goes_first_and_a_replacement_that_fits_spares_the_rest():
    model = in_rack_a(RESTART)
    model.kill(model.bound()["g1"])
    model.advance(70)
    assert model.terminating() == ["g1"]
    model.add(node("a4", 2, labels={"rack": "a"}), pod("g4", 2, group="g"))
    model.advance(10)
    model.phase("Running", "g4")
    model.advance(300)
    assert (evicted(model), model.bound()["g4"], model.reason("g")) == ([], "a4", None)


def test_nobody_is_evicted_from_a_node_that_kubernetes_has_not_given_up():
    model = in_rack_a(RESTART)
    model.patch(
        "a1", {"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}}, kinds.NODES
    )
    model.advance(300)
    assert (model.reason("g")["code"], model.terminating()) == ("Degraded", [])


def test_a_budget_that_would_stop_a_restart_halfway_stops_all_of_it():
    model = in_rack_a(RESTART)
    model.add(budget(1, app="g"))
    lose_a_member(model)
    model.advance(100)
    assert (evicted(model), model.reason("g")["evidence"]["restart"]) == ([], "a disruption budget forbids it")
    model.add(budget(2, app="g"))
    model.advance(6)
    assert evicted(model) == ["g2", "g3"]


def test_without_the_right_to_evict_the_annotation_says_what_is_lacking():
    model = in_rack_a({"preemption": {"mode": "off"}}, **{"gangway.dev/on-degraded": "restart"})
    lose_a_member(model)
    model.advance(400)
    assert (evicted(model), "may evict nobody" in model.reason("g")["evidence"]["restart"]) == ([], True)


def test_a_successor_finishes_a_restart():
    model = in_rack_a(RESTART)
    lose_a_member(model)

    def refuse_g3(write):
        refused = isinstance(write, Evict) and write.target.name == "g3"
        return Outcome(Result.REFUSED, "no") if refused else model.api.apply(write)

    model.apply = refuse_g3
    model.advance(70)
    assert model.reason("g")["evidence"]["restart"] == "an eviction was refused: default/g3: no"
    model.apply = model.api.apply
    model.restart_extender()
    model.advance(1)
    assert evicted(model) == ["g2", "g3"]
    assert model.report("g")["evicted"]["why"] == "to restart the degraded gang whole"
