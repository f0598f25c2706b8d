"""The chart's pod, run as rendered and then broken in the ways that leave pods Pending with no event."""

import contextlib
import itertools

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod
from tests.explain.rig import gang, gangway, priority_class
from tests.kit.harness import ApiError, chart
from tests.kit.harness.chart import NAMESPACE
from tests.kit.harness.processes import free_port
from tests.kit.harness.sandbox import POD_ADDRESS, PodRunner
from tests.needs import unavailable


def ask(cluster, *arguments):
    return gangway(*arguments, f"--kubeconfig={cluster.plane.kubeconfig}")


def faults(cluster, *flags):
    return [fault["code"] for fault in orjson.loads(ask(cluster, "doctor", "-ojson", *flags).stdout)["faults"]]


class Release:
    """No controller runs, so this makes the Deployment's one pod itself."""

    def __init__(self, cluster):
        self.cluster, self.api, self.runner = cluster, cluster.api, PodRunner(cluster, NAMESPACE)
        rendered = chart.render({"replicas": 1}, version=cluster.plane.version)
        self.objects = [raw for raw in rendered if raw["kind"] != "CustomResourceDefinition"]
        self._numbers = itertools.count()
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        self.api.create_all([node("system"), node("n1", 4)])

    def the(self, kind):
        return next(raw for raw in self.objects if raw["kind"] == kind)

    def start(self, edit=lambda configuration: None):
        configuration = yaml.safe_load(self.the("ConfigMap")["data"]["scheduler.yaml"])
        edit(configuration)
        self.api.in_parallel(self.api.apply, self.objects)
        self.api.patch("configmaps", "gangway", {"data": {"scheduler.yaml": yaml.safe_dump(configuration)}}, NAMESPACE)
        for name, old in list(self.runner.pods.items()):
            old.kill()
            self.runner.remove(name)
        self.api.delete("leases", None, NAMESPACE)
        self.create_pod()
        self.runner.wait_until(self.runner.sync, "the pod is ready")

    def create_pod(self):
        template = self.the("Deployment")["spec"]["template"]
        metadata = {
            "name": f"gangway-abc-{next(self._numbers)}",
            "namespace": NAMESPACE,
            "labels": {"pod-template-hash": "abc"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "gangway-abc", "uid": "1"}],
        }
        spec = {**template["spec"], "nodeName": "system"}
        self.api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


@pytest.fixture
def release(cluster):
    if not cluster.plane.isolated:
        unavailable("running the chart's pods needs Linux namespaces")
    release = Release(cluster)
    with contextlib.closing(release.runner):
        yield release


def test_a_healthy_installation_gives_nothing_to_report_until_it_is_broken(cluster, release):
    assert faults(cluster) == ["NotInstalled"]
    release.start()
    cluster.api.create_all(gang("a", [1, 1]))
    cluster.wait_bound("a1", "a2")
    cluster.wait_until(lambda: cluster.api.get("podgroups", "a").get("status"), "Gangway has written the status")

    healthy = ask(cluster, "doctor")
    assert (healthy.exit_code, healthy.stdout) == (0, "No fault found.\n")

    # The pod hangs. Its Lease is aged by hand, to spare the test 15 seconds.
    for sandbox in release.runner.pods.values():
        sandbox.kill()
    cluster.api.patch("leases", "gangway", {"spec": {"renewTime": "2024-01-01T00:00:00.000000Z"}}, NAMESPACE)
    cluster.api.create(pod("p", 1))
    assert ask(cluster, "why", "pod/p").stdout.startswith("LeaseExpired: ")
    assert faults(cluster) == ["LeaseExpired"]

    cluster.api.patch_status("podgroups", "a", {"phase": "Failed"})
    cluster.api.create(pod("theirs", 1, scheduler="default-scheduler", nodeName="n1"))
    cluster.api.create(pod("lost", scheduler="nobody"))
    assert faults(cluster) == ["LeaseExpired", "NoSuchScheduler", "RivalStatusWriter", "ForeignDevicePods"]


@pytest.mark.one_version
@pytest.mark.parametrize("public", [False, True])
def test_names_leave_the_pod_only_if_asked(cluster, release, public):
    rendered = chart.render({"status": {"public": True}} if public else {})
    release.the("Deployment")["spec"] = next(raw["spec"] for raw in rendered if raw["kind"] == "Deployment")
    release.start()
    (sandbox,) = release.runner.pods.values()

    for path in ("/", "/api/v1/nodes"):
        assert sandbox.fetch(8889, path)[0] == 200
        assert sandbox.fetch(8889, path, POD_ADDRESS)[0] == (200 if public else 403)
    assert sandbox.fetch(8889, "/metrics", POD_ADDRESS)[0] == 200


