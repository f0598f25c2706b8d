"""The status listener: probes, metrics and a JSON view of the engine. Nothing here changes any state."""

import dataclasses
import ipaddress
import time
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from aiohttp import web

from extender.engine import report
from extender.runtime.metrics import VERSION
from extender.runtime.service import Service
from extender.server.page import add_page

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_FOR_MACHINES = ("/healthz", "/readyz", "/metrics")


def _json(body: bytes, status: int = 200) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return web.Response(body=body + b"\n", status=status, content_type="application/json", headers=headers)


def _probe(problems: list[str]) -> web.Response:
    return web.Response(text="\n".join(problems or ["ok"]) + "\n", status=503 if problems else 200)


class _Listing:
    """A long list takes time from the verbs. One that was slow to build is served again for twenty times as
    long, so any number of viewers cost at most a twentieth of the loop."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._body = b""
        self._fresh_until = 0.0

    async def get(self, _: web.Request) -> web.Response:
        if time.monotonic() >= self._fresh_until:
            started = time.thread_time()
            self._body = orjson.dumps({"items": self._build()})
            spent = time.thread_time() - started
            self._fresh_until = time.monotonic() + 20 * spent if spent > 0.005 else 0
        return _json(self._body)


class _Routes:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def healthz(self, _: web.Request) -> web.Response:
        return _probe([self._service.failure] if self._service.failure else [])

    async def readyz(self, request: web.Request) -> web.Response:
        return _probe(self._service.problems(request.query.getall("exclude", ())))

    async def metrics(self, _: web.Request) -> web.Response:
        body = self._service.metrics.render(self._service)
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    async def status(self, _: web.Request) -> web.Response:
        service = self._service
        totals = dataclasses.asdict(report.totals(service.engine))
        summary = {
            "version": VERSION,
            "schedulerNames": service.config.scheduler_names,
            "leader": service.engine.active,
            "synced": service.view.synced,
            "ready": not service.problems(),
            "problems": service.problems(),
            "warnings": service.view.problems(advisory=True),
            "policyNotes": [note.as_json() for note in service.engine.parts.policies.notes()],
            **{_camel_case(name): value for name, value in totals.items()},
        }
        return _json(orjson.dumps(summary))

    async def gang(self, request: web.Request) -> web.Response:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        gang = report.gang_report(self._service.engine, namespace, name)
        if gang is None:
            return _json(orjson.dumps({"error": f"no gang {namespace + '/' + name!r}"}), 404)
        return _json(orjson.dumps(gang))


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


@web.middleware
async def _refuse_foreign_names(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    """A site can point its own DNS name at 127.0.0.1 and then read this port through a visitor's browser."""
    if request.path not in _FOR_MACHINES and not _is_local_name(request.host):
        return _json(orjson.dumps({"error": "on loopback, use localhost or an IP address as the host"}), 403)
    return await handler(request)


def _is_local_name(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name.lower().rstrip(".").rpartition(".")[2] == "localhost"
    return True


def status_app(service: Service, on_loopback: bool = True) -> web.Application:
    routes = _Routes(service)
    app = web.Application(middlewares=[_refuse_foreign_names] if on_loopback else [])
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/api/v1/status", routes.status)
    app.router.add_get("/api/v1/gangs", _Listing(lambda: report.gang_reports(service.engine)).get)
    app.router.add_get("/api/v1/gangs/{namespace}/{name}", routes.gang)
    app.router.add_get("/api/v1/nodes", _Listing(lambda: report.node_reports(service.engine)).get)
    add_page(app)
    return app
