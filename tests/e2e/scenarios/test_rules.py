"""Plans and evictions follow the scheduler's own rules, and so does a pod that it has offered a node."""

import pytest

from extender.memory.objects import node, pod
from tests.e2e.scenarios.stage import GATED, URGENT, pod_term, urgent_class
from tests.kit.reference.storage import BETA_ZONE, EBS, ZONE
from tests.rules import cases

HOST_PORT = {"containers": [{"name": "main", "image": "pause", "ports": [{"containerPort": 80, "hostPort": 80}]}]}


@pytest.mark.one_version
def test_the_pod_that_a_gang_must_be_near_is_not_evicted_for_it(stage):
    stage.api.create(urgent_class())
    stage.add_nodes(n1=2)
    stage.occupy("n1", gpus=2, labels={"app": "cache"})

    members = stage.submit("a", 2, affinity=pod_term("podAffinity", {"app": "cache"}), **URGENT)

    stage.wait_unschedulable(*members)
    stage.wait_until(lambda: "preemption" in stage.gang("a")["reason"]["evidence"], "eviction has been weighed")
    assert not stage.evictions() and not stage.terminating()


@pytest.mark.one_version
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (HOST_PORT, HOST_PORT),
        ({"affinity": pod_term("podAntiAffinity", {"app": "a"})}, {"labels": {"app": "a"}, **GATED}),
    ],
    ids=["host port", "anti-affinity"],
)
def test_pods_that_block_a_gang_are_evicted_although_there_is_room(stage, theirs, ours):
    stage.api.create(urgent_class())
    stage.add_nodes(n1=2, n2=2)
    stage.api.create_all(pod(f"blocks-{name}", nodeName=name, **theirs) for name in ("n1", "n2"))
    stage.occupy("n1")
    stage.occupy("n2")

    members = stage.submit("a", 2, **ours, **URGENT)

    with stage.kubelet.finishing_deletions():
        stage.wait_bound(*members)
    assert stage.placements().keys() == {*members, "on-n1-0", "on-n2-0"}


def test_two_gangs_that_each_spread_over_the_zones_both_start(stage):
    stage.add_nodes(*(node(name, 1, labels={ZONE: name[0]}) for name in ("e1", "e2", "w1", "w2")))
    members = []
    for name in "ab":
        spread = cases.pod_term(ZONE, {"app": name}, maxSkew=1, whenUnsatisfiable="DoNotSchedule")
        members += stage.submit(name, 2, labels={"app": name}, topologySpreadConstraints=[spread])

    stage.wait_bound(*members)

    assert [sorted(name[0] for name in stage.spread_of(gang)) for gang in "ab"] == [["e", "w"]] * 2


def test_a_migrated_volume_is_reached_from_a_node_with_only_the_drivers_zone_label(stage):
    stage.api.create_all(cases.csi_node(name, driver=EBS.driver) for name in ("n1", "n2"))
    stage.add_nodes(node("n1", 4, labels={EBS.zone_label: "a"}), node("n2", 4, labels={EBS.zone_label: "b"}))
    for name in ("single", "shared"):
        disk = {EBS.source: {"volumeID": f"vol-{name}"}}
        stage.api.create_all(cases.bound(name, reach=[(BETA_ZONE, "In", ["b"])], **disk))

    stage.api.create(pod("single", 1, volumes=cases.mounts("single")))
    members = stage.submit("a", 2, volumes=cases.mounts("shared"))

    assert set(stage.wait_bound("single", *members).values()) == {"n2"}


@pytest.mark.one_version
def test_no_member_is_bound_if_an_admission_policy_denies_one(stage):
    stage.add_nodes(n1=4)
    members = stage.add_members("a", [1], gpus=2)
    stage.deny("binding", "a1", {"target": {"name": "n1"}})
    members += stage.submit("a", 2, pods=1)

    stage.wait_event("a", "BindFailed", "not this pod")
    stage.stays_unbound(*members)