def test_no_workload_outranks_the_scheduler_or_takes_its_class(cluster, release):
    release.start()
    highest = priority_class("highest", 1_000_000_000)
    cluster.api.create(highest)
    with pytest.raises(ApiError, match="422"):
        cluster.api.create(priority_class("higher", highest["value"] + 1))

    (own,) = (raw["spec"] for raw in cluster.api.list("pods", NAMESPACE))
    assert (own["priority"], own["preemptionPolicy"]) == (highest["value"], "Never")
    assert ask(cluster, "doctor").stdout == "No fault found.\n"

    def refusal(namespace, **spec):
        path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
        try:
            cluster.api.request("POST", path, pod("p", namespace=namespace, **spec))
        except ApiError as error:
            return str(error)
        return ""

    if cluster.plane.minor >= 30:
        taken = {"priorityClassName": own["priorityClassName"]}
        cluster.wait_until(lambda: "only for Gangway's own pods" in refusal("default", **taken), "it is refused")
        assert (
            refusal(NAMESPACE, **taken) == refusal("default") == refusal("default", priorityClassName="highest") == ""
        )


@pytest.mark.one_version
def test_a_scheduler_that_waits_on_the_default_schedulers_lease(cluster, release):
    cluster.start_stock_scheduler(elect=True)
    cluster.wait_until(lambda: cluster.api.get("leases", "kube-scheduler", "kube-system"), "the default leads")
    release.start(lambda configuration: configuration.pop("leaderElection"))
    cluster.api.create(pod("p", 1))

    assert ask(cluster, "why", "pod/p").stdout.startswith("LeaseTaken: ")
    assert faults(cluster)[0] == "LeaseTaken"
    assert not cluster.refusal("p")


@pytest.mark.one_version
def test_a_wrong_port_is_named(cluster, release):
    def misdirect(configuration):
        for entry in configuration["extenders"]:
            entry["urlPrefix"] = "http://127.0.0.1:8887"

    release.start(misdirect)
    cluster.api.create(pod("p", 1))
    cluster.wait_refused("p", "connection refused")

    for command in (["why", "pod/p"], ["doctor"]):
        first = ask(cluster, *command).stdout.splitlines()[0]
        assert first.startswith("WrongPort: ")
        assert first.endswith("at http://127.0.0.1:8887, but Gangway listens on 127.0.0.1:8888")


@pytest.mark.one_version
def test_a_scheduler_that_was_given_only_a_namespaced_role(cluster, release):
    for raw in release.objects:
        if raw["kind"] == "ClusterRoleBinding":
            raw["kind"], raw["metadata"]["namespace"] = "RoleBinding", NAMESPACE
            raw["metadata"]["name"] += "-namespaced"
        cluster.api.apply(raw)
    release.create_pod()
    cluster.api.create(pod("p", 1))

    def explained():
        first = ask(cluster, "why", "pod/p").stdout.splitlines()[0]
        return first.startswith("PermissionMissing: ") and first.endswith(f"holds only in namespace {NAMESPACE}")

    cluster.wait_until(explained, "the role is blamed")
    assert faults(cluster)[0] == "PermissionMissing"


@pytest.mark.one_version
def test_a_role_that_lacks_what_only_some_rules_need_is_a_warning(cluster, release):
    spec = release.the("Deployment")["spec"]["template"]["spec"]
    spec["containers"][0]["image"] = "kube-scheduler:v1.29.0"  # it needs no VolumeAttachments itself
    for raw in release.objects:
        for rule in raw.get("rules", ()):
            rule["resources"] = [each.replace("volumeattachments", "csinodes") for each in rule["resources"]]
        if not raw.get("roleRef", {}).get("name", "").startswith("system:"):
            cluster.api.apply(raw)
    release.create_pod()

    warnings = orjson.loads(ask(cluster, "doctor", "-ojson").stdout)["warnings"]
    (forbidden,) = [each["evidence"]["forbidden"] for each in warnings if each["code"] == "PermissionMissing"]
    assert "list volumeattachments.storage.k8s.io" in forbidden


@pytest.mark.one_version
def test_a_scheduler_outside_the_cluster(cluster):
    configuration = cluster.scheduler_config(port=free_port())
    configuration["extenders"][1] |= {"httpTimeout": "5s"}
    cluster.start_scheduler(configuration)
    cluster.api.create_all([node("n1", 1), pod("p", 1)])
    cluster.wait_refused("p", "connection refused")

    assert ask(cluster, "why", "pod/p").stdout.startswith("ExtenderUnreachable: ")
    given = f"--scheduler-config={cluster.plane.write('scheduler.yaml', configuration)}"
    assert faults(cluster, given) == ["UnsafeExtenderSetting", "ExtenderUnreachable"]
