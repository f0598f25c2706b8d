"""Cases from the tests and documents of scheduler-plugins, Volcano and Kueue, and what their users have reported."""

from itertools import count

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.memory.objects import GPU, node
from tests.kit.builders.quotas import queue, quota
from tests.kit.rigs.quotas import Sharing

PROTECTED = {"annotations": {"volcano.sh/preemptable": "false"}}


@pytest.fixture(params=["lone pod", "gang"])
def ask(request):
    """Submits one pod, alone or as a gang of one, and returns its name."""

    numbers = count()

    def submit(model, team, gpus, **spec):
        name = f"g{next(numbers)}"
        made = (
            model.submit(team, gpus, **spec)
            if request.param == "lone pod"
            else model.submit_gang(team, name, [gpus], **spec)
        )
        model.play()
        return made[0]

    return submit


def sized(cpu, memory="1000Gi", gpus=0):
    model = Sharing()
    model.add(node("n1", gpus, cpu=cpu, memory=memory))
    return model


def in_queue(name, **more):
    return {"annotations": {"scheduling.volcano.sh/queue-name": name, **more}}


@pytest.mark.parametrize(("asked", "starts"), [(500, True), (1700, True), (1800, False)])
def test_max_is_the_ceiling(ask, asked, starts):
    model = Sharing(n1=5000)
    model.quotas(a=(1000, 2000))
    model.submit("a", 300)
    pod = ask(model, "a", asked)
    assert (pod in model.bound(), "OverQuota" in model.told(pod)) == (starts, not starts)


def test_the_sum_of_mins_is_no_ceiling_unless_a_parent_makes_it_one(ask):
    model = Sharing(n1=5000)
    model.quotas(a=(1000, 2000), b=(1000, 2000))
    model.submit("a", 1800)
    model.submit("b", 200)
    assert ask(model, "b", 500) in model.bound()
    model.add(
        quota("admin", most=2500), quota("a", 1000, 2000, parent="admin/q"), quota("b", 1000, 2000, parent="admin/q")
    )
    assert "quota admin/q, which its own quota b/q is a part of" in model.told(ask(model, "b", 400))
    assert model.evicted == []


def test_a_pod_with_no_quota_is_unlimited(ask):
    model = Sharing(n1=500)
    model.quotas(a=(1, 2))
    assert ask(model, "free", 500) in model.bound()


@pytest.mark.parametrize(("a_min", "b_min", "victim"), [(50, 200, "a1"), (150, 50, "b3")])
def test_a_higher_priority_takes_borrowed_room_if_entitled_and_else_its_own_teams(ask, a_min, b_min, victim):
    model = Sharing(n1=150)
    model.quotas(a=(a_min, 200), b=(b_min, 200))
    for team, priority in (("a", 10), ("b", 100 if victim == "b3" else 10), ("b", 10)):
        model.submit(team, 50, on="n1", priority=priority)
    assert ask(model, "a", 50, priority=100) in model.bound()
    assert model.evicted == [victim]


def test_borrowing_stops_at_max_and_is_given_back():
    model = Sharing(n1=10)
    model.quotas(a=(4, 6), b=(6, 8))
    model.submit("a", *[1] * 4)
    model.submit("b", *[1] * 3)
    model.submit("a", 1, 1, 1)
    assert model.play().running() == {"a": 6, "b": 3}
    model.submit("b", 1, 1, 1)
    assert model.play().running() == {"a": 4, "b": 6}
    (last,) = model.submit("b", 1)
    assert last not in model.play().bound() and len(model.evicted) == 2


def test_only_the_borrower_among_three_loses_a_pod(ask):
    model = Sharing(n1=10)
    model.quotas(a=(3, 4), b=(4, 6), c=(3, 4))
    for team, pods in (("a", 4), ("b", 3), ("c", 3)):
        model.submit(team, *[1] * pods)
    ask(model, "b", 1)
    assert model.running() == {"a": 3, "b": 4, "c": 3}


def test_what_max_leaves_out_is_unlimited(ask):
    model = Sharing(n1=1)
    model.quotas(a=(1, 1))
    assert ask(model, "a", 1, cpu=1) in model.bound()


@pytest.mark.parametrize(("capability", "starts"), [("2", True), ("1.5", False)])
def test_a_queues_capability_is_its_max(capability, starts):
    model = sized(8)
    model.add(queue("x", capability={"cpu": capability}))
    model.submit("a", 0, **in_queue("x"))
    assert (model.submit("a", 0, **in_queue("x"))[0] in model.bound()) == starts


def test_a_protected_pod_stays_and_its_sibling_goes():
    model = sized(4)
    model.add(queue("x", deserved={"cpu": 2}), queue("y", deserved={"cpu": 2}))
    (other,) = model.submit("a", 0, cpu=2, on="n1", priority=9, **in_queue("x"))
    model.submit("a", 0, cpu=2, on="n1", **in_queue("x", **PROTECTED["annotations"]))
    (pod,) = model.submit("b", 0, cpu=2, **in_queue("y"))
    assert pod in model.play().bound() and model.evicted == [other]


