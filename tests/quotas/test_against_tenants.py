"""Quotas and evictions at their defaults, beside a tenant who writes whatever the `edit` role allows."""

from pathlib import Path

import pytest

from extender.engine.effects import Bind, Evict, Outcome, Result
from extender.engine.reports.gangs import gang_report
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from extender.planning.rights import RIGHTS
from tests.kit.builders.constraints import budget
from tests.kit.builders.quotas import queue, quota
from tests.kit.dra import objects as dra
from tests.kit.rigs.devices import Rig
from tests.kit.rigs.quotas import Sharing

as_either = pytest.mark.parametrize("members", [0, 1], ids=["lone pod", "gang of one"])
DEVICES = f"dra/{dra.GPUS}"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def cluster(config=None, **nodes):
    return Sharing(config or {}, **nodes)


def ask(model, team, gpus, members=0, **spec):
    names = (
        model.submit_gang(team, f"g-{team}", [gpus] * members, **spec) if members else model.submit(team, gpus, **spec)
    )
    return names[0]


def edit(model, name, **metadata):
    model.api.update(kinds.PODS, model.pod(name)["metadata"]["namespace"], name, {"metadata": metadata})
    model.settle()


def owner(kind, name, uid=None):
    return [{"apiVersion": "v1", "kind": kind, "name": name, "uid": uid or name, "controller": True}]


def in_queue(name):
    return {"annotations": {"scheduling.volcano.sh/queue-name": name}}


def fail_bindings(model, *names):
    failed = Outcome(Result.FAILED, "500")
    model.apply = lambda it: (
        failed if isinstance(it, Bind) and it.target.name in names and not it.dry_run else model.api.apply(it)
    )


def test_the_manual_has_the_codes_table_of_who_may_be_stopped():
    page = (Path(__file__).parents[2] / "docs" / "preemption.md").read_text()
    table = page.partition("## Who may be stopped for whom")[2].partition("\n## ")[0]
    assert [line.split("`")[1] for line in table.splitlines() if line.startswith("| `")] == [it.key for it in RIGHTS]


def test_a_max_holds_with_no_configuration():
    model = cluster(n1=8)
    model.quotas(a=(0, 4))
    model.submit("a", *[1] * 8)
    assert model.running() == {"a": 4}


@as_either
def test_a_max_of_nought_pauses_a_team_and_evicts_nobody(members):
    model = cluster(n1=4)
    model.quotas(a=(4, 4), b=(4, 4))
    model.submit_gang("a", "run", [2, 2])
    model.set_quota("a", max=0)
    ask(model, "b", 1, members)
    assert (model.play().running(), model.evicted) == ({"a": 4}, [])


@as_either
def test_a_lower_max_does_not_let_a_high_priority_clear_its_own_team(members):
    model = cluster(n1=16)
    model.quotas(a=(0, 8))
    model.submit("a", *[1] * 8)
    model.set_quota("a", max=2)
    ask(model, "a", 1, members, priority=100)
    assert (model.play().running(), model.evicted) == ({"a": 8}, [])


def test_a_cut_commit_earns_only_what_it_was_for():
    model = cluster(n1=8)
    model.quotas(a=(0, 1))
    fail_bindings(model, "a2")
    model.submit_gang("a", "cut", [0, 0])
    model.end("a2")
    model.submit("a", 8, group="cut")
    assert model.play(40).running() == {}


def test_a_gang_that_stays_partly_bound_is_cleared():
    model = cluster(n1=2)
    fail_bindings(model, "a2")
    model.submit_gang("a", "cut", [1, 1])
    model.submit("other", 1, on="n1", scheduler="another")
    assert model.play(80).evicted == ["a1"]


@pytest.mark.parametrize(("lost", "later", "first"), [(0, 0, "b"), (2, 0, "a"), (2, 1000, "b")])
def test_a_replacement_goes_first_only_for_as_much_as_was_lost_and_for_a_time(lost, later, first):
    model = cluster({"claims": {"enabled": False}}, n1=3)
    _, member = model.submit_gang("a", "shell", [1, lost])
    model.end(member)
    (running,) = model.submit("other", 2, on="n1", scheduler="another")
    model.submit("b", 2)
    model.advance(5)
    model.submit("a", 2, group="shell")
    model.advance(later + 5)
    model.end(running)
    model.advance(2)
    assert model.running() == ({"a": 3} if first == "a" else {"a": 1, "b": 2})


