"""What the event loop logs of its own accord."""

import asyncio
import logging
import select
import socket
import sys
import threading
from contextlib import suppress

import pytest

from extender.runtime.process import run
from tests.kit.harness.certificates import Certificates

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uvloop does not run on Windows")


def test_a_timeout_at_the_end_of_a_handshake_is_no_error(tmp_path, caplog):
    certificates = Certificates(tmp_path)
    caplog.set_level(logging.DEBUG, "extender")

    def serve(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            certificates.server_context().wrap_socket(connection, server_side=True).close()

    async def connect(port):
        loop, sock = asyncio.get_running_loop(), socket.create_connection(("127.0.0.1", port))
        tls = {"ssl": certificates.client_context(), "server_hostname": "localhost"}
        connecting = loop.create_task(loop.create_connection(asyncio.Protocol, sock=sock, **tls))
        for _ in range(2):  # until it has sent its hello
            await asyncio.sleep(0)
        # A starved process wakes to the server's answer and to its own timeout at once.
        assert select.select([sock], [], [], 60)[0]
        connecting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await connecting

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve, args=[listener], daemon=True)
        server.start()
        run(connect(listener.getsockname()[1]))
        server.join()
    assert caplog.messages == ["a connection was closed during its TLS handshake"]


def test_any_other_error_is_logged_with_its_traceback(caplog):
    def fail():
        raise RuntimeError("the handler is closed")

    async def main():
        asyncio.get_running_loop().call_soon(fail)
        await asyncio.sleep(0)
        return "done"

    assert run(main()) == "done"
    assert [(record.levelname, record.exc_info[0]) for record in caplog.records] == [("ERROR", RuntimeError)]
