"""Each cause of waiting, set up on a real control plane, is the first thing that `why` prints."""

import contextlib
import re

import orjson
import pytest
import yaml

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.annotations import GATE, REASON
from tests.explain.causes import CAUSES, check
from tests.explain.rig import gang, gangway, owned, priority_class, running, workload
from tests.kit.builders.constraints import mounting
from tests.kit.harness import Cluster
from tests.kit.harness.cluster import CONTROLLERS

pytestmark = pytest.mark.one_version

WEB = {"app": "web"}


@pytest.fixture(scope="module")
def served(control_plane):
    with contextlib.closing(Cluster(control_plane)) as cluster:
        cluster.start({"gangs": {"arrivalSeconds": 0}})
        yield cluster
    cluster.empty()


@pytest.fixture
def cluster(served):
    """One Gangway and one scheduler serve all these tests."""
    yield served
    for resource in ("pods", "podgroups", "persistentvolumeclaims", "persistentvolumes", "nodes"):
        served.api.delete(resource, None)
    served.api.delete("podgroups", None, "team")
    served.wait_until(lambda: not served.gangway.get("/api/v1/status")["nodes"], "Gangway has seen the nodes go")


def ask(cluster, *arguments, kubeconfig=None, **options):
    return gangway(*arguments, f"--kubeconfig={kubeconfig or cluster.plane.kubeconfig}", **options)


def set_up(cluster, objects):
    """Returns once the scheduler has refused every pod that it will ever try."""
    for raw in objects:
        cluster.api.create(raw)
    for raw in objects:
        spec = raw.get("spec", {})
        if spec.get("schedulerName") == "gangway" and not spec.keys() & {"nodeName", "schedulingGates"}:
            cluster.wait_refused(raw["metadata"]["name"])


def wait_for_reason(cluster, name, code):
    def annotated():
        return f'"{code}"' in cluster.api.get("podgroups", name)["metadata"].get("annotations", {}).get(REASON, "")

    cluster.wait_until(annotated, f"{name} has the reason {code}")


@pytest.mark.parametrize("cause", CAUSES.values(), ids=CAUSES)
def test_each_cause_comes_first(cluster, cause):
    set_up(cluster, cause.objects)

    check(cause, lambda target: ask(cluster, "why", "-v", target).stdout)


def test_an_old_refusal_does_not_stay_on_a_running_gang(cluster):
    set_up(cluster, [node("n1", 2), running("old", 2, "n1"), *gang("a", [1, 1])])
    wait_for_reason(cluster, "a", "NoRoom")
    assert ask(cluster, "why", "podgroup/a").stdout.startswith("NoRoom")

    cluster.api.delete("pods", "old")
    cluster.wait_bound("a1", "a2")

    assert ask(cluster, "why", "podgroup/a").stdout.startswith("Not waiting")
    assert ask(cluster, "why").stdout == "Nothing waits in namespace default.\n"
    cluster.wait_until(lambda: REASON not in cluster.api.get("podgroups", "a")["metadata"]["annotations"], "it is gone")


def test_a_launcher_without_a_device_completes_the_gang(cluster):
    set_up(cluster, [node("n1", 4), *gang("a", [2, 2], 3)])
    assert "2 of 3 members exist" in ask(cluster, "why", "a1").stdout
    assert not any(cluster.gangway.get("/api/v1/status")["holds"].values())

    cluster.api.create(pod("launcher", group="a"))

    assert len(cluster.wait_bound("a1", "a2", "launcher")) == 3


def test_a_user_of_one_namespace_gets_answers_and_is_told_what_was_not_checked(cluster):
    rbac, named = {"apiVersion": "rbac.authorization.k8s.io/v1"}, {"metadata": {"name": "user"}}
    rule = {"apiGroups": ["", "scheduling.x-k8s.io"], "resources": ["pods", "podgroups"], "verbs": ["list"]}
    subject = {"kind": "ServiceAccount", "name": "user", "namespace": "default"}
    access = [
        {"apiVersion": "v1", "kind": "ServiceAccount", **named},
        {**rbac, "kind": "Role", **named, "rules": [rule]},
        {**rbac, "kind": "RoleBinding", **named, "roleRef": {"kind": "Role", "name": "user"}, "subjects": [subject]},
    ]
    blocked = [*gang("b", [1], 2), pod("b2", 1, group="b", volumes=mounting("lost"))]
    set_up(cluster, [*access, node("n1", 2), running("old", 2, "n1"), *gang("a", [1, 1]), *blocked, pod("p", 1)])
    wait_for_reason(cluster, "a", "NoRoom")
    wait_for_reason(cluster, "b", "MemberBlocked")
    user = cluster.plane.write_kubeconfig({"token": cluster.plane.token_for("default", "user")})

    member = ask(cluster, "why", "-v", "a1", kubeconfig=user).stdout
    assert member.startswith("NoRoom") and "Reported by Gangway" in member and "Not checked" in member
    assert "claim lost does not exist" in ask(cluster, "why", "b1", kubeconfig=user).stdout.splitlines()[0]
    assert "Insufficient nvidia.com/gpu" in ask(cluster, "why", "-v", "p", kubeconfig=user).stdout
    assert "NoRoom" in ask(cluster, "gangs", kubeconfig=user).stdout
    doctor = ask(cluster, "doctor", kubeconfig=user)
    assert (doctor.exit_code, doctor.stdout.splitlines()[-1]) == (0, "No fault found in what could be checked.")
    assert "forbidden" in ask(cluster, "why", "-n", "kube-system", kubeconfig=user).stderr