def test_a_resource_that_is_not_asked_for_does_not_matter(ask):
    model = sized(8, gpus=20)
    model.quotas(a=({GPU: 10, "cpu": 2},), b=({GPU: 10, "cpu": 2},))
    model.submit("a", 10, 10, cpu=0)
    model.submit("b", 0, cpu=4)
    assert ask(model, "b", 10, cpu=0) in model.bound() and len(model.evicted) == 1


@pytest.mark.parametrize(("used", "asked"), [("3Gi", "1Gi"), ("1Gi", "2Gi")])
def test_work_over_its_min_in_one_resource_reclaims_nothing(ask, used, asked):
    model = sized(2)
    model.quotas(a=({"cpu": 2 if used == "3Gi" else 1, "memory": "2Gi"},), b=({"cpu": 0},))
    model.submit("a", 0, memory=used)
    model.submit("b", 0)
    assert ask(model, "a", 0, memory=asked) not in model.bound() and model.evicted == []


def test_queues_end_up_with_what_they_deserve():
    model = sized(8)
    model.add(queue("x", deserved={"cpu": 2}), queue("y", deserved={"cpu": 6}))
    model.submit("a", *[0] * 8, **in_queue("x"))
    model.submit("b", *[0] * 8, **in_queue("y"))
    assert model.play(replace=True).running("cpu") == {"a": 2, "b": 6} and len(model.evicted) == 6


@pytest.mark.parametrize(("name", "ceiling"), [("x", 30), ("y", 25), ("z", 10)])
def test_a_guarantee_lowers_the_others_ceilings(name, ceiling):
    model = Sharing(n1=30)
    model.add(queue("x", guarantee=5), queue("y"), queue("z", capability=10))
    model.submit("a", *[1] * 31, **in_queue(name))
    assert model.play(4).running() == {"a": ceiling}


@pytest.mark.parametrize(("a_max", "b_keeps", "reach"), [(None, 0, 21), (10, 0, 10), (None, 11, 10)])
def test_kueues_borrowing_and_lending_limits_are_max_and_keep(a_max, b_keeps, reach):
    model = Sharing(n1=21)
    model.add(quota("a", 9, a_max), quota("b", 12, keep=f"{GPU}={b_keeps}"))
    model.submit_gang("a", "elastic", [1] * 22, minimum=2)
    assert model.play(4).running() == {"a": reach}


def test_a_full_cluster_gives_back_exactly_one_pod(ask):
    model = Sharing(n1=3, n2=2)
    model.quotas(a=(4, 5), b=(1, 5))
    model.submit("a", *[1] * 5)
    ask(model, "b", 1)
    assert model.running() == {"a": 4, "b": 1} and len(model.evicted) == 1


def test_nobody_goes_for_a_gang_that_still_could_not_start():
    model = Sharing(n1=4, n2=4)
    model.quotas(a=(6, 8), b=(4, 8))
    model.submit("a", *[1] * 8)
    model.submit_gang("b", "g", [2, 2])
    evidence = model.play(60).gang_reason("b", "g")["evidence"]
    assert model.evicted == [] and evidence["borrowedBy"] == "a/q (2 nvidia.com/gpu)"
    assert evidence["mins"] == "the quotas' mins add up to 10 nvidia.com/gpu, and the cluster has 8"


def test_nobody_goes_where_the_borrowed_room_is_on_different_nodes():
    model = Sharing(n1=4, n2=4)
    model.quotas(a=(4, 4), b=(0, 4), c=(4, 4))
    for team, on in [(team, on) for team in "ab" for on in ("n1", "n2")]:
        model.submit(team, 2, on=on)
    model.submit("c", 4)
    model.submit_gang("c", "g", [4])
    assert model.play(60).evicted == []
    assert "on other nodes than it needs" in model.gang_reason("c", "g")["evidence"]["reclaim"]
    assert any("on other nodes than it needs" in event.text for event in model.events("NotPreempting"))


def test_one_spare_member_goes_where_one_will_do(ask):
    model = Sharing(n1=8)
    model.quotas(a=(0, 8), b=(4, 8))
    model.submit_gang("a", "elastic", [1] * 8, minimum=1)
    ask(model, "b", 1)
    assert model.running() == {"a": 7, "b": 1}


def test_a_gang_goes_whole_and_cannot_reclaim_in_turn(ask):
    model = Sharing(n1=8)
    model.quotas(a=(4, 8), b=(4, 8))
    members = model.submit_gang("a", "whole", [2] * 4)
    ask(model, "b", 2)
    assert sorted(model.evicted) == members
    model.submit("a", 2, 2, 2, 2, group="whole")
    assert model.play(60).running() == {"b": 2}


@pytest.mark.parametrize("gang", [False, True])
def test_a_replacement_of_higher_priority_does_not_take_the_room_back(gang):
    model = Sharing(n1=4)
    model.quotas(a=(2, 4), b=(2, 4))
    model.submit("a", 1, 1, 1, 1, priority=100)
    model.submit_gang("b", "g", [1, 1]) if gang else model.submit("b", 2)
    assert model.play(700, replace=True).running() == {"a": 2, "b": 2} and len(model.evicted) == 2


