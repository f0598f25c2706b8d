"""Just enough of an API server to fail in the ways that a real one seldom does on demand."""

import asyncio
import contextlib
import re

import orjson
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from extender.kube.client import path_of


def status(code, message="injected", **fields):
    async def answer(request):
        return web.json_response({"kind": "Status", "code": code, "message": message, **fields}, status=code)

    return answer


def reply(body):
    async def answer(request):
        return web.json_response(body)

    return answer


async def throttle(request):
    return web.Response(status=429, text="Too many requests.\n", headers={"Retry-After": "1"})


async def hang_up(request):
    request.transport.abort()
    return web.Response()


def stream(*chunks, then_hang=False):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk if isinstance(chunk, bytes) else orjson.dumps(chunk) + b"\n")
            await asyncio.sleep(0)
        if then_hang:
            await asyncio.Event().wait()
        return response

    return answer


expired = stream({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}})
half_open = stream(then_hang=True)


class FakeApi:
    def __init__(self):
        self.requests = []  # (verb, path); the verb is list, watch or the method
        self.tokens = None  # if set, the only ones accepted
        self.groups = {}  # group version -> plurals
        self.hold_events = False
        self._objects, self._history, self._faults, self._watches = {}, [], [], set()
        self._port = None

    async def start(self, tls=None):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._server = TestServer(app, port=self._port)
        await self._server.start_server(ssl=tls, shutdown_timeout=0.01)
        self._port = self._server.port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._port}"

    async def stop(self):
        self.cut_watches()
        await self._server.close()

    def write_kubeconfig(self, path, user=None, **cluster):
        config = {
            "current-context": "fake",
            "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
            "clusters": [{"name": "fake", "cluster": {"server": self.url, **cluster}}],
            "users": [{"name": "fake", "user": user or {"token": "first"}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def inject(self, verb, path, *answers, forever=False):
        """The next matching requests get these answers, in turn. Clear the list to end the fault."""
        answers = list(answers)
        self._faults.append((verb, path, answers, forever))
        return answers

    def count(self, verb, path):
        return sum(seen[0] == verb and bool(re.search(path, seen[1])) for seen in self.requests)

    def put(self, kind, raw):
        raw = {**raw, "metadata": {"uid": raw["metadata"]["name"], **raw["metadata"]}}
        self._objects.setdefault(path_of(kind), {})[raw["metadata"]["name"]] = self._record(kind, "ADDED", raw)

    def delete(self, kind, name):
        self._record(kind, "DELETED", self._objects[path_of(kind)].pop(name))

    def cut_watches(self):
        while self._watches:
            self._watches.pop().abort()

    def _record(self, kind, what, raw):
        raw = {**raw, "metadata": {**raw["metadata"], "resourceVersion": str(len(self._history) + 1)}}
        self._history.append((path_of(kind), {"type": what, "object": raw}))
        return raw

    async def _handle(self, request):
        path, query = request.path, request.query
        verb = "watch" if "watch" in query else "list" if "limit" in query else request.method
        self.requests.append((verb, path))
        if self.tokens is not None and request.headers.get("Authorization", "")[7:] not in self.tokens:
            return await status(401, "Unauthorized")(request)
        for wanted, pattern, answers, forever in self._faults:
            if answers and wanted == verb and re.search(pattern, path):
                if answer := answers[0] if forever else answers.pop(0):
                    return await answer(request)
                break
        if path == "/apis":
            return web.json_response({"groups": [{"versions": [{"groupVersion": gv}]} for gv in self.groups]})
        if plurals := self.groups.get(path.removeprefix("/apis/")):
            return web.json_response({"resources": [{"name": plural} for plural in plurals]})
        if verb == "watch":
            return await self._watch(request)
        if verb == "list":
            items = list(self._objects.get(path, {}).values())
            start = int(query.get("continue", 0))
            end = start + int(query["limit"])
            metadata = {"resourceVersion": str(len(self._history)), "continue": str(end) if items[end:] else ""}
            return web.json_response({"metadata": metadata, "items": items[start:end]})
        if path.endswith("/selfsubjectaccessreviews"):
            return web.json_response({"status": {"allowed": True}})
        return await (status(404, "not found") if verb == "GET" else reply({}))(request)

    async def _watch(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        position = int(request.query["resourceVersion"])
        self._watches.add(transport := request.transport)
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while True:
                    while position < len(self._history) and not self.hold_events:
                        path, event = self._history[position]
                        position += 1
                        if path == request.path:
                            await response.write(orjson.dumps(event) + b"\n")
                    await asyncio.sleep(0.01)
        self._watches.discard(transport)
        return response


class RecordingSink:
    def __init__(self):
        self.objects, self.troubles, self.lists = {}, {}, {}
        self._listing = {}

    def names(self, kind):
        return set(self.objects.get(kind, ()))

    def begin_list(self, kind):
        self._listing[kind] = {}

    def end_list(self, kind):
        self.objects[kind] = self._listing.pop(kind)
        self.lists[kind] = self.lists.get(kind, 0) + 1
        self.heard(kind)

    def put(self, kind, raw):
        (self._listing if kind in self._listing else self.objects)[kind][raw["metadata"]["name"]] = raw

    def delete(self, kind, raw):
        del self.objects[kind][raw["metadata"]["name"]]

    def heard(self, kind):
        self.troubles.pop(kind, None)

    def trouble(self, kind, problem):
        self.troubles[kind] = problem
