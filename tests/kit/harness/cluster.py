"""One test's use of a control plane: the programs that it starts, what it waits for, and cleaning up."""

import contextlib
import functools
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

from extender.cli.scheduler_config import scheduler_configuration
from extender.memory import objects
from tests.kit.harness import chart, isolation, programs
from tests.kit.harness.api import ApiError
from tests.kit.harness.control_plane import ControlPlane
from tests.kit.harness.faults import Proxy
from tests.kit.harness.gangway import COMMAND, Gangway
from tests.kit.harness.kubelet import Kubelet
from tests.kit.harness.processes import Process, free_port
from tests.kit.harness.waiting import PATIENCE_SECONDS, stays, wait_until
from tests.kit.harness.web import answers

LEASE = f"{chart.NAMESPACE}/gangway"  # the one that the shipped roles let Gangway read
CONTROLLERS = ("job", "deployment", "replicaset", "garbagecollector", "disruption")
# Emptied between tests, whoever made the objects. Owners come before what they own.
SWEPT = (
    "jobs",
    "deployments",
    "replicasets",
    "pods",
    "persistentvolumeclaims",
    "podgroups",
    "reservations",
    "nodeincidents",
    "interventions",
    "histories",
    "clusterhistories",
    "tenantviews",
    "nodes",
    "events",
)
_OWN_KINDS = ("reservations", "nodeincidents", "interventions", "histories", "clusterhistories", "tenantviews")
_GATED_NAMESPACES = "gangway.dev/gated-namespaces"
_BETA_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


@functools.cache
def _isolate():
    programs.find_all()  # while there is still a network
    if not (isolated := isolation.leave_network()):
        warnings.warn("no network namespace can be made here; using the machine's own loopback", stacklevel=1)
    return isolated


@contextlib.contextmanager
def launch(*, crd=True, admission_policies=False, api_server_flags=(), gates=()):
    """A new control plane, with the CRDs of PodGroups and of Gangway's own kinds unless told otherwise.

    With `admission_policies` it serves MutatingAdmissionPolicy, if its version can: see `plane.has_admission_policies`.
    `gates` are the names of feature gates to turn on in the API server, the scheduler and the controllers alike.
    """
    isolated = _isolate()
    if admission_policies and programs.kubernetes_minor() in (34, 35):
        api_server_flags = [*api_server_flags, *_BETA_POLICIES]
    # /tmp is often in memory.
    parent = "/var/tmp" if Path("/var/tmp").is_dir() else None
    with tempfile.TemporaryDirectory(prefix="gangway-e2e-", dir=parent) as folder:
        plane = ControlPlane(Path(folder), isolated, api_server_flags, gates)
        with contextlib.closing(plane):
            plane.start()
            if crd:
                plane.api.create(chart.pod_group_crd())
                for plural in _OWN_KINDS:
                    plane.api.create(chart.crd(plural))
            plane.api.created.clear()
            with contextlib.closing(Cluster(plane)) as cluster:
                yield cluster


