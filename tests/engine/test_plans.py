"""Plans that agree with the scheduler: spread, volumes, minResources, and nodes that it refuses all the same."""

from collections import Counter

import numpy as np
import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from extender.objects.selectors import HOSTNAME
from tests.engine.test_faults import never_offer
from tests.kit.builders.constraints import mounting, pod_term, spread, volume
from tests.kit.model import Model

ZONE = "topology.kubernetes.io/zone"


def zoned(per_zone, gpus, zones="xy"):
    model = Model()
    model.add(*(node(f"{zone}{n}", gpus, labels={ZONE: zone}) for zone in zones for n in range(per_zone)))
    return model


def spread_gang(model, name, gpus, *keys):
    constraints = [each for key in keys or (ZONE,) for each in spread(key, app=name)]
    model.gang(name, gpus, labels={"app": name}, topologySpreadConstraints=constraints)


def test_two_spread_gangs_start_at_once():
    model = zoned(2, 8)
    spread_gang(model, "a", [8, 8])
    spread_gang(model, "b", [8, 8])
    model.advance(1)
    assert [sorted(name[0] for name in model.bound(gang).values()) for gang in "ab"] == [["x", "y"]] * 2


@pytest.mark.parametrize("per_zone", [3, 80])
@pytest.mark.parametrize("gpus", [[1] * 12, [1, 2] * 6])
def test_members_come_in_an_order_that_every_spread_constraint_allows(per_zone, gpus):
    model = zoned(per_zone, 8, "xyz")
    spread_gang(model, "a", gpus, ZONE, HOSTNAME)
    model.advance(20)
    assert Counter(name[0] for name in model.bound().values()) == {"x": 4, "y": 4, "z": 4}


@pytest.mark.parametrize("loss", ["cordon", "deletion"])
def test_a_held_member_follows_the_sibling_that_it_needs_to_another_domain(loss):
    model, gate = Model(), {"schedulingGates": [{"name": "gangway.dev/gang"}]}
    model.add(node("x0", 4, labels={ZONE: "x"}), node("x1", 1, labels={ZONE: "x"}), node("cpu"))
    never_offer(model, "a-late")
    model.add(
        pod_group("a", 3),
        pod("a-lead", 4, group="a", labels={"role": "lead"}, **gate),
        pod("a-near", 1, group="a", affinity={"podAffinity": pod_term(ZONE, role="lead")}, **gate),
        pod("a-late", group="a", nodeSelector={HOSTNAME: "cpu"}, **gate),
    )
    model.advance(1)
    assert sorted(its for _, its in model.calls.values()) == ["x0", "x1"]

    model.add(node("y0", 8, labels={ZONE: "y"}))
    if loss == "cordon":
        model.api.update(kinds.NODES, "", "x0", {"spec": {"unschedulable": True}})
    else:
        model.api.delete(kinds.NODES, "", "x0")
    never_offer(model)
    model.advance(1)
    model.run("nudge", 0, "cpu")
    model.remove("nudge")
    model.advance(10)
    assert model.bound() == {"a-lead": "y0", "a-near": "y0", "a-late": "cpu"}


def test_a_spread_that_cannot_be_met_reserves_nothing_and_is_named():
    model = zoned(1, 8, "xyz")
    model.run("filler", 8, "z0")
    spread_gang(model, "a", [1] * 9)
    assert (model.holds, "spread" in model.reason("a")["text"]) == ([], True)


def local_volumes(model, *hosts):
    storage_class = {"volumeBindingMode": "WaitForFirstConsumer", "provisioner": "kubernetes.io/no-provisioner"}
    model.add({"kind": "StorageClass", "metadata": {"name": "local"}, **storage_class})
    for number, host in enumerate(hosts):
        made = volume(f"pv{number}", [host])[0]
        made["spec"]["storageClassName"] = "local"
        model.add(made)


@pytest.mark.parametrize(("hosts", "planned"), [(["n1", "n3"], ["n1", "n3"]), (["n3"], [])])
def test_each_member_is_planned_onto_a_free_local_volume_of_its_own(hosts, planned):
    model = Model(n1=8, n2=8, n3=8)
    local_volumes(model, *hosts)
    never_offer(model, "a0", "a1")
    beta = {"volume.beta.kubernetes.io/storage-class": "local"}
    for name in ("a0", "a1"):
        model.add({"kind": "PersistentVolumeClaim", "metadata": {"name": name, "annotations": beta}})
    model.add(pod_group("a", 2), *(pod(name, 1, group="a", volumes=mounting(name)) for name in ("a0", "a1")))
    assert sorted(row["node"] for row in model.report("a")["plan"]) == planned


def test_a_lone_pod_is_not_refused_by_a_copy_of_a_rule_that_the_scheduler_has_run():
    model = Model(n1=1, n2=1)
    model.add(*volume("data", ["elsewhere"]), node("n2", 1, unschedulable=True))
    result = model.engine.filter(pod("p", 1, volumes=mounting("data"), nodeSelector={"pool": "x"}), ["n1", "n2"])
    assert (result.passed, list(result.unresolvable)) == (["n1"], ["n2"])


