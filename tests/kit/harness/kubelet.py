"""What a kubelet would do to pods, on demand."""

import contextlib
import threading
from datetime import UTC, datetime


class Kubelet:
    def __init__(self, api):
        self._api = api

    def set_phase(self, phase, *names, namespace="default", ready=True):
        condition = {"type": "Ready", "status": str(ready and phase == "Running")}
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        patch = {"status": {"phase": phase, "startTime": now, "conditions": [condition]}}

        def report(name):
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/status"
            self._api.request("PATCH", path, patch, "application/strategic-merge-patch+json")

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
