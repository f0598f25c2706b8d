"""Runs the pods of the chart as a kubelet would, with local programs in place of images.

Each pod has its own network, hostname and mounts, so its commands, ports, files and in-cluster credentials
are exactly as rendered. Its only way out is a Proxy to the API server, which tells replicas' requests apart.
Nothing happens in the background: call `PodRunner.sync` while you wait.
"""

import shutil
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.kit.harness import isolation
from tests.kit.harness.faults import Proxy
from tests.kit.harness.gangway import COMMAND
from tests.kit.harness.processes import Process
from tests.kit.harness.programs import program
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import answers, fetch

CREDENTIALS = "run/secrets/kubernetes.io/serviceaccount"
POD_ADDRESS = "192.0.2.1"  # of every pod, and known only inside its own network


class Sandbox:
    def __init__(self, cluster, pod):
        self._cluster, self._spec = cluster, pod["spec"]
        self.name, self.namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        self.containers = {each["name"]: each for each in self._spec["initContainers"] + self._spec["containers"]}
        self.processes = {}
        self.ready = False
        self._signalled = set()
        self._thread = ThreadPoolExecutor(1)  # the namespaces are this thread's
        self.proxy = Proxy(cluster.plane, self._inside(self._enter, self._lay_out_files()))

    def _inside(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def _lay_out_files(self):
        plane = self._cluster.plane
        root = plane.new_path(self.name)
        files = {
            f"{CREDENTIALS}/token": plane.token_for(self.namespace, self._spec["serviceAccountName"]),
            f"{CREDENTIALS}/ca.crt": plane.certificates.ca.read_text(),
            f"{CREDENTIALS}/namespace": self.namespace,
        }
        volumes = {volume["name"]: volume["configMap"]["name"] for volume in self._spec["volumes"]}
        for mount in (mount for each in self.containers.values() for mount in each["volumeMounts"]):
            data = plane.api.get("configmaps", volumes[mount["name"]], self.namespace)["data"]
            files |= {f"{mount['mountPath'][1:]}/{name}": text for name, text in data.items()}
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        for needed in filter(Path.exists, (Path("/etc/ld.so.cache"), Path("/etc/hosts"))):
            shutil.copy(needed, root / "etc")
        return root

    def _enter(self, root):
        isolation.unshare(isolation.NETWORK | isolation.HOSTNAME | isolation.MOUNTS)
        isolation.add_address(POD_ADDRESS)
        socket.sethostname(self.name)
        isolation.bind_mount(root / "etc", Path("/etc"))
        isolation.bind_mount(root / "run", Path("/var/run"))
        return socket.create_server(("127.0.0.1", 443))

    def fetch(self, port, path, host="127.0.0.1"):
        """As a port-forward would, or with POD_ADDRESS as a caller from outside."""
        return self._inside(fetch, f"http://{host}:{port}{path}")

    def passes(self, container, probe):
        settings = self.containers[container][probe]
        target = settings["httpGet"]
        url = f"{target['scheme'].lower()}://{POD_ADDRESS}:{target['port']}{target['path']}"
        # A kubelet does not check a probed server's certificate either.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return self._inside(answers, url, tls=tls, timeout=settings["timeoutSeconds"])

    def advance(self):
        """Start the containers in order, each once the one before has passed its startup probe."""
        names = list(self.containers)
        while len(self.processes) < len(names):
            last = next(reversed(self.processes), None)
            if last and "startupProbe" in self.containers[last] and not self.passes(last, "startupProbe"):
                break
            self._start(self.containers[names[len(self.processes)]])
        started = len(self.processes) == len(names)
        ready = started and all(self.passes(name, "readinessProbe") for name in names)
        if ready != self.ready:
            self.ready = ready
            self._cluster.kubelet.set_phase("Running", self.name, namespace=self.namespace, ready=ready)

    def _start(self, container):
        name, *arguments = container["command"] + container["args"]
        command = [COMMAND if name == "gangway" else program(name), *arguments]
        env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "443"}
        env["HOME"] = "/nonexistent"  # the user's own kubeconfig would come before the service account
        process = Process(command, self._cluster.plane.new_path(f"{self.name}-{name}.log"), env=env)
        self.processes[container["name"]] = self._inside(self._cluster.adopt(process).start)

    def terminate(self):
        """SIGTERM to one container at a time, sidecars last. True once all have ended."""
        for name, process in reversed(self.processes.items()):
            if process.running:
                if name not in self._signalled:
                    self._signalled.add(name)
                    process.send(signal.SIGTERM)
                return False
        return True

    def kill(self):
        """The node is gone: every container stops at the same instant."""
        for process in self.processes.values():
            if process.running:
                process.pause()
        for process in self.processes.values():
            process.kill()

    def close(self):
        self.kill()
        self.proxy.close()
        self._thread.shutdown()


class PodRunner:
    def __init__(self, cluster, namespace):
        self._cluster, self._namespace = cluster, namespace
        self.pods = {}
        self.history = []  # every Sandbox, ended or not

    def sync(self, leave_alone=()):
        """One pass over the namespace's bound pods. Returns the sandboxes that are ready."""
        api = self._cluster.api
        for pod in api.list("pods", self._namespace, fields="spec.nodeName!="):
            name = pod["metadata"]["name"]
            sandbox = self.pods.get(name)
            if sandbox in leave_alone:
                continue
            if "deletionTimestamp" not in pod["metadata"]:
                if not sandbox:
                    sandbox = self.pods[name] = Sandbox(self._cluster, pod)
                    self.history.append(sandbox)
                sandbox.advance()
            elif not sandbox or sandbox.terminate():
                self.remove(name)
        return [sandbox for sandbox in self.pods.values() if sandbox.ready]

    def remove(self, name):
        self.pods.pop(name, None)
        self._cluster.api.delete("pods", name, self._namespace)

    def wait_until(self, condition, what, leave_alone=()):
        __tracebackhide__ = True

        def check():
            self.sync(leave_alone)
            return condition()

        return wait_until(check, what, timeout=120)

    def close(self):
        for sandbox in self.history:
            sandbox.close()
