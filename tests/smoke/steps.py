"""The steps of a run. Each starts from what the one before it left."""

import json
import time
from pathlib import Path

from tests.smoke import objects
from tests.smoke.cluster import condition_of, is_ready, name_of, require
from tests.smoke.traces import of_the_release, offer

CHART = Path(__file__).parents[2] / "manifests" / "chart"
UNITS = 4  # of the run's resource, on one node or two
_WATCH_SECONDS = 10


def choose_nodes(cluster):
    """Those that get the run's resource. It only reads, and refuses a cluster in which a run could do harm."""
    # A second Gangway would act on these too, and evict interruptible work for a maintenance.
    installed = cluster.list("deployments", "--all-namespaces", "--selector=app.kubernetes.io/name=gangway")
    require(not installed, f"Gangway is installed in {', '.join(raw['metadata']['namespace'] for raw in installed)}")
    if cluster.get("customresourcedefinition", "reservations.gangway.dev"):
        require(not cluster.list("reservations.gangway.dev", "--all-namespaces"), "the cluster has Reservations")
    nodes = [name_of(raw) for raw in cluster.list("nodes", "--selector=kubernetes.io/os=linux") if _takes_pods(raw)]
    require(nodes, "no Linux node is Ready and without taints")
    return nodes[:2]


def _takes_pods(node):
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["effect"] != "PreferNoSchedule"]
    return is_ready(node) and not taints and not node["spec"].get("unschedulable")


class Steps:
    def __init__(self, cluster, nodes, options):
        self.cluster, self.nodes, self.options = cluster, nodes, options
        self.run = cluster.namespace

    def in_order(self):
        return self.install, self.run_a_job, self.refuse, self.make_room, self.preempt, self.fail_over, self.uninstall

    def install(self):
        """The chart installs, and both replicas become Ready"""
        cluster, options = self.cluster, self.options
        cluster.create(objects.namespace(self.run), *objects.priority_classes(self.run))
        for path in options.create:
            cluster.kubectl("create", f"--filename={path}")
        for node in self.nodes:
            offer(cluster, node, UNITS // len(self.nodes))
        values = json.dumps(objects.chart_values(self.run, options.image, options.scheduler_image))
        files = (f"--values={path}" for path in (*options.values, "-"))
        cluster.helm("install", self.run, str(CHART), *files, stdin=values)
        cluster.wait_until(lambda: sum(map(is_ready, self._replicas())) == 2, "both replicas are Ready")
        secrets = self._replicas()[0]["spec"].get("imagePullSecrets", [])
        self.workloads = objects.Workloads(self.run, options.workload_image or options.image, secrets)

    def run_a_job(self):
        """A Job's gang runs to its end"""
        cluster = self.cluster
        cluster.wait_until(lambda: self._allocatable() == UNITS, "the kubelets offer the run's resource")
        cluster.create(self.workloads.job("job", UNITS))

        def is_complete():
            job = cluster.get("job", "job")
            require(not job["status"].get("failed"), "a member of the Job failed")
            return condition_of(job, "Complete").get("status") == "True"

        cluster.wait_until(is_complete, "the Job is complete")
        ends = (pod["status"]["containerStatuses"][0]["state"] for pod in self._pods("job-name=job"))
        said = sorted(end["terminated"].get("message", "").strip() for end in ends)
        require(said == [f"rank {index}" for index in range(UNITS)], f"the Job's containers wrote {said}")

    def refuse(self):
        """A gang that is one unit short binds nothing"""
        self.cluster.create(*self.workloads.gang("low", UNITS + 1, "low"))

        def is_refused():
            members = self._members("low")
            bound = [name_of(pod) for pod in members if pod["spec"].get("nodeName")]
            require(not bound, f"the gang cannot fit, and yet these are bound: {', '.join(bound)}")
            return sum(condition_of(pod, "PodScheduled").get("status") == "False" for pod in members) == UNITS + 1

        self.cluster.wait_until(is_refused, "the scheduler has refused every member")
        until = time.monotonic() + _WATCH_SECONDS
        self.cluster.wait_until(lambda: is_refused() and time.monotonic() > until, "every member has stayed refused")

    def make_room(self):
        """With that unit it starts whole"""
        offer(self.cluster, self.nodes[0], UNITS // len(self.nodes) + 1)
        self._wait_running("low", UNITS + 1)

    def preempt(self):
        """A gang of higher priority evicts all of it, and starts"""
        self.cluster.create(*self.workloads.gang("high", 2, "high"))
        self._wait_running("high", 2)
        self.cluster.wait_until(lambda: not self._members("low"), "every member of the victim has gone")

    def fail_over(self):
        """The leader is killed, and the standby starts a gang"""
        cluster, leader = self.cluster, self._leader()
        replicas = {name_of(pod): pod for pod in self._replicas()}
        require(len(replicas) == 2 and leader in replicas, f"{leader} leads, and the replicas are {list(replicas)}")
        (standby,) = set(replicas) - {leader}
        # Otherwise the leader's replacement could win the Lease, and the standby would go untested.
        ban = objects.ban_on_new_pods(replicas[leader]["spec"]["priorityClassName"])
        cluster.create(ban)
        cluster.wait_until(lambda: cluster.get("resourcequota", name_of(ban))["status"], "the quota is in force")
        cluster.kubectl("delete", "pod", leader, "--force", "--grace-period=0")
        cluster.wait_until(lambda: self._leader() == standby, f"{standby} holds the Lease")
        cluster.create(*self.workloads.gang("later", UNITS - 1, "low"))
        self._wait_running("later", UNITS - 1)
        require(self._running("high") == 2, "a gang that ran did not outlast the change of leader")

    def uninstall(self):
        """The chart uninstalls, and the gangs go on running"""
        cluster = self.cluster
        cluster.helm("uninstall", self.run, "--wait", f"--timeout={cluster.patience}s")
        cluster.wait_until(lambda: not self._replicas(), "the replicas have ended")
        cluster.wait_until(lambda: not of_the_release(cluster), "the release's roles, class and policies have gone")
        require(self._running("high") + self._running("later") == UNITS + 1, "the uninstall stopped a member")

    def _wait_running(self, gang, size):
        self.cluster.wait_until(lambda: self._running(gang) == size, f"all {size} members of the gang {gang} run")

        def phase():
            return self.cluster.get("podgroups.scheduling.x-k8s.io", gang).get("status", {}).get("phase")

        self.cluster.wait_until(lambda: phase() == "Running", f"the PodGroup {gang} has the phase Running")

    def _running(self, gang):
        return sum(map(is_ready, self._members(gang)))

    def _members(self, gang):
        return self._pods(f"{objects.GROUP_LABEL}={gang}")

    def _replicas(self):
        return self._pods("app.kubernetes.io/name=gangway")

    def _pods(self, selector):
        return self.cluster.list("pods", f"--selector={selector}")

    def _leader(self):
        return self.cluster.get("lease", self.run)["spec"].get("holderIdentity", "").partition("_")[0]

    def _allocatable(self):
        amounts = (node["status"].get("allocatable", {}) for node in self.cluster.list("nodes"))
        return sum(int(each.get(objects.resource(self.run), 0)) for each in amounts)
