import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from extender.cli import main
from extender.config import parse_config
from extender.engine.engine import Engine
from extender.history.stored import ARCHIVES, HISTORIES
from extender.kube.permissions import Permission, needed_permissions
from extender.kube.reviews import wished_permissions
from extender.objects.kinds import ELASTIC_QUOTAS, POD_GROUPS, RESERVATIONS
from manifests.render import derived_files
from tests.kit.harness.chart import CHART, MANIFESTS, Refused, extender_access, render, render_text
from tests.kit.harness.examples import STATIC_POD


def only(kind, objects):
    (found,) = (raw for raw in objects if raw["kind"] == kind)
    return found


def pod_of(objects):
    return only("Deployment", objects)["spec"]["template"]


def kinds(objects):
    return {raw["kind"] for raw in objects}


def test_helm_finds_no_fault(helm):
    result = subprocess.run([helm, "lint", "--strict", "--kube-version=1.34.0", CHART], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_only_the_crds_owner_is_looked_up_in_a_live_cluster():
    templates = (CHART / "templates").iterdir()
    assert [path.name for path in templates if re.search(r"\{\{[^}]*\blookup\b", path.read_text())] == ["crd.yaml"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (None, ["ClusterRole gangway-podgroups-edit", "ClusterRole gangway-podgroups-view"]),
        ({"aggregate": False, "reader": {"subjects": [{"kind": "Group", "name": "a"}]}}, []),
        ({"aggregate": False, "reader": {"enabled": True}}, ["ClusterRole gangway-reader"]),
    ],
)
def test_the_users_roles_have_switches(settings, expected):
    objects = [
        raw for raw in render({"userRoles": settings}) if "user-roles" in raw["metadata"].get("labels", {}).values()
    ]
    assert sorted(f"{raw['kind']} {raw['metadata']['name']}" for raw in objects) == expected


def test_the_derived_files_are_current():
    for path, text in derived_files():
        assert list(yaml.safe_load_all(path.read_text())) == list(yaml.safe_load_all(text)), (
            f"{path.name} is out of date: run `make manifests`"
        )


def test_the_chart_names_the_packages_version():
    assert (
        yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
        in CliRunner().invoke(main, ["--version"]).stdout
    )


@pytest.mark.parametrize("names", [["gangway"], ["gangway", "scheduler-plugins-scheduler", "volcano", "kube-batch"]])
def test_the_chart_and_the_command_give_the_same_configuration(names, tmp_path):
    data = only("ConfigMap", render({"config": {"schedulerNames": names}}))["data"]
    (tmp_path / "gangway.yaml").write_text(data["gangway.yaml"])
    arguments = ["scheduler-config", f"--config={tmp_path}/gangway.yaml", "--lease=gangway-system/gangway"]
    printed = yaml.safe_load(CliRunner().invoke(main, arguments).stdout)
    assert printed == yaml.safe_load(data["scheduler.yaml"])
    assert [profile["schedulerName"] for profile in printed["profiles"]] == names


@pytest.mark.parametrize("percentage", [0, 100])
def test_the_sample_can_be_changed_in_both(percentage):
    rendered = only("ConfigMap", render({"scheduler": {"percentageOfNodesToScore": percentage}}))["data"]
    printed = CliRunner().invoke(main, ["scheduler-config", f"--percentage-of-nodes-to-score={percentage}"]).stdout
    for text in (rendered["scheduler.yaml"], printed):
        assert yaml.safe_load(text)["percentageOfNodesToScore"] == percentage


@pytest.mark.parametrize(
    "config",
    [
        {"preemption": {"mode": False}, "gangs": None},
        {"gate": {"minWaitingPods": 100}},
        {"preemption": {"mode": "off"}, "claims": {"afterSeconds": 0.5}},
        {"scoring": {"allocatable": {"resources": [{"name": "cpu", "weight": 1 << 30}]}}},
    ],
)
def test_gangway_reads_its_configuration_as_it_was_given(config):
    text = only("ConfigMap", render({"config": config}))["data"]["gangway.yaml"]
    own = {"gate": {"installation": "gangway-system/gangway"} | config.get("gate", {})}
    assert parse_config(yaml.safe_load(text)) == parse_config(config | own)


@pytest.mark.parametrize(
    ("cluster", "tag"),
    [
        ("v1.29.0", "v1.29.15"),
        ("v1.30.0", "v1.30.14"),
        ("v1.30.2+k3s1", "v1.30.14"),
        ("v1.31.4-eks-2d5f260", "v1.31.14"),
        ("v1.34", "v1.34.11"),
        ("1.34.1-gke.1000", "v1.34.11"),
        ("v1.35.0", "v1.35.9"),
        ("v1.36.2+k3s1", "v1.36.6"),
        ("v1.37.0", "v1.37.4"),
        ("v1.40.2-eks-2d5f260", "v1.40.2"),
        ("v1.40", "v1.40.0"),
    ],
)
def test_the_schedulers_image_follows_the_cluster(cluster, tag):
    for objects in (render(version=cluster), render({"kubeVersion": cluster})):
        spec = pod_of(objects)["spec"]
        assert spec["containers"][0]["image"] == f"registry.k8s.io/kube-scheduler:{tag}"
        assert f"--scheduler-version={tag}" in spec["initContainers"][0]["args"]