def test_an_empty_group_banks_no_age():
    model = cluster({"queue": {"order": "age"}, "claims": {"enabled": False}}, n1=1)
    (running,) = model.submit("other", 1)
    model.add(pod_group("banked", 1, namespace="a"))
    model.advance(3600)
    model.submit_gang("b", "honest", [1])
    model.advance(3600)
    model.submit("a", 1, group="banked")
    model.end(running)
    assert model.play(4).running() == {"b": 1}


def test_a_small_minimum_does_not_bring_a_large_gang_in_as_entitled():
    model = cluster({"claims": {"enabled": False}}, n1=4)
    model.quotas(a=(1, 4), b=(0, 4))
    (running,) = model.submit("other", 4)
    model.submit_gang("b", "older", [1, 1])
    model.submit_gang("a", "wide", [1] * 4, minimum=1)
    model.end(running)
    assert model.play(4).running() == {"a": 2, "b": 2}


def borrowing(*gpus, least=0, **spec):
    model = cluster(n1=sum(gpus))
    model.quotas(a=(least, 99), b=(sum(gpus), 99))
    return model, model.submit("a", *gpus, **spec)


@as_either
@pytest.mark.parametrize("scheduler", ["gangway", "default-scheduler"])
@pytest.mark.parametrize("kind", ["Node", "DaemonSet"])
def test_an_owner_does_not_shield_borrowed_room(members, scheduler, kind):
    model, (borrower,) = borrowing(2, on="n1", scheduler=scheduler)
    edit(model, borrower, ownerReferences=owner(kind, "n1"))
    ask(model, "b", 1, members)
    assert model.play().running() == {"b": 1}


def test_a_daemon_set_without_a_quota_is_left_alone_until_it_gets_one():
    model = cluster(n1=2)
    (daemon,) = model.submit("a", 2, on="n1", scheduler="default-scheduler")
    edit(model, daemon, ownerReferences=owner("DaemonSet", "d"))
    model.quotas(b=(2, 2))
    ask(model, "b", 1, 1, priority=100)
    assert model.play().running() == {"a": 2}
    model.quotas(a=(0, 2))
    assert model.play().running() == {"b": 1}


@as_either
def test_a_budget_holds_a_reclaim_up_for_a_minute_and_no_longer(members):
    model, _ = borrowing(1, 1, on="n1", labels={"app": "squat"})
    model.add(budget("a", "none", 0, app="squat"))
    sent = []
    model.apply = lambda it: sent.append(it) or model.api.apply(it)
    ask(model, "b", 1, members)
    assert model.play(50).evicted == []
    assert model.play(30).running() == {"a": 1, "b": 1}
    assert all(it.past_budgets for it in sent if isinstance(it, Evict))


@as_either
@pytest.mark.parametrize("shield", ["budget", "system priority"])
def test_work_that_could_not_be_evicted_cannot_borrow(members, shield):
    model = cluster(n1=4)
    model.quotas(a=(1, 4), b=(3, 4))
    forbidding = budget("a", "none", 0, app="squat")
    forbidding["spec"]["maxUnavailable"] = 0
    model.add(forbidding)
    how = {"labels": {"app": "squat"}} if shield == "budget" else {"priority": 2_000_000_000}
    model.submit("a", 1, **how)
    second = ask(model, "a", 1, members, **how)
    assert model.running() == {"a": 1} and "CannotBorrow" in model.told(second)


@pytest.mark.parametrize(
    "launcher", [{}, {"annotations": {"volcano.sh/preemptable": "false"}}, {"priority": 2_000_000_000}], ids=str
)
def test_one_member_does_not_shield_what_its_gang_borrows(launcher):
    model = cluster(n1=2)
    model.submit_gang("a", "job", [1, 1], minimum=3)
    model.submit("a", 0, group="job", **launcher)
    model.advance(12)
    assert model.running() == {"a": 2}
    model.quotas(a=(0, 2), b=(2, 2))
    model.submit("b", 2)
    assert model.play().running() == {"b": 2} and len(model.evicted) == 3


