"""Who may read the page and the status API, which name the pods, gangs and nodes of every team."""

import ipaddress
from collections.abc import Awaitable, Callable

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PROBES = ("/healthz", "/readyz")
_FOR_MACHINES = (*_PROBES, "/metrics")
_HOW_TO_READ = "use `kubectl port-forward POD 8889` and http://localhost:8889, or set the chart's status.public"


@web.middleware
async def local_readers_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Anybody gets the metrics and the probes' verdicts. Refusals are plain text, the only kind that kubectl quotes."""
    if not _came_over_loopback(request):
        if request.path not in _FOR_MACHINES:
            return web.Response(text=f"The page and the API answer only on loopback: {_HOW_TO_READ}.\n", status=403)
        response = await handler(request)
        if request.path in _PROBES and response.status == 503:  # its lines quote errors, which can name anything
            return web.Response(text="failing; the log says why, and so does this path on loopback\n", status=503)
        return response
    # A site can point its own DNS name at 127.0.0.1 and then read this port through a visitor's browser.
    if request.path not in _FOR_MACHINES and not _is_local_name(request.host):
        return web.Response(text="On loopback, use localhost or an IP address as the host.\n", status=403)
    return await handler(request)


def _came_over_loopback(request: web.Request) -> bool:
    """Both ends count: a mesh's proxy calls the pod's own address from a loopback one."""
    ends = (request.get_extra_info(end) for end in ("peername", "sockname"))
    return all(end and _is_loopback(end[0]) for end in ends)


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host.removeprefix("::ffff:") if "." in host else host).is_loopback


def _is_local_name(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name.lower().rstrip(".").rpartition(".")[2] == "localhost"
    return True