def test_images_can_be_replaced():
    digest = "sha256:" + "a" * 64
    values = {
        "scheduler": {"image": {"repository": "mirror.example/scheduler"}, "versions": {"1.34": "v1.34.9"}},
        "extender": {"image": {"repository": "mirror.example/gangway", "tag": "7", "digest": digest}},
    }
    spec = pod_of(render(values))["spec"]
    assert spec["containers"][0]["image"] == "mirror.example/scheduler:v1.34.9"
    assert spec["initContainers"][0]["image"] == f"mirror.example/gangway:7@{digest}"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"leaderElection": {"enabled": False}}, "no leader election"),
        ({"leaderElection": {"leaseName": "kube-scheduler"}}, "control plane's own Lease"),
        ({"scheduler": {"extraArgs": ["--leader-elect=false"]}}, "the chart sets"),
        ({"scheduler": {"extraArgs": ["--leader-elect-resource-name=kube-scheduler"]}}, "the chart sets"),
        ({"config": {"schedulerNames": ["default-scheduler"]}}, "two schedulers"),
        ({"config": {"schedulerNames": None}}, "at least one"),
        ({"config": {"schedulerNames": ["Gang Way"]}}, "schedulerNames"),
        ({"config": {"gangs": {"timeoutSecond": 5}}}, "timeoutSecond"),
        ({"config": {"gangs": {"timeoutSeconds": 901}}}, "timeoutSeconds"),
        ({"config": {"gate": {"policy": True}}}, "set gate.policy"),
        ({"gate": {"policy": True}, "kubeVersion": "v1.33.0"}, "1.34 or later"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"kubeVersion": "v1.28.9"}, "1.29 or later"),
        ({"kubeVersion": "latest"}, "cannot read"),
        ({"scheduler": {"image": {"tag": "v1.30.1"}}}, "v1.30.2 or later"),
        ({"kubeVersion": "v1.30.0", "scheduler": {"versions": None}}, "v1.30.2 or later"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    with pytest.raises(Refused, match=complaint):
        render(values)


def test_both_containers_follow_one_lease_of_their_own():
    objects = render(release="kube-scheduler", namespace="kube-system")
    election = yaml.safe_load(only("ConfigMap", objects)["data"]["scheduler.yaml"])["leaderElection"]
    assert election["resourceName"] == "kube-scheduler-gangway"
    assert "--lease=kube-system/kube-scheduler-gangway" in pod_of(objects)["spec"]["initContainers"][0]["args"]


def test_one_replica_with_no_election_never_overlaps_its_successor():
    objects = render({"replicas": 1, "leaderElection": {"enabled": False}})
    assert only("Deployment", objects)["spec"]["strategy"] == {"type": "Recreate"}
    assert not kinds(objects) & {"Role", "PodDisruptionBudget"}
    assert "--lease" not in str(pod_of(objects))


def test_placement_values_reach_the_pod_and_mesh_opt_outs_stay():
    placement = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}, "podAntiAffinity": {}},
        "priorityClassName": "system-cluster-critical",
    }
    pod = pod_of(render(placement | {"podLabels": {"team": "ml", "app.kubernetes.io/name": "other"}}))
    assert placement.items() <= pod["spec"].items()
    expected = {"team": "ml", "app.kubernetes.io/name": "gangway", "sidecar.istio.io/inject": "false"}
    assert expected.items() <= pod["metadata"]["labels"].items()


