"""A gang evicts whoever is in its way under any rule, and nobody unless its plan then holds under all of them."""

import pytest

from extender.engine.effects import Bind, Evict, Outcome, Result
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.selectors import HOSTNAME
from tests.engine.test_faults import never_offer
from tests.engine.test_preemption import URGENT, budget, evicted
from tests.kit.builders.constraints import mounting, pod_term, spread
from tests.kit.model import Model

ZONE = "topology.kubernetes.io/zone"


def cluster(**nodes):
    """The last letter of a node's name is its zone."""
    model = Model()
    model.api.eviction_grace = 60
    model.add(*(node(name, gpus, labels={ZONE: name[-1]}) for name, gpus in nodes.items()))
    return model


def with_port(raw):
    raw["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return raw


def running(raw):
    return {**raw, "status": {"phase": "Running"}}


def starts_once_they_leave(model, members):
    model.remove(*evicted(model))
    model.advance(5)
    return len(model.bound("a")) == members


def claim(name, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "csi": {"driver": "disk", "volumeHandle": name}}
    return (
        {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec},
        {
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name},
            "spec": {"volumeName": name, "accessModes": [mode]},
        },
    )


def test_the_pod_that_a_member_needs_is_not_evicted():
    model = cluster(n1=2)
    model.run("cache", 2, "n1", labels={"app": "cache"})
    model.gang("a", [1, 1], affinity={"podAffinity": pod_term(app="cache")}, **URGENT)
    model.advance(600)
    assert evicted(model) == []


def test_nobody_is_evicted_for_a_place_beside_a_pod_that_has_not_come_yet():
    model = cluster(n1=2)
    model.run("low", 1, "n1")
    never_offer(model, "cache1")
    model.gang("cache", [1], labels={"app": "cache"}, **URGENT)
    model.gang("a", [1], affinity={"podAffinity": pod_term(app="cache")}, **URGENT)
    assert evicted(model) == []
    assert "has no node yet" in model.reason("a")["evidence"]["preemption"]

    never_offer(model)
    model.restart_scheduler()
    model.advance(15)
    assert evicted(model) == ["low"]


@pytest.mark.parametrize("other", ["cache", "web"])
def test_one_of_the_pods_that_a_member_needs_is_spared(other):
    model = cluster(n1=3)
    model.run("cache", 1, "n1", labels={"app": "cache"})
    model.run("other", 2, "n1", labels={"app": other})
    model.gang("a", [1, 1], affinity={"podAffinity": pod_term(app="cache")}, **URGENT)
    assert evicted(model) == ["other"]
    assert starts_once_they_leave(model, 2)


def test_the_holder_of_a_host_port_is_evicted_and_its_replacement_kept_off():
    model = cluster(n1=4)
    model.add(running(with_port(pod("low", nodeName="n1"))))
    model.run("bystander", 1, "n1")
    gate = [{"name": "gangway.dev/gang"}]
    model.add(pod_group("a", 1), with_port(pod("a1", 1, group="a", schedulingGates=gate, **URGENT)))
    assert evicted(model) == ["low"]
    model.api.delete(kinds.PODS, "default", "low")
    model.add(with_port(pod("low-again")))
    model.advance(5)
    assert sorted(model.bound()) == ["a1", "bystander"]


@pytest.mark.parametrize("side", ["theirs", "ours"])
def test_a_pod_that_repels_is_evicted_from_anywhere_in_the_domain(side):
    model = cluster(small_x=0, large_x=4)
    against = {"affinity": {"podAntiAffinity": pod_term(ZONE, side="other")}}
    model.run("low", 0, "small_x", **(against if side == "theirs" else {"labels": {"side": "other"}}))
    model.gang("a", [1, 1], **URGENT, **(against if side == "ours" else {"labels": {"side": "other"}}))
    assert evicted(model) == ["low"]
    assert starts_once_they_leave(model, 2)


