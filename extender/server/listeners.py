"""Opens the two ports. They are bound before anything else starts, so that a busy one fails at once."""

import errno
import ipaddress
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

from aiohttp import web

from extender.documents import InputError
from extender.runtime.service import Service
from extender.server.status import status_app
from extender.server.verbs import verbs_app

BACKLOG = 8192  # a gang's binds arrive as one burst of connections


class PortBusy(InputError):
    pass


class Listener:
    """An address that is resolved when this is made, and bound inside `with`."""

    def __init__(self, flag: str, host: str, port: int, tls: ssl.SSLContext | None = None) -> None:
        self.tls = tls
        self._asked = f"{flag} {f'[{host}]' if ':' in host else host}:{port}"
        self._every_interface = not host
        try:
            found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise InputError(f"{self._asked}: no such host") from None
        found.sort(key=lambda entry: entry[0] != socket.AF_INET)
        self._family = found[0][0]
        self._address: tuple[Any, ...] = found[0][4]

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self._address[0]).is_loopback

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    def __enter__(self) -> Self:
        family, address = self._family, self._address
        both_families = (self._every_interface or address[0] == "::") and socket.has_dualstack_ipv6()
        if both_families:
            family, address = socket.AF_INET6, ("::", address[1], 0, 0)
        try:
            self.socket = socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=both_families)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise PortBusy(f"{self._asked}: the port is in use; stop what has it, or choose another") from None
            raise InputError(f"{self._asked}: cannot listen there: {os.strerror(error.errno or 0)}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()


@asynccontextmanager
async def serving(service: Service, verbs: Listener, status: Listener, *, private: bool = False) -> AsyncIterator[None]:
    """On the way out the ports stay open until the commits under way are finished and answered."""
    private = private or status.on_loopback
    async with AsyncExitStack() as stack:
        for listener, app in ((verbs, verbs_app(service)), (status, status_app(service, private))):
            # Cancellation is how a held bind learns that the scheduler has hung up.
            runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener.socket, ssl_context=listener.tls, backlog=BACKLOG).start()
        stack.push_async_callback(service.drain)
        yield