def test_replicas_keep_apart_on_nodes_without_zones_unless_the_user_spreads_them():
    pod = pod_of(render({"affinity": {"nodeAffinity": {}}}))
    assert set(pod["spec"]["affinity"]) == {"nodeAffinity", "podAntiAffinity"}
    (preferred,) = pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    term = preferred["podAffinityTerm"]
    assert term["topologyKey"] == "kubernetes.io/hostname"
    assert term["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    own = {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    assert "affinity" not in pod_of(render({"topologySpreadConstraints": [own]}))["spec"]


def test_each_release_has_a_priority_class_unless_the_user_names_one():
    for release in ("gangway", "second"):
        objects = render(release=release)
        name = only("PriorityClass", objects)["metadata"]["name"]
        assert pod_of(objects)["spec"]["priorityClassName"] == name
        assert name.startswith(release)
    assert not kinds(render({"priorityClassName": "mine"})) & {"PriorityClass", "ValidatingAdmissionPolicy"}
    assert "ValidatingAdmissionPolicy" not in kinds(render(version="1.29.0"))


@pytest.mark.parametrize(("status", "private"), [({}, True), (None, True), ({"public": True}, False)])
def test_the_status_api_is_private_unless_made_public(status, private):
    assert ("--status-private" in pod_of(render({"status": status}))["spec"]["initContainers"][0]["args"]) == private


def test_the_probes_end_a_hung_leader_within_a_minute():
    def seconds_to_fail(probe):
        period, timeout = probe["periodSeconds"], probe["timeoutSeconds"]
        return period + (probe["failureThreshold"] - 1) * max(period, timeout) + timeout

    lease_and_retry = 15 + 4.4  # kube-scheduler's defaults, if it is killed before it can release the Lease
    for spec in (pod_of(render())["spec"], STATIC_POD["spec"]):
        probes = [each["livenessProbe"] for each in (*spec.get("initContainers", ()), *spec["containers"])]
        stopping = sum(probe["terminationGracePeriodSeconds"] for probe in probes)  # a kubelet stops one at a time
        assert max(map(seconds_to_fail, probes)) + stopping + lease_and_retry < 60


def test_a_network_policy_with_no_peers_admits_nobody():
    assert "ingress" not in only("NetworkPolicy", render({"networkPolicy": {"from": []}}))["spec"]


@pytest.mark.parametrize(
    ("install", "in_cluster", "rendered"),
    [("auto", False, True), ("auto", True, False), (True, True, True), (False, False, False)],
)
@pytest.mark.parametrize("kind", [POD_GROUPS, ELASTIC_QUOTAS, RESERVATIONS], ids=lambda kind: kind.name)
def test_each_crd_has_a_switch(install, in_cluster, rendered, kind):
    flags = [f"--api-versions={kind.api_version}/{kind.name}"] * in_cluster
    assert (f"listKind: {kind.name}List" in render_text({"crd": {"install": install}}, *flags)) == rendered


def test_no_role_of_the_chart_writes_interventions():
    roles = render({"userRoles": {"reader": {"enabled": True}}})
    rules = [rule for role in roles for rule in role.get("rules", ()) if "interventions" in rule["resources"]]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_the_starter_values_give_a_configuration_that_gangway_reads():
    values = yaml.safe_load((MANIFESTS / "examples" / "shared-cluster.values.yaml").read_text())
    files = only("ConfigMap", render(values))["data"]
    assert parse_config(yaml.safe_load(files["gangway.yaml"])).gangs.on_degraded == "restart"


def test_no_role_of_the_chart_writes_reservations_and_the_reader_reads_them():
    verbs = {
        role["metadata"]["name"]: rule["verbs"]
        for role in render({"userRoles": {"reader": {"enabled": True}}})
        for rule in role.get("rules", ())
        if "reservations" in rule["resources"]
    }
    assert verbs == {"gangway": ["get", "list", "watch"], "gangway-reader": ["get", "list"]}


def test_the_plain_manifest_serves_the_two_newest_versions_that_the_chart_knows():
    *_, previous, newest = yaml.safe_load((CHART / "values.yaml").read_text())["scheduler"]["versions"]
    text = (MANIFESTS / "install.yaml").read_text()
    assert f"For Kubernetes {previous} and {newest};" in text
    assert f":v{previous}." in pod_of(filter(None, yaml.safe_load_all(text)))["spec"]["containers"][0]["image"]


def test_deleting_the_plain_manifest_cannot_delete_pod_groups():
    assert "CustomResourceDefinition" not in kinds(yaml.safe_load_all((MANIFESTS / "install.yaml").read_text()))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preemption": {"mode": "report"}, "quotas": {"mode": False}},
        {"preemption": {"mode": "off"}},
        {"preemption": {"mode": False}, "gangs": {"evictPartlyBound": False}},
        {"preemption": {"mode": False}, "gangs": {"evictPartlyBound": False, "onDegraded": "restart"}},
        {"preemption": {"mode": "report"}, "gangs": {"evictPartlyBound": None}},
        {"preemption": {"mode": True}, "quotas": {"mode": None}, "gangs": None},
        {"quotas": {"mode": "report"}},
        {"quotas": {"mode": "off"}},
    ],
)
def test_the_role_grants_what_gangway_uses_and_no_more(settings):
    granted = {
        Permission(verb, resource, group)
        for role in extender_access(settings)
        if role["kind"] == "ClusterRole"
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    config = parse_config(settings)
    watched = Engine(config, lambda: 0).kinds
    reads = {Permission(verb, kind.plural, kind.group) for kind in watched for verb in ("list", "watch")}
    assert granted == reads | {
        *needed_permissions(config, watched),
        *wished_permissions(config, (*watched, HISTORIES, ARCHIVES)),
    }
