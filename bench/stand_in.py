"""A stand-in for the API server, so that the real list and watch client can be fed a very large cluster.

A real one with 150,000 pods needs many gigabytes and minutes to fill. This one speaks plain HTTP on loopback.
"""

import contextlib
import queue
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import orjson
import yaml

from extender.kube.client import path_of
from extender.memory import objects
from extender.memory.api import MemoryCluster
from extender.objects import kinds
from extender.objects.kinds import DECLARED, NODES, PODS
from tests.kit.harness.gangway import Gangway
from tests.kit.harness.processes import free_port
from tests.kit.harness.waiting import wait_until

PATIENCE_SECONDS = 600
_KINDS = {(kind.api_version, kind.name): kind for kind in DECLARED}
_LISTS = {path_of(kind): kind for kind in DECLARED}
_HISTORY_LOST = {"kind": "Status", "code": 410, "message": "too old resource version"}


class StandIn:
    """The nodes and the running pods come from a Population. All else is kept in memory, and takes writes."""

    def __init__(self, people, folder):
        self.people, self.folder = people, folder
        self.served = {kinds.POD_GROUPS}  # of the kinds that may be absent
        self._memory = MemoryCluster(time.time)
        self._lock = threading.Lock()
        self._events = defaultdict(queue.SimpleQueue)  # for the one client
        self._lists_finished, self._lists_watched = Counter(), Counter()
        self._oldest = self._heartbeats = self._markers = 0

    @contextlib.contextmanager
    def gangway(self, config=None):
        """The real `gangway serve`, once it has read everything."""
        with _Server(("127.0.0.1", 0), _Handler) as server:
            server.api = self
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            gangway = Gangway(self._flags(server.server_port, config), self.folder / "gangway.log", free_port())
            try:
                gangway.start(wait=False)
                wait_until(lambda: not gangway.running or gangway.is_ready(), "Gangway is ready", PATIENCE_SECONDS)
                assert gangway.running, gangway.tail()
                yield gangway
            finally:
                gangway.kill()
                server.shutdown()

    def _flags(self, port, config):
        kubeconfig = {
            "clusters": [{"name": "bench", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "bench", "user": {"token": "none"}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
            "current-context": "bench",
        }
        for name, content in (("kubeconfig", kubeconfig), ("config", config or {})):
            (self.folder / f"{name}-{port}").write_text(yaml.safe_dump(content))
            yield f"--{name}={self.folder / f'{name}-{port}'}"

    # What a benchmark does to the cluster

    def create(self, *raws):
        self.served.update(_KINDS[raw["apiVersion"], raw["kind"]] for raw in raws)
        with self._changing():
            return [self._memory.create(_KINDS[raw["apiVersion"], raw["kind"]], raw) for raw in raws]

    def delete(self, *raws):
        with self._changing():
            for raw in raws:
                self._memory.delete(_KINDS[raw["apiVersion"], raw["kind"]], "default", raw["metadata"]["name"])

    def replace_pods(self, count):
        """The oldest running pods end and others take their places, with five events each."""
        for old in range(self._oldest, self._oldest + count):
            self._send(PODS, "MODIFIED", ending := self.people.pod(old, "terminating"))
            self._send(PODS, "DELETED", ending)
            for what, stage in (("ADDED", "pending"), ("MODIFIED", "bound"), ("MODIFIED", "running")):
                self._send(PODS, what, self.people.pod(old + self.people.pods, stage))
        self._oldest += count

    def report_nodes(self, count):
        for beat in range(self._heartbeats, self._heartbeats + count):
            self._send(NODES, "MODIFIED", orjson.dumps(self.people.node(beat % self.people.nodes)))
        self._heartbeats += count

    def force_relist(self):
        """Returns once the client has listed nodes and pods again, and is back to watching."""
        before = self._lists_finished.copy()
        for kind in (NODES, PODS):
            self._send(kind, "ERROR", orjson.dumps(_HISTORY_LOST))
        for kind in (NODES, PODS):
            wait_until(lambda kind=kind: self._lists_watched[kind] > before[kind], "the relist ends", PATIENCE_SECONDS)

    def catch_up(self, gangway):
        """Returns once Gangway has seen every event about pods so far."""
        self._markers += 1
        name = f"marker-{self._markers}"
        marker = objects.pod(name, group=name, scheduler="nobody")
        self.create(marker)
        wait_until(lambda: gangway.get(f"/api/v1/gangs/default/{name}"), "Gangway catches up", PATIENCE_SECONDS)
        self.delete(marker)

    # What the client asks for

    def page(self, kind, start, limit):
        if not start and limit > 1:  # a new list: a watch that the client has left must not take later events
            self._events[kind] = queue.SimpleQueue()
        made = {NODES: self.people.nodes, PODS: self.people.pods}.get(kind, 0)
        numbers = range(start, min(start + limit, made))
        if kind == PODS:
            items = [self.people.pod(self._oldest + number) for number in numbers]
        else:
            items = [orjson.dumps(self.people.node(number)) for number in numbers]
        with self._lock:
            stored = self._memory.objects(kind)
        items += map(orjson.dumps, stored[max(0, start - made) : max(0, start + limit - made)])
        more = start + limit < made + len(stored)
        self._lists_finished[kind] += not more
        metadata = orjson.dumps({"resourceVersion": "1", "continue": str(start + limit) if more else ""})
        return b'{"metadata":%s,"items":[%s]}' % (metadata, b",".join(items))

    def watch(self, kind, seconds):
        self._lists_watched[kind] = self._lists_finished[kind]
        events, end = self._events[kind], time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                lines = [events.get(timeout=left)]
                while len(lines) < 50 and not events.empty():
                    lines.append(events.get())
                yield b"".join(lines)
                if lines[-1].startswith(b'{"type":"ERROR"'):
                    return

    def discovery(self):
        offered = [kind.api_version for kind in self.served.copy()]
        return {
            "groups": [{"versions": [{"groupVersion": version} for version in offered]}],
            "resources": [{"name": kind.plural} for kind in self.served.copy()],
        }

    def write(self, path, body):
        """None if the object is gone."""
        root, _, rest = path.partition("/namespaces/")
        if not rest or rest.endswith("/events"):
            return {"status": {"allowed": True}}
        if rest.count("/") == 1:  # Gangway's own records are accepted, and not kept
            return body
        namespace, plural, name, *subresource = rest.split("/")
        kind = _LISTS[f"{root}/{plural}"]
        patch = body
        if subresource == ["binding"]:
            patch = {"spec": {"nodeName": body["target"]["name"]}}
        elif isinstance(body, list):  # a JSON patch that sets fields of a group's status
            fields = [step for step in body if step["path"].startswith("/status/")]
            patch = {"status": {step["path"].removeprefix("/status/"): step["value"] for step in fields}}
        with self._changing():
            return self._memory.get(kind, namespace, name) and self._memory.update(kind, namespace, name, patch)

    @contextlib.contextmanager
    def _changing(self):
        with self._lock:
            yield
            while self._memory.changes:
                kind, raw, deleted = self._memory.changes.popleft()
                if not kind.advisory:  # these are all there before the first list
                    self._send(kind, "DELETED" if deleted else "MODIFIED", orjson.dumps(raw))

    def _send(self, kind, what, body):
        self._events[kind].put(b'{"type":"%s","object":%s}\n' % (what.encode(), body))


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        api, url = self.server.api, urlsplit(self.path)
        query, kind = dict(parse_qsl(url.query)), _LISTS.get(url.path)
        if kind is None:
            self._reply(orjson.dumps(api.discovery()))
        elif "watch" not in query:
            self._reply(api.page(kind, int(query.get("continue", 0)), int(query["limit"])))
        else:
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            for lines in api.watch(kind, int(query["timeoutSeconds"])):
                self.wfile.write(lines)

    def do_POST(self):
        body = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        written = self.server.api.write(urlsplit(self.path).path, body)
        self._reply(orjson.dumps(written or {"message": "not found"}), 200 if written else 404)

    do_PATCH = do_POST

    def _reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
