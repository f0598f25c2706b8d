"""A user who has only the role `view` in her namespace, behind a real API server and scheduler."""

import time

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod
from extender.objects.pods import format_time
from tests.explain.rig import gang, gangway
from tests.kit.builders.quotas import quota
from tests.kit.harness import chart

pytestmark = pytest.mark.one_version

RBAC = "rbac.authorization.k8s.io/v1"


def user_with(cluster, role):
    named, subject = {"metadata": {"name": role}}, {"kind": "ServiceAccount", "name": role, "namespace": "default"}
    cluster.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", **named})
    binding = {"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [subject]}
    cluster.api.apply({"apiVersion": RBAC, "kind": "RoleBinding", **named, **binding})
    return cluster.plane.token_for("default", role)


def may(cluster, role, verb, subresource=""):
    asked = {"namespace": "default", "verb": verb, "group": "gangway.dev", "resource": "tenantviews"}
    spec = {"user": f"system:serviceaccount:default:{role}", "resourceAttributes": asked | {"subresource": subresource}}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
    return cluster.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
        "allowed"
    ]


def test_a_viewer_learns_her_quota_place_and_start_and_nothing_of_others(cluster):
    api = cluster.api
    for raw in (chart.crd("elasticquotas"), *(it for it in chart.render() if "-podgroups-" in it["metadata"]["name"])):
        api.apply(raw)
    cluster.start_controllers(("clusterrole-aggregation",))
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "secret"}})
    kubeconfig = cluster.plane.write_kubeconfig({"token": user_with(cluster, "view")})
    user_with(cluster, "admin")
    theirs = [
        pod("secret-run", 8, namespace="secret", nodeName="n1", activeDeadlineSeconds=3600),
        *gang("secret-gang", [4, 4], group={"namespace": "secret"}, namespace="secret"),
    ]
    for raw in (node("n1", 8), quota("default", 0, 6), *theirs, *gang("g", [2, 2]), pod("p", 2)):
        raw["spec"] |= {"activeDeadlineSeconds": 3600} if raw["kind"] == "Pod" else {}
        api.create(raw)
    api.patch_status("pods", "secret-run", {"startTime": format_time(time.time())}, "secret")
    cluster.start()

    def ask(*arguments, **options):
        return gangway(*arguments, f"--kubeconfig={kubeconfig}", **options)

    cluster.wait_until(lambda: "in the queue" in ask("why", "pod/p").stdout, "the view lists her pod")

    for target in ("podgroup/g", "pod/p"):
        cause, when, remedy = ask("why", target).stdout.splitlines()[:3]
        assert (cause[:7], when[:9], remedy[:10]) == ("NoRoom:", "  Starts ", "  Remedy: ")
    (row,) = orjson.loads(ask("gangs", "-ojson").stdout)["items"]
    (team,) = orjson.loads(ask("quotas", "-ojson").stdout)["items"]
    assert (row["position"], team["name"], team["resources"]["nvidia.com/gpu"]["max"]) == (1, "default/q", 6)
    for gpus, status, words in ((2, 2, "could take it"), (8, 1, "NeverFitsQuota"), (9, 1, "the most is 8")):
        answer = ask("fit", "-f-", stdin=yaml.safe_dump(pod("new", gpus)))
        assert (answer.exit_code, words in answer.stdout) == (status, True), answer.output

    readable = [api.list(resource, "default") for resource in ("pods", "podgroups", "events", "tenantviews")]
    assert "secret" not in orjson.dumps(readable).decode()
    assert "secret/secret-run on n1" in cluster.cli("why", "-v", "podgroup/g").stdout
    assert may(cluster, "admin", "list")
    assert not any(may(cluster, "admin", *it) for it in (["create"], ["patch"], ["delete"], ["patch", "status"]))
