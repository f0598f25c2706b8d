"""The chart's admission policy on a real API server: whom it gates, who switches it, and what takes its gates off."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from extender.config import parse_config
from extender.gangs.gating import is_for_the_gate
from extender.gangs.grouping import DIALECTS
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.annotations import KEPT_PREFIXES
from extender.objects.pods import parse_pod
from tests.kit.builders.constraints import GATED
from tests.kit.harness import chart, launch, programs
from tests.kit.harness.chart import CHART, INSTALLATION, NAMESPACE, SWITCH
from tests.kit.harness.gangway import COMMAND
from tests.needs import skip_without_programs

GATE, MARK = "gangway.dev/gang", "gangway.dev/gated-by"
THEIRS = {"name": "example.com/quota"}


@pytest.fixture(scope="module")
def plane():
    with skip_without_programs():
        if programs.kubernetes_minor() < 34:
            pytest.skip("MutatingAdmissionPolicy is beta from Kubernetes 1.34")
        with launch(admission_policies=True) as first:
            yield first.plane


def gates(cluster, namespace="default"):
    pods = cluster.api.list("pods", namespace)
    return {raw["metadata"]["name"]: [gate["name"] for gate in raw["spec"].get("schedulingGates", ())] for raw in pods}


def owned_by(kind):
    raw = pod("a")
    raw["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": kind, "name": "owner", "uid": "1"}]
    return raw


def members_of_every_dialect():
    for dialect in DIALECTS:
        size = {dialect.size_keys[0]: "all"} if dialect.whole else {}
        for key in dialect.name_keys or dialect.size_keys:
            yield pod("a", labels={key: "2"} | size)
            if key.startswith(KEPT_PREFIXES):
                yield pod("a", annotations={key: "2"} | size)


def test_whom_it_gates(cluster):
    config = parse_config(cluster.install_gate_policy({"schedulerNames": ["gangway", "volcano"]}))
    cluster.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "def"}})
    cluster.switch_gate("default", NAMESPACE)
    cluster.wait_until(lambda: cluster.gates_given(pod("a", 1)), "it is on")
    idle_device = pod("a")
    idle_device["spec"]["containers"][0]["resources"]["limits"] = {GPU: "0"}
    gated = [
        *members_of_every_dialect(),
        pod("a", 1, scheduler="volcano"),
        pod("a", initContainers=[pod("a", 1)["spec"]["containers"][0] | {"name": "first"}]),
        pod("a", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        pod("a", 1, namespace=NAMESPACE),
        owned_by("Job"),
    ]
    spared = [
        pod("a"),
        pod("a", containers=[{"name": "main", "image": "pause"}]),
        pod("a", labels={"jobset.sigs.k8s.io/jobset-name": "no-gang", "gangway.dev/group": ""}),
        pod("a", resources={"kubernetes.io/batch-cpu": 1}),
        idle_device,
        owned_by("ReplicaSet"),
        pod("a", 1, scheduler="default-scheduler"),
        pod("a", 1, nodeName="n1"),
    ]
    for raw in (*gated, *spared):
        assert cluster.gates_given(raw) == [GATE] * (raw in gated), raw
        assert is_for_the_gate(parse_pod(raw), config) == (raw in gated), raw
    assert not cluster.gates_given(pod("a", 1, namespace="def"))
    assert not cluster.gates_given(pod("a", 1, namespace=NAMESPACE, labels={"app.kubernetes.io/instance": "gangway"}))
    assert cluster.gates_given(pod("a", 1, schedulingGates=[THEIRS])) == [THEIRS["name"]]

    made = cluster.api.create_all([pod("bare", 1), pod("noted", 1, annotations={"a": "b"}), pod("own", 1, **GATED)])
    marks = [raw["metadata"].get("annotations") for raw in made]
    assert marks == [{MARK: INSTALLATION}, {MARK: INSTALLATION, "a": "b"}, None]

    cluster.api.delete("serviceaccounts", SWITCH, NAMESPACE)
    cluster.wait_until(lambda: not cluster.gates_given(pod("a", 1)), "it fails open")


def test_a_long_queue_gates_its_own_namespace_for_as_long_as_it_stands(cluster):
    api = cluster.api
    api.create_all([node("n1", 1), pod("busy", 1, nodeName="n1"), pod("other", namespace="elsewhere")])
    gangway = cluster.start(cluster.install_gate_policy({"gate": {"lingerSeconds": 0.5}}))

    api.create_all(pod(f"early{number}", 1) for number in range(16))
    cluster.wait_until(lambda: cluster.gates_given(pod("a", 1)), "the policy is on")
    assert not cluster.gates_given(pod("a", 1, namespace="elsewhere"))
    cluster.wait_until(lambda: gangway.get("/api/v1/status")["gatedNamespaces"] == ["default"], "the status says so")
    assert gangway.metric("gangway_namespace_gated", namespace="default") == 1

    cluster.switch_gate("elsewhere")
    cluster.wait_until(lambda: cluster.gated_namespaces() == ["default"], "the edit is undone")
    cluster.wait_until(lambda: cluster.gates_given(pod("a", 1)), "the policy is on again")
    api.create_all([pod("late", 1), pod("late1", 1, group="g"), pod("late2", 1, group="g"), pod_group("g", 2)])
    assert [name for name, its in gates(cluster).items() if its] == ["late", "late1", "late2"]

    api.create(node("n2", 32))
    cluster.wait_bound("late", "late1", "late2", *(f"early{number}" for number in range(16)))
    cluster.wait_until(lambda: not cluster.gates_given(pod("a", 1)), "the policy is off")
    assert not [event for event in api.list("events") if event["reason"] == "UnknownAnnotation"]


def run_the_hook(cluster, job):
    """Its command, with its service account."""
    spec = job["spec"]["template"]["spec"]
    kubeconfig = cluster.plane.write_kubeconfig(
        {"token": cluster.plane.token_for(NAMESPACE, spec["serviceAccountName"])}
    )
    (container,) = spec["containers"]
    assert container["command"] == ["gangway"]
    command = [COMMAND, *container["args"], f"--kubeconfig={kubeconfig}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout


def switch_on(cluster, scheduler="gangway"):
    cluster.switch_gate("default")
    cluster.wait_until(lambda: cluster.gates_given(pod("a", 1, scheduler=scheduler)), "the policy is in force")


def test_a_release_strands_no_pod_on_the_way_back_or_when_it_is_uninstalled(cluster):
    api = cluster.api
    restricted = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted})
    cluster.start_controllers(["job"], wait=False)

    def helm(verb, *arguments):
        return cluster.plane.helm(verb, "gangway", *arguments, f"--namespace={NAMESPACE}")

    helm("install", CHART, "--set=config.schedulerNames={gangway,volcano}")
    switch_on(cluster, "volcano")
    of_another = pod("of-another", 1, scheduler="volcano", annotations={MARK: "second/gangway"}, **GATED)
    api.create_all([pod("before", 1, scheduler="volcano"), pod("ours", 1), of_another, pod("own", 1, **GATED)])
    assert all(gates(cluster).values())

    # The new leader may come before the API server has heard of the new policy.
    settings = {"gate": {"minWaitingPods": 1, "lingerSeconds": 600}}
    gangway = cluster.start_gangway(chart.with_gate_policy(settings, cluster.plane.version)[1])
    assert api.create(pod("during", 1, scheduler="volcano"))["spec"]["schedulingGates"]
    expected = {"before": [], "during": [], "of-another": [GATE], "ours": [GATE], "own": [GATE]}
    cluster.wait_until(lambda: gates(cluster) == expected, "the pods of the old name have lost the gate")

    assert "has a long queue" in cluster.cli("fit", "-f", "-", stdin=yaml.safe_dump(pod("new", 1))).stdout
    assert "serviceaccounts" not in cluster.cli("doctor").stdout
    api.delete("rolebindings", SWITCH, NAMESPACE)
    gangway.stop()
    gangway.start()
    assert "forbidden to list serviceaccounts" in " ".join(gangway.get("/api/v1/status")["warnings"])
    assert "the gate's policy cannot be switched" in " ".join(cluster.cli("doctor").stdout.split())
    gangway.stop()

    with ThreadPoolExecutor(1) as background:
        uninstalled = background.submit(helm, "uninstall")
        (its_pod,) = cluster.wait_until(lambda: api.list("pods", NAMESPACE), "the hook has a pod")
        assert run_the_hook(cluster, api.get("jobs", "gangway-ungate", NAMESPACE)) == "Took the gate off 1 pod.\n"
        cluster.kubelet.succeed(its_pod["metadata"]["name"], namespace=NAMESPACE)
        uninstalled.result()
    assert gates(cluster) == expected | {"ours": []}
    for resource in ("clusterroles", "clusterrolebindings", "serviceaccounts", "jobs", "MutatingAdmissionPolicy"):
        assert api.list(resource, labels="app.kubernetes.io/name=gangway") == []

    # With a ConfigMap for a switch, the API server would from here on see no change to it.
    cluster.stays(lambda: not cluster.gates_given(pod("a", 1)), "nothing is gated", 2)
    helm("install", CHART)
    switch_on(cluster)
    helm("uninstall", "--no-hooks")


def test_applied_with_kubectl_the_hook_is_harmless_and_the_command_takes_its_place(cluster):
    api, plane = cluster.api, cluster.plane
    manifest = chart.render_text({"crd": {"install": False}, "gate": {"policy": True}}, version=plane.version)
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    plane.kubectl("apply", "--validate=strict", "--filename=-", stdin=manifest)
    switch_on(cluster)
    api.create_all([pod("a", 1), pod("own", 1, schedulingGates=[{"name": GATE}, THEIRS])])
    before = {"a": [GATE], "own": [GATE, THEIRS["name"]]}

    assert "is installed" in run_the_hook(cluster, api.get("jobs", "gangway-ungate", NAMESPACE))
    assert cluster.cli("ungate", "--dry-run").stdout == "default/a\n1 pod would lose the gate.\n"
    assert gates(cluster) == before

    as_a_reader = plane.write_kubeconfig({"token": plane.scheduler_token})  # it may list pods, but not patch them
    refused = subprocess.run([COMMAND, "ungate", f"--kubeconfig={as_a_reader}"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "forbidden" in refused.stderr and "It stays on 1 pod." in refused.stderr

    plane.kubectl("delete", "--wait=false", "--filename=-", stdin=manifest)
    assert cluster.cli("ungate").returncode == 0
    assert gates(cluster) == before | {"a": []}
    assert cluster.cli("ungate", "--all").returncode == 0
    assert gates(cluster) == {"a": [], "own": [THEIRS["name"]]}