@as_either
def test_a_reclaim_does_not_wait_for_a_pod_that_lingers(members):
    model, (lingering, *_) = borrowing(1, 1, 1, 1)
    model.api.terminate("a", lingering, 30 * 86400)
    entitled = ask(model, "b", 1, members)
    (victim,) = set(model.terminating()) - {lingering}
    model.end(victim)
    model.advance(2)
    assert entitled in model.bound()


@as_either
@pytest.mark.parametrize("deleted", [False, True])
def test_a_grace_period_is_cut_to_what_the_evictor_waits(members, deleted):
    model, (borrower,) = borrowing(1, terminationGracePeriodSeconds=30 * 86400)
    if deleted:
        model.api.terminate("a", borrower, 30 * 86400)
    sent = []
    model.apply = lambda it: sent.append(it) or model.api.apply(it)
    ask(model, "b", 1, members)
    assert [it.grace for it in sent if isinstance(it, Evict) and not it.dry_run] == [540]


@as_either
@pytest.mark.parametrize("priority", [0, 100])
def test_a_small_pod_cannot_clear_a_zone(members, priority):
    model = cluster()
    model.add(*(node(name, 4, labels={"zone": "z"}) for name in ("n1", "n2", "n3")))
    model.quotas(a=(0, 99), b=(1, 99))
    model.submit("a", *[1] * 12, priority=9)
    repels = {"podAntiAffinity": {REQUIRED: [{"labelSelector": {}, "namespaces": ["a"], "topologyKey": "zone"}]}}
    ask(model, "b", 1, members, affinity=repels, priority=priority)
    assert model.play().evicted == []


@as_either
def test_one_assured_device_and_all_the_cpu_do_not_clear_a_node(members):
    model = cluster()
    model.add(node("n1", 8, cpu=8))
    model.quotas(a=(0, 99), b=(1, 99))
    model.submit("a", *[1] * 8, cpu=1)
    ask(model, "b", 1, members, cpu=8)
    assert model.play().evicted == []


def replica(model, number, **spec):
    raw = pod(f"web{number}", 1, namespace="a", **spec)
    raw["metadata"]["ownerReferences"] = owner("ReplicaSet", "web")
    model.add(raw)


@pytest.mark.parametrize("how", ["min", "priority"])
def test_work_that_comes_and_goes_does_not_evict_the_same_work_again_and_again(how):
    model = cluster(n1=1)
    if how == "min":
        model.quotas(a=(0, 1), b=(1, 1))
    replica(model, 0)
    for number in range(1, 31):
        evictor = ask(model, "b", 1, priority=100 * (how == "priority"))
        model.play(8)
        model.end(evictor)
        if not model.running().get("a"):
            replica(model, number)
        model.advance(2)
    assert 2 <= len(model.evicted) <= 4


def test_a_pod_that_was_moved_stays_where_it_is_for_an_hour():
    model = cluster({"preemption": {"consolidate": True}}, n1=2, n2=2)
    replica(model, 0)
    for number in range(1, 6):
        (free,) = {"n1", "n2"} - set(model.bound().values())
        mine = [*model.submit("b", 1, on=free), *model.submit("b", 2)]
        if not model.play(4).running().get("a"):
            replica(model, number)
        model.end(*mine)
    assert model.evicted == ["web0"]


@pytest.mark.parametrize("sign", ["owns", "spark-role", "ray.io/node-type", "gangway.dev/role"])
def test_a_member_that_leads_the_others_is_never_spare(sign):
    model = cluster()
    model.add(node("n1", 0, cpu=17), quota("a", {"cpu": 0}), quota("b", {"cpu": 9}))
    labels = {} if sign == "owns" else {sign: "head" if "ray" in sign else "driver"}
    (driver,) = model.submit_gang("a", "spark", [0], cpu=1, labels=labels)
    for name in model.submit("a", 0, 0, 0, 0, cpu=4, group="spark"):
        edit(model, name, ownerReferences=owner("Pod", driver, model.pod(driver)["metadata"]["uid"] * (sign == "owns")))
    model.submit("b", 0, cpu=9)
    assert driver not in model.play().evicted and model.running("cpu") == {"a": 5, "b": 9}


