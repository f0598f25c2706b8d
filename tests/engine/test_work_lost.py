"""Which victims are chosen, and what becomes of them."""

import json

import pytest

from extender.engine.effects import Annotate, Outcome, Result
from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.objects.pods import format_time
from tests.engine.test_preemption import URGENT, budget
from tests.kit.model.api_faults import is_real_eviction
from tests.kit.rigs.preempting import PreemptingModel

HOUR = 3600


def member(job, number, size, gpus=1, **spec):
    raw = pod(f"{job}{number}", gpus, annotations={"gangway.dev/min-member": str(size)}, **spec)
    raw["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job}]
    return raw


def running(model, name, nodes, seconds, gpus=8, *, gang=True, **spec):
    """One pod on each of these nodes, which has run for so long."""
    status = {"phase": "Running", "startTime": format_time(model.clock.now - seconds)}
    for number, on in enumerate(nodes):
        raw = member(name, number, len(nodes), gpus, **spec) if gang else pod(f"{name}{number}", gpus, **spec)
        model.api.create(kinds.PODS, raw | {"spec": raw["spec"] | {"nodeName": on}, "status": status})


def cluster(count, config=None, rack_size=1):
    model, names = PreemptingModel(config), [f"n{number:03}" for number in range(count)]
    model.add(*(node(name, 8, labels={"rack": f"r{number // rack_size}"}) for number, name in enumerate(names)))
    return model, names


def victims_of(model, gpus, **options):
    model.gang("urgent", gpus, **URGENT, **options)
    model.advance(1)
    return sorted({name.rstrip("0123456789") for name in model.terminating()})


def test_four_small_sweeps_go_before_one_long_run():
    model, nodes = cluster(12)
    running(model, "long", nodes[:8], 20 * HOUR)
    for name, on in zip("abcd", nodes[8:], strict=True):
        running(model, name, [on] * 8, 600, gpus=1)
    assert victims_of(model, [8] * 4) == list("abcd")


def test_one_wide_gang_goes_where_the_narrow_ones_together_would_lose_more():
    model, nodes = cluster(8)
    running(model, "wide", nodes[4:], HOUR)
    for name, on in zip("abcd", nodes, strict=False):
        running(model, name, [on] * 2, 2 * HOUR, gpus=4)
    assert victims_of(model, [8] * 4) == ["wide"]


def test_of_gangs_that_lose_the_same_no_more_end_than_must():
    model, nodes = cluster(8)
    for number, name in enumerate("abcd"):
        running(model, name, nodes[number::4], HOUR)
    assert len(victims_of(model, [8] * 2)) == 1


@pytest.mark.parametrize(("gang_priority", "victim"), [(0, "young"), (5, "old")])
def test_a_young_gang_goes_before_an_old_lone_pod_unless_it_outranks_it(gang_priority, victim):
    model, nodes = cluster(2)
    running(model, "old", nodes[:1], 20 * HOUR, gang=False)
    running(model, "young", nodes[1:] * 2, 60, gpus=4, priority=gang_priority)
    assert victims_of(model, [8]) == [victim]


@pytest.mark.parametrize("count", [8, 200])
@pytest.mark.parametrize("topology", [{}, {"gangway.dev/required-topology": "rack"}], ids=["anywhere", "in a rack"])
def test_the_cheapest_are_found_at_the_far_end_of_the_cluster(count, topology):
    model, nodes = cluster(count, rack_size=2)
    running(model, "old", nodes[:-2], HOUR, gang=False)
    running(model, "young", nodes[-2:], 60, gang=False)
    assert victims_of(model, [8, 8], group={"annotations": topology}) == ["young"]


def test_a_wish_to_be_close_does_not_cost_more_work():
    model, nodes = cluster(4, {"topology": {"levels": ["rack"]}}, rack_size=2)
    running(model, "old", nodes[::2], HOUR, gang=False)
    running(model, "young", nodes[1::2], 60, gang=False)
    assert victims_of(model, [8, 8]) == ["young"]


def test_workers_are_spare_although_their_master_is_not():
    model, _ = cluster(1)
    roles = [("master", 1), *[("worker", 1)] * 3]
    marks = ({"gangway.dev/role": role, "gangway.dev/role-min-member": str(least)} for role, least in roles)
    model.gang("g", [], minimum=2)
    model.add(*(pod(f"{each['gangway.dev/role']}{n}", 2, group="g", annotations=each) for n, each in enumerate(marks)))
    model.advance(3)
    assert (victims_of(model, [4]), len(model.terminating())) == (["worker"], 2)


def test_the_young_are_protected_until_they_have_run_and_a_new_member_makes_no_gang_young():
    model, nodes = cluster(2, {"preemption": {"minRuntimeSeconds": 600}})
    running(model, "g", nodes, 500)
    assert victims_of(model, [8]) == []
    assert "minRuntimeSeconds" in model.reason("urgent")["evidence"]["preemption"]
    model.advance(90)
    model.patch("g1", {"status": {"startTime": format_time(model.clock.now)}})
    model.advance(20)
    assert model.terminating() == ["g0", "g1"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_preempted_gang_keeps_its_age_when_it_is_made_again(restart):
    model = PreemptingModel(n1=2)
    model.add(member("old", 1, 2), member("old", 2, 2))
    for turn in (1, 2):
        model.advance(60)
        model.add(member("later", 1, 2), member("later", 2, 2)) if turn == 1 else None
        model.advance(60)
        model.gang(f"urgent{turn}-", [2], **URGENT)
        model.finish_deletions()
        model.advance(5)
        model.add(member("old", 10 * turn, 2), member("old", 10 * turn + 1, 2))
        if restart:
            model.restart_extender()
        model.advance(5)
        assert model.report("old")["evicted"]["why"] == f"to make room for gang default/urgent{turn}-"
        model.remove(f"urgent{turn}-1")
        model.advance(5)
        assert (len(model.bound("old")), model.bound("later")) == (2, {})


def test_victims_owners_get_one_event_each():
    model, events = PreemptingModel(n1=2), []
    model.apply = lambda write: events.append(write) or model.api.apply(write)
    model.add(member("old", 1, 2), member("old", 2, 2))
    model.gang("a", [2], **URGENT)
    (told,) = (each for each in events if each.target.kind.name == "Job")
    assert (told.target.kind.api_version, told.target.uid) == ("batch/v1", "old")
    assert (told.reason, told.text) == ("Preempted", "Evicted 2 pods to make room for gang default/a")


def test_a_budget_that_tightens_while_the_victims_are_recorded_saves_them_all():
    model, nodes = cluster(2)
    running(model, "guarded", nodes[:1] * 2, 60, gpus=4, gang=False, labels={"app": "web"})
    running(model, "other", nodes[1:], HOUR, gang=False)
    model.add(budget(2, app="web"))

    def tighten(write):
        if isinstance(write, Annotate) and "guarded" in (write.annotations.get("gangway.dev/victims") or ""):
            model.engine.put(kinds.BUDGETS, model.api.create(kinds.BUDGETS, budget(1, app="web")))
        return model.api.apply(write)

    model.apply = tighten
    assert victims_of(model, [8]) == []
    model.advance(10)
    assert model.terminating() == ["other0"]


def test_a_gang_that_went_in_part_goes_whole_although_its_preemptor_is_gone():
    model = PreemptingModel(n1=1, n2=1)
    model.gang("g", [1, 1])
    model.advance(10)
    refusals = [Outcome(Result.REFUSED, "not now")]
    model.apply = lambda write: refusals.pop() if refusals and is_real_eviction(write) else model.api.apply(write)
    model.gang("a", [1], **URGENT)
    model.remove("a1")
    model.advance(10)
    assert model.terminating() == ["g1", "g2"]


def test_a_record_that_names_the_evicted_gang_as_released_versions_did_is_still_read():
    model = PreemptingModel(n1=2)
    model.gang("urgent", [2], **URGENT)
    model.add(member("old", 1, 2), member("old", 2, 2))
    key = model.engine.parts.gangs.named("default", "old").key
    entry = {"at": format_time(model.clock.now), "created": format_time(model.clock.now - 600), "why": "long ago"}
    message = json.dumps({f"{key.dialect.name}/default/old/old": entry})
    condition = {"type": "gangway.dev/EvictedGangs", "status": "True", "message": message}
    model.patch("urgent1", {"status": {"conditions": [condition]}})
    model.restart_extender()
    model.advance(5)
    assert model.report("old")["evicted"]["why"] == "long ago"


@pytest.mark.parametrize("stale", [0, 1])
def test_a_scheduler_that_still_sees_a_victim_does_not_cost_the_preemptor_its_room(stale):
    model = PreemptingModel(n1=2, n2=2)
    model.api.eviction_grace = 0
    model.gang("victim", [2, 2])
    model.gang("queued", [2, 2])
    feasible, until = model.feasible, model.clock.now + 0.5

    def lagging(member):
        mask = feasible(member)
        if member.name.startswith("urgent") and model.clock.now < until and not model.bound("victim"):
            mask[stale], mask[1 - stale] = False, True
        return mask

    model.feasible = lagging
    model.gang("urgent", [2, 2], **URGENT)
    model.advance(15)
    assert sorted(model.bound()) == ["urgent1", "urgent2"]


def test_when_the_oldest_of_like_pods_goes_the_next_is_told_why_nobody_is_evicted():
    model = PreemptingModel({"preemption": {"minRuntimeSeconds": 3600}}, n1=2)
    model.gang("running", [2])
    model.add(pod("first", 2, **URGENT), pod("second", 2, **URGENT))
    model.advance(30)
    model.remove("first")
    model.advance(30)
    assert [event.target.name for event in model.events("NotPreempting")] == ["first", "second"]
