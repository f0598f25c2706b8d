"""The manifests, as a real API server takes them."""

import copy
import re

import pytest
import yaml

from extender.memory.objects import node, pod, pod_group
from extender.objects.kinds import VOLCANO_POD_GROUPS
from tests.kit.harness import ApiError, chart, launch
from tests.kit.harness.chart import CHART, MANIFESTS, NAMESPACE

pytestmark = pytest.mark.one_version


def crd_of_a_peer(group, version):
    crd = copy.deepcopy(chart.pod_group_crd())
    crd["metadata"] = {"name": f"podgroups.{group}", "labels": {"app.kubernetes.io/name": "a-peer"}}
    crd["spec"]["group"] = group
    crd["spec"]["versions"][0] |= {"name": version, "additionalPrinterColumns": []}
    return crd


def test_every_way_to_install_and_uninstall_leaves_existing_crds_and_groups_alone(own_cluster):
    api, plane = own_cluster.api, own_cluster.plane
    api.create(crd_of_a_peer("scheduling.x-k8s.io", "v1alpha1"))
    api.create(crd_of_a_peer("scheduling.volcano.sh", "v1beta1"))
    api.create_all([pod_group("a", 2), pod_group("b", 2, kind=VOLCANO_POD_GROUPS)])

    def theirs():
        crds = [raw for raw in api.list("CustomResourceDefinition") if raw["spec"]["names"]["kind"] == "PodGroup"]
        return [crds, *(api.list(name) for name in ("podgroups", VOLCANO_POD_GROUPS.resource))]

    before = theirs()
    namespace = f"--namespace={NAMESPACE}"
    plane.helm("install", "gangway", CHART, namespace, "--create-namespace")
    plane.helm("upgrade", "gangway", CHART, namespace, "--set=replicas=3")
    plane.helm("uninstall", "gangway", namespace, "--no-hooks")  # no kubelet would run that Job
    rendered = chart.render_text({"crd": {"install": False}}, version=plane.version)
    for manifest in (rendered, (MANIFESTS / "install.yaml").read_text()):
        plane.kubectl("apply", "--validate=strict", "--filename=-", stdin=manifest)
        assert api.get("deployments", "gangway", NAMESPACE)
        plane.kubectl("delete", "--wait=false", "--filename=-", stdin=manifest)
        assert not api.get("deployments", "gangway", NAMESPACE)
    assert theirs() == before


def test_the_crd_takes_what_operators_write_and_shows_the_reason(cluster):
    spec = {"minResources": {"cpu": "1500m", "memory": "1Gi", "nvidia.com/gpu": 8}, "scheduleTimeoutSeconds": 0}
    made = cluster.api.create(pod_group("a", 2, annotations={"gangway.dev/reason": "no room"}, **spec))
    assert made["spec"] == {"minMember": 2, **spec}
    assert "no room" in cluster.plane.kubectl("get", "pg", "--output=wide").stdout
    for bad in (pod_group("b", 0), pod_group("b", 1, minResources={"cpu": "lots"})):
        with pytest.raises(ApiError, match="422"):
            cluster.api.create(bad)


def test_the_example_policy_sends_device_pods_through_gangway(cluster):
    if cluster.plane.minor < 30:
        pytest.skip("ValidatingAdmissionPolicy needs Kubernetes 1.30")
    text = (MANIFESTS / "examples" / "device-nodes-only-through-gangway.yaml").read_text()

    def admitted(raw):
        try:
            return bool(cluster.api.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", raw))
        except ApiError as error:
            assert "needs schedulerName: gangway" in str(error)
            return False

    stray = pod("a", 1, scheduler="default-scheduler")
    tolerating = pod("a", scheduler="default-scheduler", tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])
    daemon = copy.deepcopy(tolerating)
    daemon["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}]
    cluster.api.create_all(yaml.safe_load_all(text))
    cluster.wait_until(lambda: not admitted(stray), "the policy is in force")
    assert not admitted(tolerating)
    assert all(map(admitted, (pod("a", 1), pod("a", scheduler="default-scheduler"), daemon)))
    cluster.empty()
    cluster.wait_until(lambda: admitted(stray), "the policy is gone, for the next test")


def test_the_example_policy_gates_members_and_no_other_pod(control_plane):
    if control_plane.minor < 34:
        pytest.skip("MutatingAdmissionPolicy is beta from Kubernetes 1.34")
    text = (MANIFESTS / "examples" / "gate-every-member.yaml").read_text()
    flags = []
    if control_plane.minor < 36:  # as the example's comment says
        text, flags = text.replace("k8s.io/v1\n", "k8s.io/v1beta1\n"), re.findall(r"--\S+=\S+", text)
    with launch(crd=False, api_server_flags=flags) as cluster:

        def gates(raw):
            return sorted(cluster.gates_given(raw))

        ours, theirs = "gangway.dev/gang", "example.com/quota"
        cluster.api.create_all(yaml.safe_load_all(text))
        cluster.wait_until(lambda: gates(pod("a", 1, group="g")) == [ours], "the policy is in force")
        assert gates(pod("a", 1, annotations={"gangway.dev/min-member": "all"})) == [ours]
        assert gates(pod("a", 1, group="g", schedulingGates=[{"name": ours}])) == [ours]
        assert gates(pod("a", 1, group="g", schedulingGates=[{"name": theirs}])) == [theirs, ours]
        others = (pod("a", 1), pod("a", 1, group="g", nodeName="n1"), pod("a", 1, group="g", scheduler="other"))
        assert not any(map(gates, others))


def test_every_metric_in_the_alerts_and_the_dashboard_exists(cluster):
    cluster.api.create(node("n1", 4))
    gangway = cluster.start_gangway(flags=[f"--scheduler-version=v1.{cluster.plane.minor - 2}.0"])
    cluster.wait_until(lambda: gangway.metric("gangway_version_skew_minors") == 2, "the skew is known")

    types = re.findall(r"^# TYPE (\w+) (\w+)$", gangway.fetch("/metrics")[1], re.MULTILINE)
    suffixes = {"histogram": ["_bucket"], "summary": ["_sum", "_count"]}
    served = {name + suffix for name, kind in types for suffix in suffixes.get(kind, [""])}
    named = set(re.findall(r"\bgangway_\w+", str(chart.monitoring())))
    assert len(named) > 10
    assert named <= served