@pytest.mark.parametrize("first", ["ps", "worker"])
def test_members_that_ask_alike_differ_where_a_stranger_repels_one(first):
    model = cluster(n1=1, n2=1)
    model.run("picky", 0, "n1", affinity={"podAntiAffinity": pod_term(role="ps")})
    roles = sorted(["ps", "worker"], key=lambda role: role != first)
    model.add(pod_group("a", 2), *(pod(f"a-{role}", 1, group="a", labels={"role": role}, **URGENT) for role in roles))
    assert (evicted(model), model.bound("a")) == ([], {"a-ps": "n2", "a-worker": "n1"})


@pytest.mark.parametrize(("team", "victims"), [("red", []), (None, []), ("blue", ["low"])])
def test_a_strangers_namespace_selector_is_applied_or_else_nobody_is_evicted(team, victims):
    model = cluster(n1=2)
    if team:
        model.add({"kind": "Namespace", "metadata": {"name": "default", "labels": {"team": team}}})
    term = pod_term(app="a")
    term["requiredDuringSchedulingIgnoredDuringExecution"][0]["namespaceSelector"] = {"matchLabels": {"team": "red"}}
    model.run("picky", 0, "n1", namespace="other", affinity={"podAntiAffinity": term}, **URGENT)
    model.run("low", 2, "n1")
    model.gang("a", [1, 1], labels={"app": "a"}, **URGENT)
    assert evicted(model) == victims


@pytest.mark.parametrize(("priority", "victims"), [(100, []), (0, ["low", "user"])])
def test_a_read_write_once_pod_claim_must_come_free_too(priority, victims):
    model = cluster(n1=1, n2=0)
    model.add(*claim("data", "ReadWriteOncePod"))
    model.run("user", 0, "n2", volumes=mounting("data"), priority=priority)
    model.run("low", 1, "n1")
    model.gang("a", [1], volumes=mounting("data"), **URGENT)
    assert evicted(model) == victims


@pytest.mark.parametrize(("priority", "victims"), [(100, []), (0, ["low", "user"])])
def test_the_attach_limit_must_leave_a_place_too(priority, victims):
    model = cluster(n1=1)
    limit = {"drivers": [{"name": "disk", "allocatable": {"count": 1}}]}
    model.add(*claim("theirs"), *claim("ours"), {"kind": "CSINode", "metadata": {"name": "n1"}, "spec": limit})
    model.run("user", 0, "n1", volumes=mounting("theirs"), priority=priority)
    model.run("low", 1, "n1")
    model.gang("a", [1], volumes=mounting("ours"), **URGENT)
    assert evicted(model) == victims


def test_nobody_is_evicted_while_attach_limits_cannot_be_read():
    model = cluster(n1=1)
    model.add(*claim("ours"))
    model.engine.set_readable(kinds.CSI_NODES, False)
    model.run("low", 1, "n1")
    model.gang("a", [1], volumes=mounting("ours"), **URGENT)
    assert evicted(model) == []
    assert "attach limits cannot be read" in model.reason("a")["evidence"]["preemption"]

    model.advance(60)
    model.engine.set_readable(kinds.CSI_NODES, True)
    model.advance(0.1)
    assert evicted(model) == ["low"]


def test_just_enough_pods_are_evicted_to_meet_a_spread_constraint():
    model = cluster(large_x=4, small_y=0)
    for number in range(3):
        model.run(f"low{number}", 0, "large_x", labels={"app": "x"})
    model.run("low-y", 0, "small_y", labels={"app": "x"})
    model.gang("a", [1], labels={"app": "x"}, topologySpreadConstraints=spread(ZONE, app="x"), **URGENT)
    assert len(evicted(model)) == 2 and "low-y" not in evicted(model)
    assert starts_once_they_leave(model, 1)


