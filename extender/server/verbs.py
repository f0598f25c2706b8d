"""The four verbs over HTTP. They sit in the scheduler's serial loop, so there is no middleware or access log."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from extender.objects.schema import FieldError
from extender.runtime.metrics import VERBS
from extender.runtime.service import Service
from extender.server import limits, wire

log = logging.getLogger(__name__)

Handler = Callable[[web.Request], Awaitable[web.Response]]
Verb = Callable[[Service, bytes], Awaitable[tuple[bytes, str]]]
"""From a request's body to the reply's, and the error in it if there is one."""


async def _filter(reader: wire.NodeArgsReader, service: Service, body: bytes) -> tuple[bytes, str]:
    args = reader.filter(body)
    verdict = service.filter(args.pod, args.names)
    return wire.filter_reply(args, verdict), verdict.error


async def _prioritize(reader: wire.NodeArgsReader, service: Service, body: bytes) -> tuple[bytes, str]:
    args = reader.prioritize(body)
    return wire.prioritize_reply(args, *service.prioritize(args.pod, args.names)), ""


async def _preempt(service: Service, body: bytes) -> tuple[bytes, str]:
    args = wire.read_preempt_args(body)
    return wire.preempt_reply(args, service.preempt(args.pod, args.victims)), ""


async def _bind(service: Service, body: bytes) -> tuple[bytes, str]:
    args = wire.read_bind_args(body)
    error = await service.bind(args.namespace, args.name, args.uid, args.node)
    # The scheduler hands this text to printf as the format.
    return wire.error_reply(error.replace("%", " percent")), error


def _reply(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body + b"\n", status=status, content_type="application/json")


def _handler(service: Service, name: str, verb: Verb) -> Handler:
    errors, durations = service.metrics.verb_errors[name], service.metrics.verb_durations[name]

    def refuse(status: int, problem: str) -> web.Response:
        errors.inc()
        log.warning("refused a %s call: %.500s", name, problem)  # the scheduler discards the body
        return _reply(wire.error_reply(problem), status)

    async def handle(request: web.Request) -> web.Response:
        started = time.perf_counter()
        # A page can reach loopback, but cannot leave these headers off.
        if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
            return refuse(403, "requests from web pages are refused")
        try:
            if (request.content_length or 0) > limits.LARGEST_BODY:
                raise web.HTTPRequestEntityTooLarge(limits.LARGEST_BODY, request.content_length or 0)
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return refuse(413, f"the body is larger than {limits.LARGEST_BODY >> 20} MiB")
        except (web.RequestPayloadError, ConnectionError):
            return refuse(400, "the body was cut short")
        try:
            reply, error = await verb(service, body)
        except FieldError as fault:
            return refuse(413 if isinstance(fault, limits.TooLarge) else 400, str(fault))
        except MemoryError:
            return refuse(413, "the body does not fit under the limit on Gangway's memory")
        except Exception:
            errors.inc()
            log.exception("%s failed", name)
            return _reply(wire.error_reply("Gangway had an internal error; see its log"), 500)
        if error:
            errors.inc()
        durations.observe(time.perf_counter() - started)
        return _reply(reply)

    return handle


async def _not_a_verb(request: web.Request) -> web.Response:
    routes = ", ".join(f"/{verb}" for verb in VERBS)
    problem = f"this port takes POST to {routes}; health, metrics and the API are on the status port"
    response = _reply(wire.error_reply(problem), 404)
    if request.path[1:] in VERBS:
        response.set_status(405)
        response.headers["Allow"] = "POST"
    return response


def verbs_app(service: Service) -> web.Application:
    app = web.Application(client_max_size=limits.LARGEST_BODY + 1, handler_args={"auto_decompress": False})
    reader = wire.NodeArgsReader()
    verbs: tuple[Verb, ...] = (partial(_filter, reader), partial(_prioritize, reader), _preempt, _bind)
    for name, verb in zip(VERBS, verbs, strict=True):
        app.router.add_post(f"/{name}", _handler(service, name, verb))
    app.router.add_route("*", "/{other:.*}", _not_a_verb)
    return app
