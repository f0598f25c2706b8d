"""The life of one release, from `helm install` to installing again, as one story on one control plane.

The real Deployment controller makes the pods, the default scheduler places them, and they run as rendered.
"""

import contextlib

import orjson
import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness import faults
from tests.kit.harness.chart import CHART, NAMESPACE
from tests.kit.harness.sandbox import PodRunner
from tests.needs import unavailable

VALUES = ["--set=replicas=3", "--set=nodeSelector.pool=system"]
# What any replica may send: these store nothing, or belong to the election.
HARMLESS = ("/leases", "accessreviews", f"/namespaces/{NAMESPACE}/events")


class Release:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.runner = PodRunner(cluster, NAMESPACE)

    def helm(self, verb, *arguments):
        chart = [] if verb == "uninstall" else [CHART, *VALUES]
        return self.cluster.plane.helm(verb, "gangway", *chart, f"--namespace={NAMESPACE}", *arguments)

    def wait_settled(self, replicas=3):
        """Returns the leader."""

        def settled():
            assert [each.ready for each in self.runner.pods.values()] == [True] * replicas
            return self.leader()

        return self.runner.wait_until(settled, f"{replicas} replicas are ready and one leads")

    def leader(self):
        ready = [each for each in self.runner.pods.values() if each.ready]
        leaders = [each for each in ready if status_of(each)["leader"]]
        return leaders[0] if len(leaders) == 1 else None

    def submit(self, name, size):
        members = [f"{name}{number}" for number in range(size)]
        self.api.create(pod_group(name, size))
        self.api.create_all(pod(member, 1, group=name) for member in members)
        return members

    def stall_a_commit(self, leader, name):
        """A gang of four, of which two are bound and two hang on their way to the API server."""
        rule = leader.proxy.inject(faults.stall, "POST", "/binding$", skip=2, times=None)
        members = self.submit(name, 4)
        self.cluster.wait_until(lambda: rule.hits >= 2 and len(self.cluster.placements()) == 2, "half is bound")
        return members, rule

    def clear_work(self):
        self.api.delete("pods", None)
        self.api.delete("podgroups", None)


def status_of(sandbox):
    return orjson.loads(sandbox.fetch(8889, "/api/v1/status")[1])


def bindings(sandbox):
    return {each.path.split("/")[-2] for each in sandbox.proxy.seen("POST", "/binding$") if each.status == 201}


@pytest.fixture
def release(own_cluster):
    if not own_cluster.plane.isolated:
        unavailable("running the chart's pods needs Linux namespaces")
    release = Release(own_cluster)
    with contextlib.closing(release.runner):
        yield release


@pytest.mark.timeout(600)
def test_a_release_from_install_to_reinstall(own_cluster, release):
    install_beside_the_default_scheduler(own_cluster, release)
    mistakes_are_named(own_cluster)
    only_the_leader_writes(own_cluster, release)
    a_standby_finishes_a_cut_commit_first(own_cluster, release)
    a_rollout_cuts_no_commit(own_cluster, release)
    a_hung_gangway_gives_up_the_lease(own_cluster, release)
    nothing_was_forbidden(release)
    a_missing_permission_fails_readiness(own_cluster, release)
    uninstall_and_install_again(own_cluster, release)


def install_beside_the_default_scheduler(cluster, release):
    api = cluster.api
    cluster.start_controllers(["deployment", "replicaset", "garbagecollector"], wait=False)
    cluster.start_stock_scheduler(elect=True)
    api.create_all([node("n1", 4), *(node(f"system{number}", labels={"pool": "system"}) for number in range(3))])
    restricted = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted})
    taken = cluster.wait_until(lambda: api.get("leases", "kube-scheduler", "kube-system"), "the default leads")

    release.helm("install")

    leader = release.wait_settled()
    assert api.get("leases", "gangway", NAMESPACE)["spec"]["holderIdentity"].startswith(f"{leader.name}_")
    holder = api.get("leases", "kube-scheduler", "kube-system")["spec"]["holderIdentity"]
    assert holder == taken["spec"]["holderIdentity"]
    assert len(set(cluster.placements(NAMESPACE).values())) == 3


def mistakes_are_named(cluster):
    api = cluster.api
    healthy = cluster.cli("doctor")
    assert healthy.returncode == 0, healthy.stdout + healthy.stderr

    shipped = api.get("configmaps", "gangway", NAMESPACE)["data"]
    edited = {"scheduler.yaml": shipped["scheduler.yaml"].replace(":8888", ":8877")}
    api.patch("configmaps", "gangway", {"data": edited}, NAMESPACE)
    wrong_port = cluster.cli("doctor")
    assert wrong_port.returncode == 1
    assert "8877" in wrong_port.stdout
    assert "8888" in wrong_port.stdout
    api.patch("configmaps", "gangway", {"data": shipped}, NAMESPACE)

    api.create_all(
        [pod_group("mixed", 2), pod("ours", 1, group="mixed"), pod("stray", 1, group="mixed", scheduler="gangwy")]
    )
    explanation = cluster.cli("why", "podgroup/mixed").stdout
    assert "stray" in explanation
    assert "gangwy" in explanation
    api.delete("pods", None)