@pytest.fixture
def team(cluster):
    """Real controllers, and a way to ask as a user who has the `view` role in the namespace, and no more."""
    api = cluster.api
    controllers = cluster.start_controllers((*CONTROLLERS, "clusterrole-aggregation", "resourcequota"))
    named, subject = (
        {"metadata": {"name": "viewer"}},
        {"kind": "ServiceAccount", "name": "viewer", "namespace": "default"},
    )
    role = {"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [subject]}
    api.apply({"apiVersion": "v1", "kind": "ServiceAccount", **named})
    api.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", **named, **role})
    user = cluster.plane.write_kubeconfig({"token": cluster.plane.token_for("default", "viewer")})
    cluster.wait_until(lambda: ask(cluster, "why", kubeconfig=user).exit_code == 0, "the role is aggregated")

    def why(target, begins, *words):
        def answered():
            printed = ask(cluster, "why", "-v", target, kubeconfig=user).output
            assert printed.startswith(begins) and all(each in printed for each in words), printed
            return printed

        return cluster.wait_until(answered, f"{target} is explained")

    yield why
    controllers.kill()
    for resource in ("jobs", "deployments", "replicasets", "resourcequotas", "events"):
        api.delete(resource, None)
    cluster.wait_until(lambda: cluster.sweep(api.resource("pods")), "the pods are gone, finalizers and all")


def job(name, gpus, size, **template):
    return workload("Job", name, gpus, size=size, restartPolicy="Never", **template)


def test_a_viewer_learns_of_a_quota_that_two_gangs_share(cluster, team):
    spec = {"hard": {f"requests.{GPU}": "4"}}
    four = {"annotations": {"gangway.dev/min-member": "4"}}
    cluster.api.create(node("n1", 8))
    cluster.api.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, "spec": spec})
    cluster.wait_until(lambda: cluster.api.get("resourcequotas", "gpus")["status"].get("used"), "the quota counts")
    cluster.api.create(job("b", 1, 2, **four))
    cluster.wait_until(lambda: len(cluster.api.list("pods", "default")) == 2, "b has half of the quota")
    cluster.api.create(job("a", 1, 4, **four))

    team("job/a", "CreateRefused: gang default/a has 2 of 4 members: ResourceQuota gpus", "shared with gang default/b")
    cluster.api.create(workload("Deployment", "web", 1, labels=WEB, spec={"selector": {"matchLabels": WEB}}))
    team("deploy/web", "CreateRefused: ReplicaSet default/web-", "gang default/a (2)", "gang default/b (2)")


def test_a_viewer_gets_todays_reason_when_the_pod_group_came_late(cluster, team):
    group, *members = gang("late", [1, 1])
    set_up(cluster, [node("n1", 2), running("old", 2, "n1", namespace="team"), *members])
    team("late", "PodGroupMissing")

    cluster.api.create(group)

    printed = team("late", "NoRoom: gang default/late", "Reported by Gangway", "place 1 in the queue")
    assert printed.splitlines()[-1] == "Not checked: nodes, the scheduler, other namespaces, podgroups (forbidden)"


@pytest.mark.parametrize("filled_by", ["default", "team"], ids=["own pod", "others' pod"])
def test_a_viewer_learns_that_a_gated_lone_pod_has_no_room(cluster, team, filled_by):
    gated = pod("gated", 1, schedulingGates=[{"name": GATE}])
    set_up(cluster, [node("n1", 2), pod("old", 2, nodeName="n1", namespace=filled_by), gated])

    team("gated", "NoRoom: pod default/gated", "Not checked: nodes")

    assert cluster.api.get("pods", "gated")["spec"]["schedulingGates"]


def test_a_viewer_gets_the_current_queue_position(cluster, team):
    urgent = {"namespace": "team", "priorityClassName": "urgent"}
    cluster.api.apply(priority_class("urgent", 10))
    set_up(cluster, [node("n1", 2), running("old", 2, "n1", **urgent)])
    cluster.api.create_all(gang("first", [2], group={"namespace": "team"}, **urgent))
    cluster.wait_refused("first1", namespace="team")
    cluster.api.create(job("mine", 1, 2, annotations={"gangway.dev/min-member": "2"}))
    printed = team("job/mine", "NoRoom: gang default/mine", "place 2 in the queue")
    assert printed.splitlines()[-1].startswith("Not checked: nodes, the scheduler, other namespaces")

    cluster.api.delete("pods", "first1", "team")

    team("job/mine", "NoRoom: gang default/mine", "place 1 in the queue")