class Cluster:
    wait_until = staticmethod(wait_until)
    stays = staticmethod(stays)

    def __init__(self, plane):
        self.plane, self.api, self.kubelet = plane, plane.api, Kubelet(plane.api)
        self.port = free_port()  # where the scheduler looks for Gangway
        self.processes = []
        self.gangway = self.scheduler = None  # the last of each that was started

    @functools.cached_property
    def proxy(self):
        return Proxy(self.plane)

    def start(self, config=None, **options):
        """Gangway, and the scheduler with the shipped configuration. Returns Gangway."""
        gangway = self.start_gangway(config, wait=False, **options)
        scheduler = self.start_scheduler(self.scheduler_config((config or {}).get("schedulerNames")), wait=False)
        gangway.wait_ready()
        scheduler.wait_ready()
        return gangway

    def start_gangway(self, config=None, *, flags=(), proxied=False, port=None, wait=True, **options):
        """As a service account with only the roles that the chart gives it under this configuration.

        `proxied` puts `self.proxy` before the API server. `options` (env, hostname) go to the Process.
        """
        url = self.proxy.url if proxied else None
        kubeconfig = self.plane.write_kubeconfig({"token": self.grant(config or {})}, url)
        config_path = self.plane.write("gangway.yaml", config or {})
        flags = [f"--kubeconfig={kubeconfig}", f"--config={config_path}", *flags]
        self.gangway = Gangway(flags, self.plane.new_path("gangway.log"), port or self.port, **options)
        return self.adopt(self.gangway).start(wait)

    def install_gate_policy(self, config=None):
        """The chart's policy, in force and switched off. Returns the configuration to start Gangway with."""
        policy, shipped = chart.with_gate_policy(config or {}, self.plane.version)
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.NAMESPACE}})
        self.api.in_parallel(self.api.apply, policy)
        probe = objects.pod("probe", 1, scheduler=shipped["schedulerNames"][0])
        for namespaces in (["default"], []):
            self.switch_gate(*namespaces)
            wait_until(lambda on=bool(namespaces): bool(self.gates_given(probe)) == on, "the policy follows its switch")
        return shipped

    def remove_gate_policy(self):
        self.api.delete("serviceaccounts", chart.SWITCH, chart.NAMESPACE)
        for kind in ("MutatingAdmissionPolicyBinding", "MutatingAdmissionPolicy"):
            self.api.delete(kind, chart.SWITCH)

    def switch_gate(self, *namespaces):
        """As Gangway would."""
        text = json.dumps(dict.fromkeys(namespaces, "2026-01-01T00:00:00Z")) if namespaces else None
        patch = {"metadata": {"annotations": {_GATED_NAMESPACES: text}}}
        self.api.patch("serviceaccounts", chart.SWITCH, patch, chart.NAMESPACE)

    def gated_namespaces(self):
        switch = self.api.get("serviceaccounts", chart.SWITCH, chart.NAMESPACE)
        return sorted(json.loads(switch["metadata"].get("annotations", {}).get(_GATED_NAMESPACES, "{}")))

    def gates_given(self, raw):
        """The gates that this pod would have, if it were created now."""
        made = self.api.request("POST", f"/api/v1/namespaces/{raw['metadata']['namespace']}/pods?dryRun=All", raw)
        return [gate["name"] for gate in made["spec"].get("schedulingGates", ())]

    def grant(self, config):
        """Apply the shipped roles, and return their account's token."""
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.NAMESPACE}})
        self.api.in_parallel(self.api.apply, chart.extender_access(config))
        review = {
            "user": f"system:serviceaccount:{chart.NAMESPACE}:gangway",
            "resourceAttributes": {"verb": "list", "resource": "nodes"},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: self.api.request("POST", path, {"spec": review})["status"]["allowed"], "roles apply")
        return self.plane.token_for(chart.NAMESPACE, "gangway")

    def scheduler_config(self, names=None, *, port=None, elect=False):
        """The shipped configuration, to edit. Election is off by default: a restart would wait on it."""
        config = scheduler_configuration(names or ["gangway"], f"http://127.0.0.1:{port or self.port}", LEASE)
        config["leaderElection"]["leaderElect"] = elect
        return config

    def start_scheduler(self, config=None, *, flags=(), wait=True, **options):
        config = dict(config or self.scheduler_config())
        config["clientConnection"] = {"kubeconfig": str(self.plane.kubeconfig)} | config.get("clientConnection", {})
        flags = [f"--config={self.plane.write('scheduler.yaml', config)}", *flags]
        self.scheduler = self._start_component("kube-scheduler", flags, wait, **options)
        return self.scheduler

    def start_stock_scheduler(self, name="default-scheduler", *, elect=False, **options):
        return self.start_scheduler(self.stock_config(name) | {"leaderElection": {"leaderElect": elect}}, **options)

    def stock_config(self, name, **profile):
        """No extender, and the default plugins and sample, with the shipped rate limit and backoff."""
        stock = {"extenders": [], "percentageOfNodesToScore": 0, "profiles": [profile | {"schedulerName": name}]}
        return self.scheduler_config() | stock

    def start_controllers(self, controllers=CONTROLLERS, *, wait=True):
        flags = [
            f"--kubeconfig={self.plane.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]
        return self._start_component("kube-controller-manager", flags, wait)

    def _start_component(self, name, flags, wait, binary=None, gated=True, **options):
        port, certificates = free_port(), self.plane.certificates
        command = [binary or programs.program(name), *certificates.serving_flags(), f"--secure-port={port}", *flags]
        command += self.plane.gate_flags * gated
        check = "readyz" if name == "kube-scheduler" and self.plane.minor >= 31 else "healthz"
        is_ready = functools.partial(answers, f"https://127.0.0.1:{port}/{check}", tls=certificates.client_context())
        process = Process(command, self.plane.new_path(f"{name}.log"), is_ready=is_ready, **options)
        process.url = f"https://127.0.0.1:{port}"
        return self.adopt(process).start(wait)

    def adopt(self, process):
        """Have a process killed with the rest, and its log shown on failure."""
        self.processes.append(process)
        return process

    def cli(self, *arguments, stdin=""):
        """Run a `gangway` command that reads the cluster, as its administrator."""
        command = [COMMAND, *map(str, arguments), f"--kubeconfig={self.plane.kubeconfig}"]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)

    def placements(self, namespace="default", labels=""):
        """Pod name to node name, for the pods that are bound."""
        pods = self.api.list("pods", namespace, labels=labels, fields="spec.nodeName!=")
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}

    def wait_bound(self, *names, namespace="default", timeout=PATIENCE_SECONDS):
        """Returns the placements of these pods."""
        __tracebackhide__ = True

        def all_bound():
            placed = self.placements(namespace)
            unbound = [name for name in names if name not in placed]
            assert not unbound, f"unbound: {unbound[:20]}"
            return {name: placed[name] for name in names}

        return self.wait_until(all_bound, f"{len(names)} pods are bound", timeout)

    def refusal(self, name, namespace="default"):
        """The scheduler's last word on a pod that it could not place, or an empty text."""
        return _refusal(self.api.get("pods", name, namespace))

    def wait_refused(self, name, text="", namespace="default"):
        """Returns the scheduler's message, once it holds `text`."""
        __tracebackhide__ = True

        def refused():
            message = self.refusal(name, namespace)
            assert text in message, message
            return message

        return self.wait_until(refused, f"{name} is refused with {text!r}")

    def events(self, name, namespace="default"):
        """The events about objects of this name."""
        return self.api.list("events", namespace, fields=f"involvedObject.name={name}")

    def describe(self):
        """The pods and the logs' tails."""
        lines = []
        with contextlib.suppress(ApiError, OSError):
            for pod in self.api.list("pods")[:40]:
                place = pod["spec"].get("nodeName") or f"unbound: {_refusal(pod)}"
                lines.append(f"{pod['metadata']['name']} {pod['status']['phase']} {place}")
        for process in self.processes:
            lines += [f"--- {process.name}{'' if process.running else ' (not running)'}", process.tail()]
        return "\n".join(lines)

    def close(self):
        for process in self.processes:
            process.kill()
        if proxy := self.__dict__.pop("proxy", None):
            proxy.close()

    def empty(self):
        """Delete what the test made. Namespaces stay: removing one takes a controller."""
        api = self.api
        swept = [api.resource(name) for name in SWEPT]
        made = {each for each in api.created if each[0] not in swept and each[0].kind != "Namespace"}
        api.created.clear()
        api.in_parallel(lambda each: api.delete(each[0], each[2], each[1]), made)
        api.delete("leases", None, chart.NAMESPACE)
        api.delete("leases", "kube-scheduler", "kube-system")
        for resource in swept:
            wait_until(functools.partial(self.sweep, resource), f"all {resource.plural} are gone")
        for resource, namespace, name in made:
            wait_until(functools.partial(self._release, resource, name, namespace), f"{name} is gone")

    def sweep(self, resource):
        """Delete all of a resource, finalizers or not. True once none is left."""
        left = [raw["metadata"] for raw in self.api.list(resource)]
        for namespace in {each.get("namespace") for each in left}:
            self.api.delete(resource, None, namespace)
        held = [each for each in left if each.get("finalizers")]
        self.api.in_parallel(lambda each: self._release(resource, each["name"], each.get("namespace")), held)
        return not left

    def _release(self, resource, name, namespace):
        """Drop finalizers that wait for a controller. True once the object is gone."""
        raw = self.api.get(resource, name, namespace)
        if raw and resource.kind != "CustomResourceDefinition":
            with contextlib.suppress(ApiError):
                self.api.patch(resource, name, {"metadata": {"finalizers": None}}, namespace)
        return raw is None


def _refusal(pod):
    conditions = pod["status"].get("conditions", ())
    return next((each.get("message", "") for each in conditions if each["type"] == "PodScheduled"), "")