def only_the_leader_writes(cluster, release):
    leader = release.wait_settled()
    cluster.api.create(pod("single", 1))
    members = release.submit("first", 2)
    cluster.wait_bound("single", *members)
    cluster.kubelet.succeed(*members)
    cluster.wait_until(
        lambda: cluster.api.get("podgroups", "first").get("status", {}).get("phase") == "Finished", "it has finished"
    )

    assert bindings(leader) == {"single", *members}
    for standby in set(release.runner.pods.values()) - {leader}:
        assert [each for each in standby.proxy.writes() if not any(part in each.path for part in HARMLESS)] == []
    release.clear_work()


def a_standby_finishes_a_cut_commit_first(cluster, release):
    leader = release.wait_settled()
    members, _ = release.stall_a_commit(leader, "cut")
    rivals = release.submit("whole", 4) + release.submit("pair", 2)  # the pair would fit in what is left

    leader.kill()
    release.runner.remove(leader.name)

    successor = release.wait_settled()
    cluster.wait_bound(*members)
    for rival in rivals:
        cluster.wait_refused(rival)
    assert set(cluster.placements()) == set(members)
    assert len(bindings(successor)) == 2
    release.clear_work()


def a_rollout_cuts_no_commit(cluster, release):
    leader = release.wait_settled()
    old = set(release.runner.pods)
    release.helm("upgrade", "--set=config.gangs.timeoutSeconds=90")
    release.runner.wait_until(
        lambda: "deletionTimestamp" in cluster.api.get("pods", leader.name, NAMESPACE)["metadata"],
        "the rollout reaches the leader",
        leave_alone=[leader],
    )
    members, rule = release.stall_a_commit(leader, "rolled")
    # A quick successor would fence the members and finish the gang, which would hide an old leader that gave up.
    others = set(release.runner.pods.values()) - {leader}
    barred = [each.proxy.inject(faults.stall, "PATCH", "/pods/rolled", times=None) for each in others]

    def told_to_stop():
        leader.terminate()
        return "stopping" in leader.processes["gangway"].log()

    cluster.wait_until(told_to_stop, "the scheduler has ended, and Gangway is stopping")
    rule.lift()

    cluster.wait_bound(*members)
    assert leader.processes["gangway"].wait() == 0
    assert bindings(leader) >= set(members)
    for each in barred:
        each.lift()
    release.runner.wait_until(lambda: not old & set(release.runner.pods), "every pod is replaced")
    release.clear_work()


def a_hung_gangway_gives_up_the_lease(cluster, release):
    leader = release.wait_settled()
    assert leader.passes("kube-scheduler", "livenessProbe")
    leader.processes["gangway"].pause()
    assert not leader.passes("kube-scheduler", "livenessProbe")
    members = release.submit("after", 2)
    cluster.wait_refused(members[0], "/filter")
    assert f"in pod {NAMESPACE}/{leader.name}" in cluster.cli("doctor").stdout
    leader.advance()  # its readiness probe fails
    for command in (["doctor"], ["why", "podgroup/after"]):
        assert f"pod {NAMESPACE}/{leader.name} leads, but is not ready" in cluster.cli(*command).stdout
    leader.processes["kube-scheduler"].stop()  # what a kubelet does about the liveness probe

    cluster.wait_bound(*members)
    leader.kill()
    release.runner.remove(leader.name)
    release.wait_settled()


def nothing_was_forbidden(release):
    for sandbox in release.runner.history:
        assert [each.path for each in sandbox.proxy.requests if each.status == 403] == []
        for process in sandbox.processes.values():
            assert "forbidden" not in process.log().lower()


def a_missing_permission_fails_readiness(cluster, release):
    leader = release.wait_settled()
    rules = cluster.api.get("clusterroles", "gangway")["rules"]
    for rule in rules:
        if rule["resources"] == ["podgroups"]:
            rule["verbs"].remove("list")
    cluster.api.patch("clusterroles", "gangway", {"rules": rules})

    def lost_sight():
        leader.proxy.cut_watches("/podgroups$")
        return not status_of(leader)["synced"] and any(each.status == 403 for each in leader.proxy.requests)

    leader.proxy.inject(faults.gone, "WATCH", "/podgroups$", times=None)  # so that it has to list again
    cluster.wait_until(lost_sight, "listing is refused")
    cluster.wait_until(
        lambda: "forbidden to list podgroups.scheduling.x-k8s.io" in leader.fetch(8889, "/readyz")[1],
        "readiness names the permission",
    )
    assert not leader.passes("gangway", "readinessProbe")
    members = release.submit("blind", 2)
    cluster.wait_refused(members[0])
    assert not set(members) & set(cluster.placements()), "members were taken for plain pods"


def uninstall_and_install_again(cluster, release):
    api = cluster.api

    def users_objects():
        return {raw["metadata"]["uid"] for name in ("pods", "podgroups") for raw in api.list(name, "default")}

    before = users_objects()
    release.helm("uninstall", "--no-hooks")
    release.runner.wait_until(lambda: not api.list("pods", NAMESPACE), "the release's pods are gone")

    assert users_objects() == before
    for resource in (
        "clusterroles",
        "clusterrolebindings",
        "roles",
        "configmaps",
        "serviceaccounts",
        "services",
        "priorityclasses",
    ):
        assert api.list(resource, labels="app.kubernetes.io/name=gangway") == []
    api.create(pod("plain", scheduler="default-scheduler"))
    cluster.wait_bound("plain")

    release.helm("install", "--set=replicas=1")
    release.wait_settled(replicas=1)
    assert cluster.wait_bound("blind0", "blind1") == {"blind0": "n1", "blind1": "n1"}