def test_two_quotas_each_short_of_another_resource_do_not_take_turns(ask):
    model = sized(8, memory="8Gi")
    model.quotas(a=({"cpu": 4, "memory": "4Gi"},), b=({"cpu": 4, "memory": "4Gi"},))
    model.submit("a", 0, 0, memory="3Gi")
    model.submit("b", 0, 0, cpu=3)
    ask(model, "a", 0)
    ask(model, "b", 0)
    assert model.evicted == []


def test_protected_pods_cannot_borrow():
    model = Sharing(n1=10)
    model.quotas(a=(5, 10), b=(5, 10))
    pods = model.submit("a", *[1] * 10, **PROTECTED)
    assert model.play().running() == {"a": 5}
    assert model.told(pods[-1]).startswith("CannotBorrow: ") and "not preemptible" in model.told(pods[-1])


def test_a_pod_that_can_never_fit_does_not_block_a_reclaim():
    model = Sharing(n1=3)
    model.quotas(a=(3, 3), b=(0, 3))
    model.submit("b", 2)
    large, _ = model.submit("a", 4, 3)
    assert model.play().running() == {"a": 3}
    (event,) = model.events("NeverFitsQuota")
    assert event.target.name == large and "over its max of 3 nvidia.com/gpu even if nothing else ran" in event.text


def test_a_quota_within_its_min_loses_nothing_however_low_its_priority(ask):
    model = Sharing(n1=6)
    model.quotas(a=(4, 4), b=(0, 6), c=(2, 2))
    model.submit("c", 1, 1, priority=-100)
    model.submit("b", 1, 1, 1, 1, priority=5)
    ask(model, "a", 2)
    assert model.running() == {"a": 2, "b": 2, "c": 2}


def test_an_exact_fit_is_admitted(ask):
    model = sized(1)
    model.quotas(a=(None, {"cpu": "300m"}))
    model.submit("a", 0, cpu="100m")
    assert ask(model, "a", 0, cpu="0.2") in model.bound()


def test_a_lowered_max_evicts_nobody_starts_nothing_and_lets_a_partly_bound_gang_finish(ask):
    model = Sharing(n1=16)
    model.quotas(a=(0, 9))
    model.submit("a", *[1] * 7)
    failed = Outcome(Result.FAILED, "500")
    model.apply = lambda it: failed if isinstance(it, Bind) and it.target.name == "a9" else model.api.apply(it)
    assert model.submit_gang("a", "half", [1, 1]) == ["a8", "a9"] and model.running() == {"a": 8}
    model.set_quota("a", max=4)
    model.apply = model.api.apply

    assert ask(model, "a", 1) not in model.bound()
    assert "a9" in model.play().bound() and model.evicted == []


def test_nobody_goes_for_a_pod_that_matches_no_node(ask):
    model = Sharing(n1=4)
    model.quotas(a=(0, 4), b=(4, 4))
    model.submit("a", 1, 1, 1, 1)
    ask(model, "b", 1, nodeSelector={"no": "such"})
    assert model.play(600).evicted == []
    assert ask(model, "b", 1) in model.bound()


def test_a_pod_with_no_quota_is_never_reclaimed(ask):
    model = Sharing(n1=4)
    model.quotas(a=(4, 4))
    model.submit("free", 4)
    ask(model, "a", 4)
    assert model.running() == {"free": 4}


def test_no_share_keeps_a_gang_from_free_room():
    model = Sharing(n1=8)
    model.quotas(a=(), b=())
    model.submit_gang("a", "g", [6])
    model.submit_gang("b", "g", [6])
    assert list(model.running().values()) == [6]


def test_a_borrower_is_told_that_it_reclaims_nothing():
    model = Sharing(n1=8)
    model.quotas(a=(2, 8), b=(2, 8))
    model.submit("a", 2)
    model.submit("b", 3, 3)
    model.submit_gang("a", "g", [2])
    assert model.play().gang_reason("a", "g")["evidence"]["reclaim"] == (
        "quota a/q uses 2 of its min of 2 nvidia.com/gpu, so 2 more would be borrowing, and borrowers reclaim nothing"
    )


@pytest.mark.parametrize("model_name", ["H100", "nvidia.com/gpu.product=H100"])
def test_a_max_on_one_model_sends_further_pods_to_another(ask, model_name):
    model = Sharing()
    h100 = {"nvidia.com/gpu.product": "H100"}
    model.add(node("h", 8, labels=h100), node("a", 8, labels={"nvidia.com/gpu.product": "A100"}))
    model.add(quota("a", most={GPU: 8, f"{GPU}@{model_name}": 4}))
    model.submit("a", 1, 1, 1, 1, nodeSelector=h100)
    fifth = ask(model, "a", 1)
    assert model.bound()[fifth] == "a"
    assert f"over its max of 4 {GPU}@{model_name}" in model.told(ask(model, "a", 1, nodeSelector=h100))