def test_where_hami_shares_a_nodes_cards_no_pod_is_bound_to_them():
    model, shared = Model(), node("n1", 8)
    shared["metadata"]["annotations"] = {"hami.io/node-nvidia-register": "[]"}
    model.add(shared, pod("lone", 1), pod("plain"))
    model.gang("a", [1, 1])
    model.advance(5)
    assert list(model.bound()) == ["plain"]
    assert "HAMi" in model.failure("lone") and "HAMi" in model.reason("a")["text"]


def refusing(model, nodes, says):
    """The scheduler has a rule that we do not know."""
    feasible, failed = model.feasible, model._failed
    model.feasible = lambda member: feasible(member) & ~np.isin(model.view.nodes.names, nodes)
    model._failed = lambda member, message, **how: failed(
        member, f"0/9 nodes are available: 1 {message}, 4 {says}.", **how
    )


def test_a_plan_moves_to_another_domain_when_the_scheduler_refuses_its_own():
    model = zoned(4, 8)
    model.add(node("y4", 8, labels={ZONE: "y"}))
    refusing(model, ["x1", "x2", "x3"], "node(s) were unlucky")
    model.gang("a", [8] * 3, group={"annotations": {"gangway.dev/required-topology": ZONE}})
    model.advance(3)
    assert [name[0] for name in model.bound().values()] == ["y"] * 3


def test_the_reason_for_refused_nodes_quotes_the_scheduler_and_stays_the_same():
    model = zoned(2, 8, "x")
    model.add(node("y0", 8, labels={ZONE: "y"}))
    refusing(model, ["x0", "x1"], "node(s) were unlucky")
    model.gang("a", [8, 8], group={"annotations": {"gangway.dev/required-topology": ZONE}})
    model.advance(600)
    reason = model.reason("a")
    assert (reason["code"], reason["text"].count("node(s) were unlucky")) == ("SchedulerRefused", 1)


def pools():
    model = Model()
    model.add(node("small", cpu=4, labels={"pool": "drivers"}), node("big0", cpu=64), node("big1", cpu=64))
    return model


@pytest.mark.parametrize(
    ("driver", "total_cpu", "code"),
    [
        ({"cpu": 2, "nodeSelector": {"pool": "drivers"}}, "8", None),
        ({"cpu": "200m"}, "80200m", None),
        ({"cpu": 3}, "132", None),
        ({"cpu": 3}, "133", "NeverFits"),
    ],
)
def test_min_resources_is_a_sum(driver, total_cpu, code):
    model = pools()
    model.add(pod_group("a", 1, minResources={"cpu": total_cpu}), pod("a1", group="a", **driver))
    assert ((model.reason("a") or {}).get("code"), len(model.bound())) == (code, code is None)


def test_the_sum_is_kept_although_the_guess_at_the_members_failed():
    model = pools()
    model.add(
        pod_group("a", 1, minResources={"cpu": 130}), pod("a1", cpu=2, group="a", nodeSelector={"pool": "drivers"})
    )
    model.add(pod("other", cpu=8))
    model.add(pod("a2", cpu=60, group="a"))
    model.advance(5)
    assert sorted(model.bound()) == ["a1", "a2"]


@pytest.mark.parametrize(("priority", "code"), [(0, "NoRoom"), (9, None)])
def test_a_sum_that_exists_is_waited_or_preempted_for(priority, code):
    model = pools()
    model.run("filler", 0, "big0", cpu=64)
    driver = pod("a1", cpu=2, group="a", nodeSelector={"pool": "drivers"}, priority=priority)
    model.add(pod_group("a", 1, minResources={"cpu": 100}), driver)
    model.advance(5)
    assert (model.reason("a") or {}).get("code") == code


def test_a_gang_that_loses_part_of_its_min_resources_is_queued_again():
    model = Model(n1=1, n2=4)
    feasible = model.feasible
    never_offer(model, "a1")
    model.add(pod_group("a", 1, minResources={GPU: 5}), pod("a1", 1, group="a"))
    model.run("foreign", 3, "n2", scheduler="other")
    model.feasible = feasible
    model.restart_scheduler()
    model.advance(5)
    assert (model.bound("a"), model.report("a")["state"]) == ({}, "Queued")


def test_a_gang_with_spare_members_finds_a_mix_that_fits():
    model = Model(n1=2, n2=2)
    apart = {"labels": {"app": "a"}, "affinity": {"podAntiAffinity": pod_term(app="a")}}
    model.add(pod_group("a", 3), *(pod(f"a{n}", group="a", **apart) for n in range(3)), pod("a-plain", 1, group="a"))
    assert len(model.bound()) == 3


def test_like_gangs_in_a_queue_each_get_a_reason_in_their_own_name():
    model = Model(n1=2)
    model.run("filler", 2, "n1")
    for name in "ab":
        model.gang(name, [1, 1])
    first, second = model.reason("a"), model.reason("b")
    assert (second["text"], second["evidence"]["member"]) == (first["text"].replace("default/a", "default/b"), "b1")
