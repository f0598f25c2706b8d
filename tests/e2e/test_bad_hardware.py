"""Nodes that reject pods or die, behind the real scheduler and the real controllers.

With JOBSET_CONTROLLER and JOBSET_CRD naming a build of JobSet's manager and its CRD, a JobSet is tried as well.
"""

import json
import os
from pathlib import Path

import pytest

from extender.documents import read_documents
from extender.memory.objects import node, pod
from tests.kit.builders.troubles import REJECTED, REJECTION, taint
from tests.kit.harness.processes import Process, free_port

MARKS = {"gangway.dev/min-member": "all", "gangway.dev/spares": "1"}


def test_work_avoids_a_node_that_rejected_a_pod_also_under_the_next_leader(cluster):
    api = cluster.api
    api.create_all([node("n1", 4), node("n2", 4)])
    cluster.start()
    api.create(pod("first", 1))
    bad = cluster.wait_bound("first")["first"]
    api.patch_status("pods", "first", REJECTED)
    (incident,) = cluster.wait_until(lambda: api.list("nodeincidents"), "the incident is recorded")
    assert (incident["spec"]["node"], incident["spec"]["cause"]) == (bad, "RejectedPods")
    assert REJECTION in " ".join(cluster.cli("why", "-v", "pod/first").stdout.split())
    assert "Ready,Suspect" in cluster.cli("nodes").stdout
    assert "SuspectNode" in cluster.cli("doctor").stdout

    api.delete("pods", "first")
    cluster.gangway.kill()
    cluster.gangway.start()
    # With a preference of its own, the scheduler weighs the nodes that it is shown.
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [bad]}]}
    wish = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}
    api.create_all([pod("plain", 2), pod("wishing", 2, affinity=wish)])
    assert bad not in cluster.wait_bound("plain", "wishing").values()
    api.create(pod("last", 1))
    assert cluster.wait_bound("last") == {"last": bad}


def job_spec(**more):
    template = {"metadata": {"annotations": MARKS}, "spec": pod("", 8, restartPolicy="Never")["spec"]}
    return {"parallelism": 2, "completions": 2, "completionMode": "Indexed", "template": template, **more}


def as_a_job(cluster):
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": job_spec()}


def as_a_job_set(cluster):
    cluster.api.create(read_documents(Path(os.environ["JOBSET_CRD"]))[0])
    settings = {
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
        "kind": "Configuration",
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
        "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": str(cluster.plane.certificates.cert.parent)},
        "metrics": {"bindAddress": "0"},
        "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"},
    }
    flags = [f"--config={cluster.plane.write('jobset.yaml', settings)}", f"--kubeconfig={cluster.plane.kubeconfig}"]
    cluster.adopt(Process([os.environ["JOBSET_CONTROLLER"], *flags], cluster.plane.new_path("jobset.log"))).start()
    spec = {  # with the defaults that its webhook would fill in
        "replicatedJobs": [{"name": "w", "replicas": 1, "template": {"spec": job_spec(backoffLimit=0)}}],
        "failurePolicy": {"maxRestarts": 3},
        "successPolicy": {"operator": "All"},
        "network": {"enableDNSHostnames": False},
    }
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "train"}, "spec": spec}


@pytest.mark.parametrize("workload", [as_a_job, *[as_a_job_set] * ("JOBSET_CONTROLLER" in os.environ)])
def test_a_gang_whose_node_dies_is_whole_again_on_its_spare_and_only_its_guest_is_evicted(cluster, workload):
    api, train = cluster.api, workload(cluster)
    api.create_all([node(f"n{number}", 8) for number in range(4)])
    cluster.start()
    cluster.start_controllers(("job", "garbagecollector"))
    api.create(train)

    def members():
        cluster.kubelet.take_turn()
        pods = [it for it in api.list("pods", fields="status.phase=Running") if it["metadata"]["name"][0] == "t"]
        return {it["metadata"]["name"]: it["spec"]["nodeName"] for it in pods} if len(pods) == 2 else None

    (lost, dead), (_, sound) = cluster.wait_until(members, "the gang runs").items()
    (gang,) = json.loads(cluster.cli("gangs", "-o", "json").stdout)["items"]
    api.create(pod("bystander", 8))
    beside = cluster.wait_bound("bystander")["bystander"]
    api.create(pod("guest", 8, annotations={"gangway.dev/interruptible": "true"}))
    spare = cluster.wait_bound("guest")["guest"]
    api.create(pod("queued", 8))
    assert (gang["spares"]["wanted"], len({dead, sound, beside, spare})) == (1, 4)
    cluster.wait_refused("queued")

    api.patch("nodes", dead, taint("unreachable"))
    api.delete("pods", lost)

    def is_whole_again():
        return sorted((members() or {}).values()) == sorted([sound, spare])

    cluster.wait_until(is_whole_again, "it runs on the node that it had and on its spare", 90)
    placed = cluster.placements()
    assert (placed["bystander"], "guest" in placed, "queued" in placed) == (beside, False, False)
