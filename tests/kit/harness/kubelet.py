"""What a kubelet would do to pods, on demand."""

import contextlib
import threading
from datetime import UTC, datetime

from tests.kit.harness.api import ApiError

_STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_LONG_AGO = "2020-01-01T00:00:00Z"


class Kubelet:
    def __init__(self, api):
        self._api = api

    def set_phase(self, phase, *names, namespace="default", ready=True):
        condition = {"type": "Ready", "status": str(ready and phase == "Running")}
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        patch = {"status": {"phase": phase, "startTime": now, "conditions": [condition]}}

        def report(name):
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/status"
            self._api.request("PATCH", path, patch, _STRATEGIC_PATCH)

        self._api.in_parallel(report, names)

    def run(self, *names, namespace="default"):
        self.set_phase("Running", *names, namespace=namespace)

    def succeed(self, *names, namespace="default"):
        self.set_phase("Succeeded", *names, namespace=namespace)

    def fail(self, *names, namespace="default"):
        self.set_phase("Failed", *names, namespace=namespace)

    def run_bound(self):
        """Start every pod that has a node and is still Pending. Returns their names."""
        pods = [pod["metadata"] for pod in self._api.list("pods", fields="spec.nodeName!=,status.phase=Pending")]
        for namespace in {pod["namespace"] for pod in pods}:
            self.run(*(pod["name"] for pod in pods if pod["namespace"] == namespace), namespace=namespace)
        return sorted(pod["name"] for pod in pods)

    def finish_deletions(self):
        """Remove every Terminating pod. Returns their names."""
        pods = [pod["metadata"] for pod in self._api.list("pods") if "deletionTimestamp" in pod["metadata"]]
        self._api.in_parallel(lambda pod: self._api.delete("pods", pod["name"], pod["namespace"]), pods)
        return sorted(pod["name"] for pod in pods)

    def take_turn(self, dead=()):
        """Start new pods, stop those past their deadline and remove the Terminating, but on the `dead` nodes."""
        for pod in self._api.list("pods", fields="spec.nodeName!="):
            try:
                if pod["spec"]["nodeName"] not in dead:
                    self._tend(pod)
            except ApiError as error:
                if error.status != 404:
                    raise

    def _tend(self, pod):
        name, namespace, phase = pod["metadata"]["name"], pod["metadata"]["namespace"], pod["status"]["phase"]
        if "deletionTimestamp" in pod["metadata"]:
            if phase in ("Pending", "Running"):
                self._kill(pod)
            self._api.delete("pods", name, namespace)
        elif phase == "Pending":
            self.run(name, namespace=namespace)
        elif phase == "Running" and (deadline := pod["spec"].get("activeDeadlineSeconds")):
            ran = datetime.now(UTC) - datetime.fromisoformat(pod["status"]["startTime"])
            if ran.total_seconds() >= deadline:
                self._kill(pod, reason="DeadlineExceeded")

    def _kill(self, pod, **status):
        """It is said to have ended long ago, or the Job controller would pause for minutes."""
        state = {"terminated": {"exitCode": 137, "finishedAt": _LONG_AGO}}
        containers = [{"name": each["name"], "state": state} for each in pod["spec"]["containers"]]
        status |= {"phase": "Failed", "containerStatuses": containers}
        self._api.patch_status("pods", pod["metadata"]["name"], status, pod["metadata"]["namespace"])

    @contextlib.contextmanager
    def finishing_deletions(self):
        """Keep doing so in the background. Yields the growing list of names."""
        finished, done = [], threading.Event()

        def loop():
            while not done.wait(0.2):
                finished.extend(self.finish_deletions())

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield finished
        finally:
            done.set()
            thread.join()
