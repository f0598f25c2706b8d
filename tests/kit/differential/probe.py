"""Asks a real kube-scheduler where pods may go, through an extender that notes the nodes on offer and refuses them."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import orjson

from tests.kit.differential.loading import loaded
from tests.kit.harness import wait_until

SCHEDULER = "probe"


class RequestState(NamedTuple):
    nodes: set[str] | None  # None if the scheduler failed with an error
    message: str


class _Filter(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        arguments = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.offers[arguments["Pod"]["metadata"]["uid"]] = set(arguments["NodeNames"])
        reply = orjson.dumps({"NodeNames": [], "FailedNodes": dict.fromkeys(arguments["NodeNames"], "feasible")})
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # each scheduler is killed
            super().handle()

    def log_message(self, *arguments):
        pass


class Probe:
    def __init__(self, cluster):
        self._cluster, self.minor = cluster, cluster.plane.minor
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Filter)
        self._server.offers = {}
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def judge(self, objects, pods):
        """Returns the objects and the pods as the API server stored them, and a RequestState for each pod.

        Each call starts a scheduler once all objects exist: nothing else shows that all its caches have caught up.
        """
        cluster = self._cluster
        with loaded(cluster.api, [*objects, *pods]) as stored:
            objects, pods = stored[: len(objects)], stored[len(objects) :]
            scheduler = cluster.start_scheduler(self._configuration(), wait=False)
            try:
                conditions = wait_until(lambda: self._all_conditions(len(pods)), "every pod has been tried")
            finally:
                scheduler.kill()
            cluster.processes.remove(scheduler)
        verdicts = [self._verdict(pod["metadata"]["uid"], conditions) for pod in pods]
        self._server.offers.clear()
        return objects, pods, verdicts

    def _all_conditions(self, count):
        pods = self._cluster.api.list("pods", fields=f"spec.nodeName=,spec.schedulerName={SCHEDULER}")
        conditions = {pod["metadata"]["uid"]: each for pod in pods for each in pod["status"].get("conditions", ())}
        return conditions if len(conditions) == count else None

    def _verdict(self, uid, conditions):
        failed = conditions[uid]["reason"] != "Unschedulable"
        return RequestState(None if failed else self._server.offers.get(uid, set()), conditions[uid].get("message", ""))

    def _configuration(self):
        url = f"http://127.0.0.1:{self._server.server_port}"
        return self._cluster.scheduler_config() | {
            "profiles": [{"schedulerName": SCHEDULER, "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}],
            "podInitialBackoffSeconds": 600,
            "podMaxBackoffSeconds": 600,
        }
