"""What a run leaves in a cluster: shown after a failure, and removed in any case. All is found by the run's name."""

import json
from functools import partial

from tests.smoke.cluster import Failure, name_of, require
from tests.smoke.objects import INSTANCE_LABEL, PRIORITIES, resource

_CLUSTER_WIDE = (
    "clusterroles.rbac.authorization.k8s.io",
    "clusterrolebindings.rbac.authorization.k8s.io",
    "priorityclasses.scheduling.k8s.io",
)


def offer(cluster, node, units):
    """The kubelet makes allocatable what it finds in its node's capacity."""
    _patch_node(cluster, node, {"capacity": {resource(cluster.namespace): str(units)}})


def of_the_release(cluster):
    own = {f"{cluster.namespace}-{rank}" for rank in PRIORITIES}
    return [each for each in _cluster_wide(cluster) if each.partition("/")[2] not in own]


def show(cluster):
    def section(title, command, *arguments):
        try:
            text = command(*arguments)
        except Failure as failure:
            text = str(failure)
        print(f"\n--- {title}\n{text.rstrip()}")

    section("nodes", cluster.kubectl, "get", "nodes", "--output=wide")
    section("pods", cluster.kubectl, "get", "pods,jobs,leases", "--output=wide")
    section("PodGroups", cluster.kubectl, "get", "podgroups.scheduling.x-k8s.io", "--output=wide")
    section("events", cluster.kubectl, "get", "events", "--sort-by=.metadata.creationTimestamp")
    try:
        pods = cluster.list("pods")
    except Failure:
        pods = []
    for pod in pods:
        status = pod.get("status", {})
        for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
            title = f"{name_of(pod)}, container {container['name']}"
            logs = ("logs", name_of(pod), f"--container={container['name']}", "--tail=60")
            section(f"{title}: {json.dumps(container.get('state'))}", cluster.kubectl, *logs)
            if container.get("restartCount"):
                section(f"{title}, before its last restart", cluster.kubectl, *logs, "--previous")
    section("gangway why", cluster.gangway, "why")


def remove(cluster):
    """Tries every part, whichever fails. The namespace goes first, so that no scheduler outlives its rights."""
    complaints = []
    for part, what in (
        (_remove_namespace, "the namespace has gone"),
        (_remove_cluster_wide, "the run's roles, classes and policies have gone"),
        (_remove_crds, "the CRDs that the run installed have gone"),
        (_remove_resource, "no node has the run's resource"),
    ):
        try:
            cluster.wait_until(partial(part, cluster), what)
        except Failure as failure:
            complaints.append(str(failure))
    require(not complaints, "\n".join(complaints))


def _remove_namespace(cluster):
    cluster.kubectl("delete", "namespace", cluster.namespace, "--ignore-not-found", "--wait=false")
    return not cluster.get("namespace", cluster.namespace)


def _remove_cluster_wide(cluster):
    if left := _cluster_wide(cluster):
        cluster.kubectl("delete", *left, "--ignore-not-found", "--wait=false")
    return not left


def _remove_crds(cluster):
    columns = r"jsonpath={range .items[*]}{.metadata.name},{.metadata.annotations.meta\.helm\.sh/release-name} {end}"
    owners = (each.split(",") for each in cluster.kubectl("get", "crds", f"--output={columns}").split())
    for crd in (name for name, release in owners if release == cluster.namespace):
        users = {raw["metadata"].get("namespace") for raw in cluster.list(crd, "--all-namespaces")}
        if users - {cluster.namespace} and not crd.endswith("histories.gangway.dev"):  # only the run wrote those
            print(f"The CRD {crd} stays, because somebody else has begun to use it.")
        else:
            cluster.kubectl("delete", "crd", crd, "--ignore-not-found", f"--timeout={cluster.patience}s")
    return True


def _remove_resource(cluster):
    name, fields = resource(cluster.namespace), ("capacity", "allocatable")
    left = [node for node in cluster.list("nodes") if any(name in node["status"].get(each, {}) for each in fields)]
    for node in left:
        _patch_node(cluster, name_of(node), {each: {name: None} for each in fields})
    return not left


def _cluster_wide(cluster):
    kinds = ",".join((*_CLUSTER_WIDE, *_policy_kinds(cluster)))
    return cluster.kubectl("get", kinds, f"--selector={INSTANCE_LABEL}={cluster.namespace}", "--output=name").split()


def _policy_kinds(cluster):
    """Not from `kubectl api-resources`, which fails while any aggregated API is down."""
    group = json.loads(cluster.kubectl("get", "--raw=/apis/admissionregistration.k8s.io"))
    served = (json.loads(cluster.kubectl("get", f"--raw=/apis/{each['groupVersion']}")) for each in group["versions"])
    plurals = {kind["name"] for version in served for kind in version["resources"]}
    return [f"{plural}.{group['name']}" for plural in sorted(plurals) if "/" not in plural]


def _patch_node(cluster, node, status):
    patch = json.dumps({"status": status})
    cluster.kubectl("patch", "node", node, "--subresource=status", "--type=merge", f"--patch={patch}")