def test_whoever_evicts_takes_its_victims_room():
    model = cluster({"claims": {"afterSeconds": 30}}, n1=4, n2=4)
    model.quotas(a=(0, 8), b=(4, 8), c=(1, 1))
    model.submit_gang("a", "borrower", [2, 2], on="n1")
    model.submit("other", 1, on="n2", activeDeadlineSeconds=3600)
    model.submit_gang("b", "claimant", [4], nodeSelector={"kubernetes.io/hostname": "n2"})
    model.advance(40)
    (notebook,) = model.submit("c", 1)
    assert len(model.play().evicted) == 2 and model.bound()[notebook] == "n1"


@as_either
def test_kept_room_is_kept_from_work_without_a_quota(members):
    model = cluster(n1=4)
    model.add(quota("a", 3, keep=f"{GPU}=3"))
    model.submit("nobody", 1)
    refused = ask(model, "nobody", 1, members)
    assert model.running() == {"nobody": 1} and "keep" in model.told(refused)
    model.submit("a", 3)
    assert model.running() == {"nobody": 1, "a": 3}


def test_one_queues_share_does_not_stop_a_queue_that_has_none():
    model = cluster(n1=4)
    model.add(queue("plain", reclaimable=False), queue("other", deserved=2))
    model.submit("a", 1, 1, **in_queue("plain"))
    assert model.running() == {"a": 2}


def test_a_queue_is_judged_only_by_the_resources_that_it_names():
    model = cluster()
    model.add(node("n1", 4, cpu=4), queue("x", deserved=2), queue("y", deserved=2), queue("cpus", deserved={"cpu": 4}))
    model.submit("a", 1, 1, 1, 1, **in_queue("x"))
    model.submit("b", 1, 1, **in_queue("y"))
    assert model.play().running() == {"a": 2, "b": 2}
    model.submit("c", 0, **in_queue("cpus"))
    assert len(model.play().evicted) == 2


@as_either
@pytest.mark.parametrize(("theirs", "running"), [(1000, {"a": 2}), (-20, {"b": 1})])
def test_a_quota_can_be_told_to_reclaim_only_from_lower_priorities(members, theirs, running):
    model = cluster(n1=2)
    model.add(quota("a", 1), quota("b", 1, reclaim="lower-priority"))
    model.submit("a", 2, priority=theirs)
    ask(model, "b", 1, members, priority=-10)
    assert model.play().running() == running


@pytest.mark.parametrize("denied", ["a1", "a2", "a3"])
def test_no_victim_goes_until_all_can_and_one_that_is_denied_is_left_out(denied):
    model, refusal = cluster(n0=2, n1=2, n2=2), Outcome(Result.REFUSED, "the policy denied request")
    low = {name for each in ("n0", "n1", "n2") for name in model.submit("a", 2, on=each)}
    model.apply = lambda it: refusal if isinstance(it, Evict) and it.target.name == denied else model.api.apply(it)
    model.submit_gang("b", "urgent", [2, 2], priority=100)
    assert set(model.play().evicted) == low - {denied} and model.running() == {"a": 2, "b": 4}


def test_volcanos_amounts_mean_what_they_mean_there():
    model = cluster(n1=4)
    model.add(queue("x", capability={"cpu": 0, "memory": 0, "deviceclass/gpus": 2, "cores.deviceclass/gpus": 50}))
    model.submit("a", 1, **in_queue("x"))
    (read,) = model.engine.parts.cluster.quotas.objects.values()
    assert (model.running(), read.quota.max) == ({"a": 1}, {"dra/gpus": 2})
    assert read.ignored == ("spec.capability cores.deviceclass/gpus",)


@as_either
@pytest.mark.parametrize(
    ("marks", "is_spared"),
    [
        *(({"annotations": {"volcano.sh/preemptable": said}}, True) for said in ("false", "False", "0", "maybe")),
        ({"annotations": {"volcano.sh/preemptable": "True"}, "labels": {"volcano.sh/preemptable": "false"}}, False),
        ({"labels": {"quota.scheduling.koordinator.sh/preemptible": "false"}}, True),
        ({"labels": {"kai.scheduler/preemptibility": "non-preemptible"}}, True),
    ],
    ids=str,
)
def test_the_peers_marks_protect_from_a_higher_priority(members, marks, is_spared):
    model = cluster(n1=1)
    model.submit("a", 1, **marks)
    ask(model, "b", 1, members, priority=100)
    assert model.play().running() == {"a" if is_spared else "b": 1}