@pytest.mark.parametrize(
    ("status", "spec", "health", "victims"),
    [
        ({"phase": "Pending"}, {}, {}, ["low"]),
        ({"phase": "Running"}, {"unhealthyPodEvictionPolicy": "AlwaysAllow"}, {}, ["low"]),
        ({"phase": "Running"}, {}, {"currentHealthy": 1, "desiredHealthy": 1}, ["low"]),
        ({"phase": "Running"}, {}, {"currentHealthy": 0, "desiredHealthy": 1}, []),
        (
            {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            {"unhealthyPodEvictionPolicy": "AlwaysAllow"},
            {},
            [],
        ),
    ],
)
def test_a_budget_with_none_allowed_protects_whom_the_eviction_api_protects(status, spec, health, victims):
    model, pdb = cluster(n1=1), budget(0, app="low")
    pdb["spec"] |= spec
    pdb["status"] |= health
    model.add(pdb, {**pod("low", 1, nodeName="n1", labels={"app": "low"}), "status": status})
    model.gang("a", [1], **URGENT)
    assert evicted(model) == victims


def test_a_gang_whose_bindings_are_denied_evicts_only_once():
    model = cluster(n1=2)
    model.apply = lambda write: (
        Outcome(Result.REFUSED, "denied")
        if isinstance(write, Bind) and write.target.name.startswith("a")
        else model.api.apply(write)
    )
    model.run("low", 2, "n1")
    model.gang("a", [1, 1], **URGENT)
    for number in range(20):
        model.remove(*evicted(model))
        model.add(pod(f"low{number}", 2))
        model.advance(180)
    assert model.counts["Evict"] == 1


def test_a_gang_that_counted_on_anothers_victim_evicts_it_itself_when_that_gang_goes():
    model = cluster(n1=2)
    model.run("low", 2, "n1")
    model.apply = lambda write: Outcome(Result.FAILED, "500") if isinstance(write, Evict) else model.api.apply(write)
    model.gang("a", [1], **URGENT)
    model.gang("b", [1], **URGENT)
    model.remove("a1")
    model.apply = model.api.apply
    model.advance(10)
    assert evicted(model) == ["low"]


def test_a_gang_that_waits_for_a_terminating_pod_lets_others_be_planned():
    model = cluster(n1=2, n2=0)
    model.run("leaving", 1, "n1", priority=-1)
    model.api.terminate("default", "leaving", 300)
    never_offer(model, "a1")
    model.gang("a", [1], priority=10)
    model.gang("b", [1], priority=5)
    model.gang("c", [0, 0], nodeSelector={HOSTNAME: "n2"})
    assert (model.report("b")["state"], sorted(model.bound("c"))) == ("Preempting", ["c1", "c2"])


def test_a_long_search_lets_verbs_in_and_is_checked_again_at_its_end():
    model = Model()
    model.api.eviction_grace = 60
    for number in range(100):
        model.api.create(kinds.NODES, node(f"n{number}", 8))
        for each in range(8):
            model.api.create(kinds.PODS, running(pod(f"low-{number}-{each}", 1, nodeName=f"n{number}")))
    model.settle()
    model.api.create(kinds.POD_GROUPS, pod_group("a", 100))
    for number in range(100):
        model.api.create(kinds.PODS, pod(f"a{number}", 8, group="a", **URGENT))
    while not model.engine.parts.admission.paused:
        assert model.step()
    model.add(running(pod("intruder", 1, nodeName="n0", scheduler="other", **URGENT)))
    model.advance(5)
    assert evicted(model) == []


def repelled_on_both_nodes():
    model = Model(n1=2, n2=2)
    for name in ("n1", "n2"):
        model.run(f"repels-{name}", 0, name, affinity={"podAntiAffinity": pod_term(app="a")})
        model.run(f"bystander-{name}", 1, name)
    return model


def test_no_bystander_is_evicted_where_only_neighbours_are_in_the_way():
    model = repelled_on_both_nodes()
    model.gang("a", [1, 1], priority=9, labels={"app": "a"})
    model.advance(0.5)
    assert sorted(model.bound()) == ["a1", "a2", "bystander-n1", "bystander-n2"]


def test_a_gang_that_evicted_its_repellers_keeps_the_room_until_the_scheduler_sweeps():
    model = repelled_on_both_nodes()
    model._schedule_one = lambda: False
    model.gang("a", [1, 1], priority=9, labels={"app": "a"})
    message = "2 node(s) didn't satisfy existing pods anti-affinity rules"
    model.patch("a1", {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}})
    model.advance(330)
    assert model.report("a")["state"] == "Reserved"
    model.advance(60)
    assert model.holds == []
