"""Nobody dies for nothing: gangs and lone pods preempt through the Eviction API, or else the scheduler is steered."""

import pytest

from extender.memory.objects import pod
from tests.e2e.scenarios.stage import URGENT, urgent_class


@pytest.fixture(autouse=True)
def priorities(stage):
    stage.api.create_all([urgent_class(), urgent_class("polite", preemptionPolicy="Never")])


def test_only_a_gang_that_then_fits_evicts_and_it_does_so_once_however_slow_its_victims(stage):
    stage.add_nodes(n1=2, n2=2)
    victims = stage.occupy("n1", 2) + stage.occupy("n2", 2)
    hopeless = stage.submit("a", 3, 2, **URGENT)
    polite = stage.submit("polite", 2, 2, priorityClassName="polite")
    stage.wait_unschedulable(*hopeless, *polite)
    stage.wait_reason("a", "NeverFits")
    assert "Never" in stage.wait_reason("polite", "NoRoom")["evidence"]["preemption"]
    assert not stage.terminating()
    stage.delete(*polite)

    members = stage.submit("b", 2, 2, group={"scheduleTimeoutSeconds": 5}, **URGENT)
    stage.wait_until(lambda: stage.terminating() == victims, "the victims are told to go")
    assert sorted(stage.annotation("b", "victims")["victims"].values()) == [f"default/{name}" for name in victims]
    stage.wait_event(victims[0], "Preempted", "gang default/b", "pods")

    # The room that opens first is kept, also by a new process, and also past the gang's own timeout.
    stage.delete(*victims[:3])
    stage.api.create(pod("rival", 1))
    stage.restart_gangway()
    stage.stays(lambda: stage.placements().keys() == {victims[3]}, "nothing binds while a victim is left", 6)
    stage.api.patch("podgroups", "b", {"spec": {"scheduleTimeoutSeconds": None}})
    stage.kubelet.finish_deletions()

    assert stage.wait_bound(*members) == stage.placements()
    assert stage.evictions() == victims


@pytest.mark.one_version
def test_a_gang_takes_spare_members_first_and_otherwise_a_whole_gang(stage):
    stage.add_nodes(n1=2)
    whole = stage.run("whole", 2)
    stage.add_nodes(n2=4)
    stage.run("elastic", 2, pods=4)

    with stage.kubelet.finishing_deletions():
        stage.wait_bound(*stage.submit("a", 2, **URGENT))
        assert stage.spread_of("whole") == {"n1": 2}
        assert stage.spread_of("elastic") == {"n2": 2}

        stage.wait_bound(*stage.submit("b", 1, **URGENT))
        stage.wait_until(lambda: len(stage.placements()) == 5, "no gang is left below its minimum")
    assert {len(whole), 0} == {stage.spread_of(name).total() for name in ("whole", "elastic")}


def test_victims_are_checked_against_their_budget_together(stage):
    stage.start_controllers(["disruption"], wait=False)
    stage.add_nodes(n1=2, n2=2)
    labels = {"app": "web"}
    victims = stage.occupy("n1", gpus=2, labels=labels) + stage.occupy("n2", gpus=2, labels=labels)
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    stage.api.create(budget)
    stage.wait_status("web", "poddisruptionbudgets", disruptionsAllowed=1)

    members = stage.submit("a", 2, 2, **URGENT)

    stage.wait_until(lambda: "budgets" in stage.wait_reason("a", "NoRoom")["evidence"].get("preemption", ""), "why")
    stage.wait_unschedulable(*members)
    assert not stage.evictions() and not stage.terminating()

    stage.api.patch("poddisruptionbudgets", "web", {"spec": {"minAvailable": 0}})
    with stage.kubelet.finishing_deletions():
        stage.wait_bound(*members)
    assert sorted(set(stage.evictions())) == victims


