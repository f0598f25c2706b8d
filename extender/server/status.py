"""The status listener: probes, metrics and a JSON view of the engine. Nothing here changes any state."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import partial

import orjson
from aiohttp import web

from extender.engine.engine import Engine
from extender.engine.reports import gangs as report
from extender.engine.reports.calendar import calendar_report
from extender.engine.reports.interventions import intervention_reports
from extender.engine.reports.nodes import node_report, node_reports
from extender.engine.reports.pods import waiting_pod_reports
from extender.engine.reports.starts import foresee
from extender.engine.reports.teams import team_reports
from extender.objects.pods import format_time
from extender.runtime.history.reports import use_by_day
from extender.runtime.metrics import VERSION
from extender.runtime.service import Service
from extender.server.access import local_readers_only
from extender.server.listing import Listing
from extender.server.page import add_page

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def _json(body: bytes, status: int = 200) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return web.Response(body=body + b"\n", status=status, content_type="application/json", headers=headers)


def _probe(problems: list[str]) -> web.Response:
    return web.Response(text="\n".join(problems or ["ok"]) + "\n", status=503 if problems else 200)


def _found(body: object, what: str) -> web.Response:
    return _json(orjson.dumps({"error": f"no {what}"}), 404) if body is None else _json(orjson.dumps(body))


def _gangs_with_starts(engine: Engine) -> Iterable[object]:
    yield from foresee(engine)
    yield None
    places = report.places_of_gangs(engine)  # a sort of the whole queue, and the rows take another
    yield None
    yield from report.gang_reports(engine, places)


def _calendar(engine: Engine) -> Iterable[object]:
    yield from foresee(engine)
    yield from calendar_report(engine) if engine.active else ()


class _Routes:
    def __init__(self, service: Service) -> None:
        def listing(rows: Callable[[Engine], Iterable[object]]) -> Listing:
            return Listing(lambda: rows(service.engine), lambda: (service.engine.active, service.view.synced))

        self._service = service
        self._teams, self._calendar = listing(team_reports), listing(_calendar)
        self._interventions = listing(intervention_reports)
        self._usage = listing(lambda engine: use_by_day(service.history, engine.parts.timers.now()))
        self._gangs, self._waiting_pods = listing(_gangs_with_starts), listing(waiting_pod_reports)
        self._nodes, self._labelled_nodes = listing(node_reports), listing(partial(node_reports, with_labels=True))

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
            "snapshot": service.snapshot_report(),
            "now": format_time(service.engine.parts.timers.now()),
            "leader": service.engine.active,
            "synced": service.view.synced,
            "ready": not service.problems(),
            "problems": service.problems(),
            "warnings": service.view.problems(advisory=True),
            "policyNotes": [note.as_json() for note in service.engine.parts.policies.notes()],
            **{_camel_case(name): value for name, value in totals.items()},
        }
        return _json(orjson.dumps(summary))

    async def gangs(self, _: web.Request) -> web.Response:
        return _json(await self._gangs.body())

    async def gang(self, request: web.Request) -> web.Response:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        return _found(report.gang_report(self._service.engine, namespace, name), f"gang {namespace + '/' + name!r}")

    async def gang_by_id(self, request: web.Request) -> web.Response:
        wanted = request.match_info["id"]
        return _found(report.gang_report_by_id(self._service.engine, wanted), f"gang with the id {wanted!r}")

    async def waiting_pods(self, _: web.Request) -> web.Response:
        return _json(await self._waiting_pods.body())

    async def teams(self, _: web.Request) -> web.Response:
        return _json(await self._teams.body())

    async def usage(self, _: web.Request) -> web.Response:
        return _json(await self._usage.body())

    async def calendar(self, _: web.Request) -> web.Response:
        return _json(await self._calendar.body())

    async def interventions(self, _: web.Request) -> web.Response:
        return _json(await self._interventions.body())

    async def nodes(self, request: web.Request) -> web.Response:
        labels = request.query.get("labels", "false")
        if labels not in ("true", "false"):
            return _json(orjson.dumps({"error": f"labels is true or false, not {labels!r}"}), 400)
        return _json(await (self._labelled_nodes if labels == "true" else self._nodes).body())

    async def node(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        return _found(node_report(self._service.engine, name), f"node {name!r}")


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def status_app(service: Service, private: bool) -> web.Application:
    routes = _Routes(service)
    app = web.Application(middlewares=[local_readers_only] if private else [])
    app.router.add_get("/healthz", routes.healthz)
    app.router.add_get("/readyz", routes.readyz)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/api/v1/status", routes.status)
    app.router.add_get("/api/v1/gangs", routes.gangs)
    app.router.add_get("/api/v1/gangs/{id}", routes.gang_by_id)
    app.router.add_get("/api/v1/gangs/{namespace}/{name}", routes.gang)
    app.router.add_get("/api/v1/waiting-pods", routes.waiting_pods)
    app.router.add_get("/api/v1/teams", routes.teams)
    app.router.add_get("/api/v1/usage", routes.usage)
    app.router.add_get("/api/v1/calendar", routes.calendar)
    app.router.add_get("/api/v1/interventions", routes.interventions)
    app.router.add_get("/api/v1/nodes", routes.nodes)
    app.router.add_get("/api/v1/nodes/{name}", routes.node)
    add_page(app)
    return app
