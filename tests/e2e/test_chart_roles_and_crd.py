"""What a release gives the cluster's users: the PodGroup CRD, and roles."""

import shutil
import subprocess

import orjson
import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness.chart import CHART, NAMESPACE
from tests.kit.harness.gangway import COMMAND

pytestmark = pytest.mark.one_version

CRD = "podgroups.scheduling.x-k8s.io"


def test_a_release_keeps_its_crd_and_gives_users_their_roles(own_cluster, tmp_path):
    reader = [
        "--set=userRoles.reader.enabled=true",
        '--set-json=userRoles.reader.subjects=[{"kind":"User","name":"r"}]',
    ]
    own_cluster.start_controllers(["clusterrole-aggregation"], wait=False)
    upgrades_update_the_crd(own_cluster, tmp_path, [f"--namespace={NAMESPACE}", "--create-namespace", *reader])
    the_standard_roles_cover_pod_groups(own_cluster)
    a_reader_can_ask_about_room(own_cluster)


def upgrades_update_the_crd(cluster, folder, flags):
    helm = cluster.plane.helm
    newer = shutil.copytree(CHART, folder / "chart")
    definition = newer / "files" / "podgroups.yaml"
    definition.write_text(definition.read_text().replace("[pg, pgs]", "[pg, pgs, newer]"))

    helm("install", "gangway", CHART, *flags)
    cluster.wait_until(lambda: CRD in cluster.plane.kubectl("api-resources", "--output=name").stdout, "it is served")
    helm("upgrade", "gangway", newer, *flags)
    assert "newer" in cluster.api.get("CustomResourceDefinition", CRD)["spec"]["names"]["shortNames"]
    assert CRD not in helm("install", "second", CHART, "--dry-run=server", *flags).stdout


def the_standard_roles_cover_pod_groups(cluster):
    def allowed(role, verb, **more):
        asked = {"namespace": "default", "verb": verb, "group": "scheduling.x-k8s.io", "resource": "podgroups", **more}
        review = {"spec": {"user": role, "resourceAttributes": asked}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return cluster.api.request("POST", path, review)["status"]["allowed"]

    for role, verb in (("view", "list"), ("edit", "create"), ("admin", "delete")):
        cluster.plane.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        cluster.wait_until(lambda role=role, verb=verb: allowed(role, verb), f"{role} may {verb}")
    assert not allowed("view", "create") and not allowed("admin", "patch", subresource="status")


def a_reader_can_ask_about_room(cluster):
    cluster.api.create(node("n1", 2))
    kubeconfig = cluster.plane.write_kubeconfig({"token": cluster.plane.admin_token, "as": "r"})

    def run(*arguments, stdin=b""):
        command = [COMMAND, *arguments, f"--kubeconfig={kubeconfig}", "--output=json"]
        return orjson.loads(subprocess.run(command, input=stdin, capture_output=True).stdout)

    assert "n1" in str(run("nodes"))
    job = b"".join(map(orjson.dumps, [pod_group("g", 2), pod("a", 1, group="g"), pod("b", 1, group="g")]))
    answer = run("fit", "--filename=-", stdin=job)
    assert answer["items"][0]["reason"]["code"] == "SchedulerDown"  # nothing runs the release's pods here
    assert set(answer["notChecked"]) <= {"the schedulers' permissions"}