@pytest.mark.one_version
def test_a_victim_whose_eviction_admission_denies_is_left_out_before_anybody_goes(stage):
    stage.add_nodes(n0=2, n1=2, n2=2)
    stage.api.create(urgent_class("middling", value=50))
    stage.occupy("n0", gpus=2, priorityClassName="middling")  # so that n1 is among the first choice
    stage.occupy("n1", gpus=2)
    stage.occupy("n2", gpus=2)
    stage.deny("eviction", "on-n1-0", {"apiVersion": "policy/v1", "kind": "Eviction"})

    with stage.kubelet.finishing_deletions():
        placed = stage.wait_bound(*stage.submit("a", 2, 2, **URGENT))

    assert sorted(placed.values()) == ["n0", "n2"]
    assert stage.proxy.seen("DRYRUN", "/on-n1-0/eviction$")
    assert stage.evictions() == ["on-n0-0", "on-n2-0"]


@pytest.mark.one_version
def test_nobody_is_evicted_if_admission_denies_a_victim_that_the_gang_cannot_do_without(stage):
    stage.add_nodes(n0=2, n1=2)
    stage.occupy("n0", gpus=2)
    stage.occupy("n1", gpus=2)
    stage.deny("eviction", "on-n1-0", {"apiVersion": "policy/v1", "kind": "Eviction"})

    members = stage.submit("a", 2, 2, **URGENT)

    stage.wait_until(lambda: stage.proxy.seen("DRYRUN", "/on-n1-0/eviction$"), "the eviction is tried")
    stage.wait_reason("a", "NoRoom")
    stage.wait_unschedulable(*members)
    assert not stage.evictions() and not stage.terminating()


@pytest.mark.parametrize(
    "way",
    [
        "EvictionByEvictionAPI",
        pytest.param("PreemptionByScheduler", marks=pytest.mark.serving({"preemption": {"mode": "off"}})),
    ],
)
def test_a_lone_pod_takes_a_spare_member_and_spares_a_gang_at_its_minimum(stage, way):
    stage.add_nodes(n1=4)
    stage.run("a", 2, pods=4)
    stage.add_nodes(n2=2)
    stage.run("b", 2)  # started last, which makes it the scheduler's own choice

    stage.api.create(pod("urgent", 1, **URGENT))
    (victim,) = stage.wait_until(stage.terminating, "a pod is told to go")
    conditions = stage.api.get("pods", victim)["status"]["conditions"]
    assert [each["reason"] for each in conditions if each["type"] == "DisruptionTarget"] == [way]
    stage.kubelet.finish_deletions()

    assert stage.wait_bound("urgent") == {"urgent": "n1"}
    assert (stage.spread_of("a"), stage.spread_of("b")) == ({"n1": 3}, {"n2": 2})
    assert stage.evictions() == ([victim] if way == "EvictionByEvictionAPI" else [])


def test_a_higher_priority_takes_a_held_gangs_room_and_no_held_member_is_deleted(stage):
    stage.add_nodes(n1=3)
    members, rule = stage.hold("a", 3)

    stage.api.create(pod("urgent", 3, **URGENT))
    stage.wait_bound("urgent")
    rule.lift()

    assert all(stage.api.get("pods", name) for name in members)
    stage.delete("urgent")
    stage.wait_bound(*members)


def test_a_gang_of_higher_priority_displaces_a_reserved_one(stage):
    stage.add_nodes(n1=2, n2=2)
    members, rule = stage.hold("a", 4)

    urgent = stage.submit("b", 2, 2, **URGENT)

    assert stage.wait_bound(*urgent) == stage.placements()
    rule.lift()
    stage.delete(*urgent)
    stage.wait_bound(*members)


@pytest.mark.one_version
@pytest.mark.serving({"preemption": {"mode": "report"}})
def test_in_report_mode_the_victims_are_only_named(stage):
    stage.add_nodes(n1=2)
    stage.occupy("n1", 2)
    members = stage.submit("a", 2, **URGENT)

    stage.wait_event("a", "WouldPreempt", "default/on-n1-0, default/on-n1-1")
    stage.wait_unschedulable(*members)
    assert not stage.evictions() and not stage.terminating()
