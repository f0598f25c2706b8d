"""What happens when a hold or a commit is disturbed."""

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.engine.reports.gangs import totals
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import mounting, pod_term, spread
from tests.kit.model import Model

GATE = [{"name": "gangway.dev/gang"}]


def fail_bindings(model, *names, applied=False):
    def apply(write):
        if isinstance(write, Bind) and write.target.name in names:
            if applied:
                model.api.apply(write)
            return Outcome(Result.UNKNOWN if applied else Result.FAILED, "HTTP 500")
        return model.api.apply(write)

    model.apply = apply


def never_offer(model, *names):
    """The scheduler refuses these pods everywhere, for a reason that the engine does not model."""
    feasible = type(model).feasible
    model.feasible = lambda member: feasible(model, member) & (member.name not in names)


def holding(config=None, **nodes):
    """Gang a of three, with two members held and the third not offered."""
    model = Model(config, **nodes)
    never_offer(model, "a3")
    model.gang("a", [2, 2, 2])
    assert (model.report("a")["state"], len(model.calls)) == ("Reserved", 2)
    return model


def let_the_last_come(model):
    never_offer(model)
    model.restart_scheduler()
    model.advance(5)


def test_a_failed_binding_is_finished_and_no_rival_takes_its_room():
    model = Model(n1=4)
    fail_bindings(model, "a3")
    model.gang("a", [1] * 4)
    model.add(pod("rival", 1, priority=100, preemptionPolicy="Never"))
    model.advance(20)
    assert (sorted(model.bound()), model.report("a")["state"]) == (["a1", "a2", "a4"], "PartlyBound")
    fail_bindings(model)
    model.advance(2)
    assert (sorted(model.bound()), model.report("a")["state"]) == (["a1", "a2", "a3", "a4"], "Started")


def test_a_gang_that_stays_partly_bound_says_so_in_an_event_its_status_and_a_metric():
    model = Model({"gangs": {"evictPartlyBound": False}}, n1=4)
    fail_bindings(model, "a3")
    model.gang("a", [1] * 4)
    model.advance(59)
    assert (model.events("PartlyBound"), totals(model.engine).partly_bound_overdue) == ([], 0)
    model.advance(5)
    assert "3 of 4 members have a node" in model.events("PartlyBound")[0].text
    assert (model.group("a")["status"]["phase"], totals(model.engine).partly_bound_overdue) == ("Unknown", 1)
    assert len(model.bound()) == 3


@pytest.mark.parametrize("restart", [False, True])
def test_the_bound_part_is_evicted_on_request(restart):
    model = Model({"gangs": {"evictPartlyBound": True}}, n1=4)
    model.clock.now += 0.5
    fail_bindings(model, "a3")
    model.gang("a", [1] * 4)
    if restart:
        model.restart_extender()
    model.advance(65)
    assert (model.bound(), len(model.events("EvictingBoundPart"))) == ({}, 1)


@pytest.mark.parametrize("record_lost", [False, True])
def test_a_gang_that_had_started_is_never_evicted(record_lost):
    model = Model({"gangs": {"evictPartlyBound": True}}, n1=4)
    model.gang("a", [1] * 4)
    model.advance(5)
    model.remove("a4")
    if record_lost:
        model.api.update(kinds.POD_GROUPS, "default", "a", {"metadata": {"annotations": None}})
    model.restart_extender()
    model.advance(600)
    assert len(model.bound()) == 3


def test_a_lost_reply_counts_the_pod_once_and_binding_again_is_harmless():
    model = Model(n1=2, n2=0)
    fail_bindings(model, "a1", applied=True)
    model.gang("a", [1, 1])
    model.advance(3)
    assert (model.per_node(), model.holds) == ({"n1": 2}, [])
    uid = model.get("a1")["metadata"]["uid"]
    for call, (target, given) in enumerate([("n1", uid), ("n2", uid), ("n1", "other-uid")], 1000):
        model.engine.bind(call, "default", "a1", given, target)
    assert [answer.error.partition(":")[0] for answer in model.engine.take_effects()] == ["", "AlreadyBound", "PodGone"]


def test_a_new_process_finishes_a_cut_commit_before_an_older_gang_of_higher_priority():
    model = Model(n1=4)
    model.writes_stalled = True
    model.gang("a", [1] * 4)
    model.write_one()  # the dry run
    model.settle()
    model.write_one()
    model.write_one()
    model.api.create(kinds.POD_GROUPS, pod_group("b", 2))
    for name in ("b1", "b2"):
        model.api.create(kinds.PODS, pod(name, 1, group="b", priority=9, preemptionPolicy="Never"))
    model.restart_extender()
    model.writes_stalled = False
    model.advance(5)
    assert sorted(model.bound()) == ["a1", "a2", "a3", "a4"]


@pytest.mark.parametrize("restart", ["restart_extender", "restart_scheduler"])
def test_a_restart_during_the_hold_binds_nothing_and_then_everything(restart):
    model = holding(n1=8)
    getattr(model, restart)()
    model.advance(5)
    assert model.bound() == {}
    let_the_last_come(model)
    assert len(model.bound()) == 3


@pytest.mark.parametrize(
    "disturb",
    [
        lambda model, name: model.remove(name, kind=kinds.NODES),
        lambda model, name: model.patch(name, {"spec": {"unschedulable": True}}, kinds.NODES),
        lambda model, name: model.run("foreign", 4, name, scheduler="other"),
    ],
    ids=["deleted", "cordoned", "taken"],
)
def test_a_plan_is_repaired_when_its_node_is_lost(disturb):
    model = holding(n1=8, n2=8)
    disturb(model, "n1")
    let_the_last_come(model)
    assert len(model.bound("a")) == 3
    assert model.per_node("a").get("n1", 0) <= 2 * ("foreign" in model.bound())


