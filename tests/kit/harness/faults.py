"""A proxy in front of the real API server that spoils chosen requests.

    rule = proxy.inject(faults.status(500), "POST", "/binding$", skip=2)    # the third Binding fails, once
    rule = proxy.inject(faults.stall, "POST", "/binding$", times=None)      # every one hangs...
    rule.lift()                                                             # ...until now
    proxy.inject(faults.gone, "WATCH", "/pods$"); proxy.cut_watches("/pods$")   # forces a new list

The method WATCH stands for a GET with `watch`, and DRYRUN for a write with `dryRun`; GET and POST match neither.
`path` is searched for as a pattern.
"""

import asyncio
import re
import socket
import threading
from dataclasses import dataclass

import aiohttp
import orjson
from aiohttp import web


@dataclass
class Seen:
    method: str
    path: str
    body: bytes
    status: int | None = None  # the API server's, if the request got there


class Rule:
    def __init__(self, fault, method, path, skip, times):
        self.fault, self._method, self._path, self._skip, self._times = fault, method, path, skip, times
        self.hits = 0
        self.held = []
        self.lifted = False

    def lift(self):
        self.lifted = True

    def takes(self, seen):
        if self.lifted or self.hits == self._times:
            return False
        if self._method not in (None, seen.method) or not re.search(self._path, seen.path):
            return False
        self._skip -= 1
        self.hits += self._skip < 0
        return self._skip < 0


def _failure(code):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"}


def status(code):
    """Answer with this status; the API server sees nothing. A 429 is plain text, as the real one is."""

    async def fault(request, forward, rule):
        if code == 429:
            return web.Response(status=429, text="Too many requests.\n", headers={"Retry-After": "1"})
        return web.json_response(_failure(code), status=code)

    return fault


async def lose_reply(request, forward, rule):
    """The API server acts, and the connection closes without an answer."""
    await forward(deliver=False)
    return await drop(request, forward, rule)


async def drop(request, forward, rule):
    """The connection closes, and the API server sees nothing."""
    if request.transport:
        request.transport.abort()
    return web.Response()


async def stall(request, forward, rule):
    """Hold the request until the rule is lifted. If its sender gives up first, it is never passed on."""
    while not rule.lifted:
        await asyncio.sleep(0.02)
    return await forward()


async def deliver_late(request, forward, rule):
    """Hold the request until the rule is lifted, and then pass it on even if its sender has given up or died."""
    return await asyncio.shield(stall(request, forward, rule))


async def time_out_and_deliver_late(request, forward, rule):
    """Answer 504 at once, as a load balancer might, and still pass the request on when the rule is lifted."""
    rule.held.append(asyncio.create_task(stall(request, forward, rule)))
    return web.json_response(_failure(504), status=504)


async def gone(request, forward, rule):
    """For a watch: its resourceVersion is too old, said inside a 200 stream."""
    event = {"type": "ERROR", "object": _failure(410) | {"reason": "Expired"}}
    return web.Response(body=orjson.dumps(event) + b"\n", content_type="application/json")


class Proxy:
    def __init__(self, plane, listener=None):
        """`listener` is a bound socket, for clients in another network namespace."""
        self._plane = plane
        self._listener = listener or socket.create_server(("127.0.0.1", 0))
        self._rules, self._watches, self._frozen = [], {}, set()
        self.requests = []
        self.port = self._listener.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._open())

    def inject(self, fault, method=None, path="", *, skip=0, times=1):
        """Let `skip` matching requests pass, then spoil `times` of them (None: until the rule is lifted)."""
        self._rules.append(rule := Rule(fault, method, path, skip, times))
        return rule

    def seen(self, method=None, path=""):
        return [each for each in self.requests if method in (None, each.method) and re.search(path, each.path)]

    def writes(self):
        """But those of history, which come on a clock of their own."""
        written = (each for each in self.requests if each.method not in ("GET", "WATCH", "DRYRUN"))
        return [each for each in written if "histories" not in each.path]

    def cut_watches(self, path=""):
        """Close the open watches that match."""
        for transport in self._matching_watches(path):
            self._loop.call_soon_threadsafe(transport.abort)

    def freeze_watches(self, path=""):
        """The open watches that match stay open and deliver nothing more."""
        self._frozen.update(self._matching_watches(path))

    def _matching_watches(self, path):
        return [transport for transport, watched in self._watches.copy().items() if re.search(path, watched)]

    def close(self):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _open(self):
        connector = aiohttp.TCPConnector(ssl=self._plane.certificates.client_context(), limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        tls = self._plane.certificates.server_context()
        await web.SockSite(self._runner, self._listener, ssl_context=tls).start()

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        watching = request.query.get("watch", "").lower() in ("1", "true")
        method = "WATCH" if watching else "DRYRUN" if "dryRun" in request.query else request.method
        seen = Seen(method, request.path, await request.read())
        self.requests.append(seen)

        async def forward(deliver=True):
            try:
                return await self._forward(request, seen, deliver)
            except (aiohttp.ClientError, ConnectionError):
                return await drop(request, None, None)

        rule = next((rule for rule in self._rules if rule.takes(seen)), None)
        return await (rule.fault(request, forward, rule) if rule else forward())

    async def _forward(self, request, seen, deliver):
        headers = _pick(request.headers, "Authorization", "Content-Type", "Accept", "User-Agent")
        url, transport = self._plane.url + request.raw_path, request.transport
        async with self._session.request(request.method, url, data=seen.body or None, headers=headers) as reply:
            seen.status = reply.status
            headers = _pick(reply.headers, "Content-Type", "Retry-After")
            if seen.method != "WATCH" or not deliver:
                return web.Response(status=reply.status, body=await reply.read(), headers=headers)
            response = web.StreamResponse(status=reply.status, headers=headers)
            self._watches[transport] = seen.path
            try:
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    if transport not in self._frozen:
                        await response.write(chunk)
                while transport in self._frozen:
                    await asyncio.sleep(1)
            finally:
                del self._watches[transport]
            return response


def _pick(headers, *names):
    return {name: headers[name] for name in names if name in headers}