@pytest.mark.parametrize(
    ("group", "scheduler"),
    [("", "default-scheduler"), ("", "gangway"), ("urgent", "gangway")],
    ids=["by a scheduler", "by Gangway for a pod", "by Gangway for a gang"],
)
def test_a_viewer_learns_who_preempted_a_job(cluster, team, request, group, scheduler):
    if scheduler != "gangway":
        request.addfinalizer(cluster.start_stock_scheduler().kill)
    cluster.api.apply(priority_class("urgent", 10))
    cluster.api.create_all([node("n1", 2), job("train", 2, 1)])
    cluster.wait_until(cluster.placements, "the Job runs")

    urgent = pod("urgent", 2, group=group, scheduler=scheduler, namespace="team", priorityClassName="urgent")
    cluster.api.create_all([urgent, pod_group("urgent", 1, namespace="team")])

    # From 1.36 the scheduler's event gives only the preemptor's UID, which a viewer cannot look up.
    by = "another team's work" if scheduler == "gangway" else "pod team/urgent" * (cluster.plane.minor < 36)
    team("job/train", "", f"Job default/train lost 1 pod to preemption by {by}")


def test_an_operators_kind_is_found_by_its_short_name_and_followed_down(cluster, tmp_path):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind in ("Sweep", "Trial"):
        names = {"kind": kind, "plural": f"{kind.lower()}s", "shortNames": [kind[:2].lower()]}
        version = {"name": "v1", "served": True, "storage": True, "schema": schema}
        spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
        named = {"metadata": {"name": f"{names['plural']}.example.com"}}
        cluster.api.create(
            {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", **named, "spec": spec}
        )

    def made(kind, name, *owners, **spec):
        raw = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        return cluster.api.create(owned(raw, *owners))

    top = made("Sweep", "top", password="hunter2")
    made("Sweep", "paused", suspend=True)
    assert ask(cluster, "why", "sw/paused").stdout.startswith("Suspended")
    set_up(cluster, [node("n1", 1), owned(pod("p", 2), made("Trial", "mid", top))])
    path = tmp_path / "cluster.json"
    ask(cluster, "snapshot", path)

    assert "hunter2" not in path.read_text()
    for target in ("sw/top", "sweeps.example.com/top", "top"):
        assert ask(cluster, "why", target).stdout.startswith("NeverFits: pod default/p")
        assert gangway("why", target, f"--snapshot={path}").stdout.startswith("NeverFits: pod default/p")


def test_a_snapshot_and_the_live_queue_agree_with_the_cluster(cluster, tmp_path):
    secretive = running("old", 2, "n1", annotations={"note": "hunter2"})
    secretive["spec"]["containers"][0] |= {"env": [{"name": "A", "value": "hunter2"}], "args": ["hunter2"]}
    set_up(cluster, [node("n1", 2), secretive, *gang("a", [1, 1])])
    wait_for_reason(cluster, "a", "NoRoom")
    path, url = tmp_path / "cluster.json", f"--url={cluster.gangway.status_url}"

    assert ask(cluster, "snapshot", path).exit_code == 0

    assert "hunter2" not in path.read_text()
    answers = gangway("why", "a", f"--snapshot={path}"), ask(cluster, "why", "a", url)
    then, now = (re.sub(r"\w+ old,", "", answer.stdout) for answer in answers)  # the running pod ages in between
    assert then == now
    assert gangway("doctor", f"--snapshot={path}").stdout == ask(cluster, "doctor").stdout
    assert gangway("nodes", url).stdout == ask(cluster, "nodes").stdout
    live, read = (orjson.loads(ask(cluster, "gangs", "-ojson", *flags).stdout)["items"][0] for flags in ([url], []))
    assert live.keys() == read.keys()
    assert (live["state"], live["reason"]["text"]) == (read["state"], read["reason"]["text"])


def test_fit_writes_nothing_and_foretells_what_happens(cluster):
    set_up(cluster, [priority_class("high", 10), node("n1", 4), node("n2", 2), running("low", 4, "n1")])
    members = gang("a", [4, 2], priorityClassName="high")
    proxied = cluster.plane.write_kubeconfig({"token": cluster.plane.admin_token}, cluster.proxy.url)

    def fit(*manifests):
        return ask(cluster, "fit", "-f-", "-ojson", kubeconfig=proxied, stdin=yaml.safe_dump_all(manifests))

    assert fit(workload("Job", "j", 2, size=2)).exit_code == 1
    (forecast,) = orjson.loads(fit(*members).stdout)["items"]
    assert forecast["victims"] == ["default/low"]
    assert cluster.proxy.seen("GET", "/pods")
    assert not any(cluster.proxy.seen(method, "") for method in ("POST", "PUT", "PATCH", "DELETE"))

    for raw in members:
        cluster.api.create(raw)
    cluster.wait_until(lambda: "low" not in cluster.placements() or cluster.kubelet.finish_deletions(), "low is gone")
    assert cluster.wait_bound("a1", "a2") == forecast["placements"]