@pytest.mark.parametrize(
    ("name", "kind", "told"), [("a3", kinds.PODS, "2 of 3 members exist"), ("a", kinds.POD_GROUPS, "does not exist")]
)
def test_held_calls_are_answered_when_a_member_or_the_group_is_deleted(name, kind, told):
    model = holding(n1=8)
    model.remove(name, kind=kind)
    assert (model.calls, model.holds, model.bound()) == ({}, [], {})
    assert told in model.failure("a1")


def test_after_a_timeout_no_room_is_held_until_the_missing_member_is_offered():
    model = holding(n1=8)
    model.advance(61)
    for _ in range(10):
        assert (model.calls, model.holds) == ({}, [])
        model.advance(60)
    assert "member a3 is blocked" in model.failure("a1")
    let_the_last_come(model)
    assert len(model.bound()) == 3


@pytest.mark.parametrize("refused_before", [False, True])
def test_a_gang_that_timed_out_in_the_schedulers_backlog_starts_when_its_turn_comes(refused_before):
    model = Model(n1=2 if refused_before else 4)
    if refused_before:
        model.gang("a", [2, 2])
    model._schedule_one = model._backoff.clear  # it tries no pod
    model.add(node("n1", 4)) if refused_before else model.gang("a", [2, 2])
    model.advance(61)
    assert model.holds == []
    assert model.engine.filter(model.get("a1"), ["n1"]).passed == ["n1"]


def test_the_deadline_is_extended_while_a_volume_is_provisioned_but_not_for_ever():
    model = Model(n1=4)
    late = {"kind": "StorageClass", "metadata": {"name": "late"}, "volumeBindingMode": "WaitForFirstConsumer"}
    model.add(
        late, {"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {"storageClassName": "late"}}
    )
    never_offer(model, "a2")
    model.gang("a", [1], minimum=2)
    model.add(pod("a2", 1, group="a", volumes=mounting("data")))
    assert model.engine.filter(model.get("a2"), ["n1"]).passed == ["n1"]
    model.advance(800)
    assert len(model.calls) == 1
    model.advance(101)
    assert model.failure("a1").startswith("TimedOut")


def test_a_node_that_the_scheduler_refuses_is_planned_around():
    model = Model()
    model.add(*(node(f"n{number}", 4) for number in range(150)))
    feasible = model.feasible
    model.feasible = lambda member: feasible(member) & (model.view.nodes.domains("kubernetes.io/hostname").ids > 2)
    model.gang("a", [2, 2])
    model.advance(5)
    assert list(model.per_node().values()) == [2]


def test_members_that_spread_and_could_go_anywhere_are_never_nominated():
    model = Model()
    model.add(*(node(f"n{number}", 4, labels={"zone": "abc"[number % 3]}) for number in range(300)))
    model.gang("a", [1] * 8, labels={"app": "a"}, topologySpreadConstraints=spread("zone", app="a"))
    assert (len(model.bound()), model.counts["Wake"]) == (8, 0)


def test_stopping_answers_held_calls_and_withdraws_nominations():
    model = holding(**{f"n{number}": 8 for number in range(150)})
    assert model.nominations()
    model.engine.deactivate("Gangway is stopping", clean_up=True)
    model.settle()
    assert (model.calls, model.holds, model.nominations()) == ({}, [], {})
    assert model.engine.filter(model.get("a1"), ["n1"]).error == "NotReady: Gangway is stopping"


def test_a_leader_that_steps_down_writes_nothing_more():
    model = holding(**{f"n{number}": 8 for number in range(150)})
    before = sum(model.counts[write] for write in ("Wake", "Annotate", "WriteStatus", "RecordEvent", "Bind"))
    model.engine.deactivate("not the leader")
    model.remove("a2")
    model.advance(120)
    assert sum(model.counts[write] for write in ("Wake", "Annotate", "WriteStatus", "RecordEvent", "Bind")) == before


def test_a_relist_notices_a_pod_that_was_made_again_under_its_name():
    model = Model(n1=8)
    model.run("job", 8, "n1")
    model.watch_stalled = True
    model.remove("job")
    model.add(pod("job", 8))
    assert model.bound() == {}
    model.relist()
    model.watch_stalled = False
    model.advance(2)
    assert model.bound() == {"job": "n1"}


def test_a_relist_keeps_a_pod_that_was_bound_while_it_ran():
    model = Model(n1=1)
    model.watch_stalled = True
    model.engine.begin_list(kinds.PODS)
    model.add(pod("first", 1))
    model.engine.end_list(kinds.PODS)
    assert model.engine.filter(pod("second", 1), ["n1"]).passed == []


def sibling_gang(model, **spec):
    model.add(pod_group("a", 3))
    for name in ("a1", "a2"):
        model.add(pod(name, 1, group="a", affinity={"podAffinity": pod_term(role="head")}, **spec))
    model.add(pod("a-head", 1, group="a", labels={"role": "head"}, **spec))


def test_gated_members_with_affinity_to_a_sibling_are_let_in_after_it():
    model = Model(n1=2, n2=4)
    sibling_gang(model, schedulingGates=GATE)
    assert model.per_node() == {"n2": 3}


def test_members_that_sleep_through_their_wake_are_refused_with_that_reason():
    model = Model(n1=4)
    sibling_gang(model)
    model.advance(6)
    assert (model.bound(), model.holds, model.reason("a")["code"]) == ({}, [], "SiblingAffinity")
