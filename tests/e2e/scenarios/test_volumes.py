"""Volumes tie members to nodes, and the scheduler deals with them before it calls bind."""

import pytest

from extender.memory.objects import pod
from tests.e2e.scenarios.stage import HOSTNAME, urgent_class

SIZE = {"storage": "1Gi"}
LATE = {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
LATE |= {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"}}


def claim(name, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": SIZE}, **spec}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def provision(stage, name, *hosts):
    """Make a volume on these hosts and bind the claim to it, as a provisioner and the volume controller would."""
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": hosts}]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": SIZE,
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "claimRef": {"namespace": "default", "name": name},
    }
    stage.api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
    bound = {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": name}}
    stage.api.patch("persistentvolumeclaims", name, bound)
    stage.api.patch_status("persistentvolumeclaims", name, {"phase": "Bound"})


def test_a_member_goes_where_its_volume_is_and_its_sibling_makes_way(stage):
    stage.add_nodes(n1=1, n2=1)
    stage.api.create(claim("data"))
    provision(stage, "data", "n1")

    members = stage.submit("a", 2, pods=1) + stage.add_members("a", [1], **mounting("data"))

    assert stage.wait_bound(*members) == {"a0": "n2", "a1": "n1"}


def test_a_volume_that_also_lists_a_missing_host_strands_no_pod(stage):
    """On 1.29 the scheduler fails such a pod with "nodeinfo not found", and never calls an extender."""
    stage.add_nodes(n1=3)
    stage.api.create(claim("data"))
    provision(stage, "data", "n1", "removed")

    stage.api.create(pod("single", 1, **mounting("data")))
    members = stage.submit("a", 2, **mounting("data"))

    stage.wait_bound("single", *members)


def test_a_gang_waits_past_its_timeout_for_a_volume_that_is_being_provisioned(stage):
    def asked_for():
        annotations = stage.api.get("persistentvolumeclaims", "scratch")["metadata"].get("annotations", {})
        return annotations.get("volume.kubernetes.io/selected-node")

    def hold(seconds):
        stage.add_nodes(n1=2)
        stage.api.create(LATE)
        stage.api.create(claim("scratch", storageClassName="late"))
        members = stage.submit("a", 2, pods=0, group={"scheduleTimeoutSeconds": seconds})
        members += stage.add_members("a", [1], **mounting("scratch")) + stage.add_members("a", [0])
        host = stage.wait_until(asked_for, "the scheduler asks for the volume")
        stage.wait_gang("a", held=1)
        return members, host, seconds

    members, host, seconds = stage.ahead_of_timer(hold)
    stage.stays(lambda: stage.gang("a")["held"] == 1, "the sibling stays held", seconds + 0.5)
    assert not stage.placements()

    provision(stage, "scratch", host)
    stage.wait_bound(*members)


@pytest.mark.one_version
@pytest.mark.parametrize("restarts", [False, True], ids=["released", "both programs restart"])
def test_the_schedulers_nomination_of_a_member_that_is_let_go_keeps_no_node_from_the_next_gang(stage, restarts):
    if stage.plane.minor < 35:
        pytest.skip("the scheduler nominates a pod on its way to bind from 1.35 on")

    def nominated():
        return stage.api.get("pods", "a0")["status"].get("nominatedNodeName")

    stage.add_nodes(n1=4, n2=4)
    stage.api.create_all([LATE, urgent_class("patient", preemptionPolicy="Never")])
    stage.api.create_all(claim(name, storageClassName="late") for name in ("made", "never"))
    stage.submit("a", 2, pods=0)
    for number, name in enumerate(("made", "never")):
        stage.add_members("a", [number], 4, priorityClassName="patient", **mounting(name))
    provision(stage, "made", stage.wait_until(nominated, "the scheduler nominates the member"))
    stage.wait_gang("a", held=1)

    if restarts:
        stage.scheduler.kill()
        stage.gangway.kill()
    stage.delete("a1")
    if restarts:
        stage.gangway.start()
        stage.scheduler.start()
    stage.wait_until(lambda: not nominated(), "the nomination is gone")
    stage.wait_bound(*stage.submit("b", 2, 4))