@pytest.mark.parametrize(("least", "most"), [(12, 16), (0, 4)], ids=["the victims' min", "its own max"])
@pytest.mark.parametrize("mode", ["on", "off"])
def test_a_burst_of_urgent_pods_evicts_no_more_than_one_by_one(mode, least, most):
    model = cluster({"preemption": {"mode": mode}}, **{f"n{number}": 4 for number in range(4)})
    model.quotas(c=(0, most), d=(least, 16))
    model.submit("d", 4, 4, 4, 4)
    model.add(*(pod(f"urgent{number}", 4, namespace="c", priority=100) for number in range(4)))
    assert (model.play().running(), len(model.evicted)) == ({"c": 4, "d": 12}, 1)


@as_either
def test_a_system_priority_under_a_quota_does_not_take_anothers_min(members):
    model = cluster()
    model.add(node("n1", 8, cpu=8))
    model.quotas(a=(0, 0), b=(8, 8))
    model.submit("b", 8, cpu=1)
    ask(model, "a", 0, members, cpu=8, priority=2_000_000_000)
    assert model.play().evicted == []


def test_a_namespace_that_deletes_its_evictors_does_not_clear_node_after_node():
    nodes = [f"n{number}" for number in range(6)]
    model = cluster(**dict.fromkeys(nodes, 8))
    model.quotas(a=(0, 99), b=(1, 1))
    for name in nodes:
        model.submit_gang("a", name, [4, 4], on=name)
    for name in nodes:
        (evictor,) = model.submit("b", 1, nodeSelector={"kubernetes.io/hostname": name})
        model.advance(1.2)
        model.end(evictor)
    assert len(model.terminating()) == 4


def test_gangs_that_are_spread_over_all_nodes_are_taken_back_too():
    nodes = ["n1", "n2", "n3", "n4"]
    model = cluster(**dict.fromkeys(nodes, 4))
    model.quotas(a=(0, 99), b=(4, 4))
    for number in range(4):
        model.add(pod_group(f"g{number}", 4, namespace="a"))
        for name in nodes:
            model.submit("a", 1, on=name, group=f"g{number}")
    model.submit("b", 4)
    assert model.play().running() == {"b": 4}


def test_the_waiter_is_told_that_an_eviction_was_denied():
    model, _ = borrowing(1)
    refusal = Outcome(Result.REFUSED, "the policy denied request")
    model.apply = lambda it: refusal if isinstance(it, Evict) else model.api.apply(it)
    model.submit_gang("b", "g", [1])
    model.play()
    assert "the policy denied request" in gang_report(model.engine, "b", "g")["reason"]["evidence"]["reclaim"]


@pytest.mark.parametrize("asks", [dra.first_available(dra.request(4), dra.request(1)), dra.request(None)], ids=str)
@pytest.mark.parametrize(("most", "started"), [(3, 0), (4, 1), (8, 2)])
def test_a_claim_must_fit_the_max_with_the_most_that_it_could_get(asks, most, started):
    rig = Rig(n1=4, n2=4)
    rig.add(dra.template("odd", asks), quota("default", {DEVICES: 0}, {DEVICES: most}))
    rig.add(dra.pod("p1", "odd"), dra.pod("p2", "odd"))
    rig.advance(30)
    assert (len(rig.bound()), len(rig.allocated())) == (started, 4 * started)


def test_a_pod_that_never_starts_does_not_carry_the_charge_for_a_shared_claim():
    rig = Rig(n1=4)
    rig.add(quota("default", {DEVICES: 0}, {DEVICES: 2}), *(dra.claim(name, dra.request(2)) for name in "xy"))
    for name in "xy":
        rig.start(f"decoy-{name}", claims=[name], schedulingGates=[{"name": "never"}])
        rig.start(f"user-{name}", claims=[name])
    assert list(rig.bound()) == ["user-x"]
