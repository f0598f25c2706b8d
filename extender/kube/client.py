"""A small client for any path of the API server, in raw JSON.

kubernetes-asyncio's models and `Watch` are about a hundred times slower than orjson, and it sets no timeouts,
so requests are made here.
"""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import orjson

from extender.documents import InputError
from extender.kube.auth.credentials import Credentials
from extender.objects.kinds import Kind, Raw

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

LEASES = Kind("Lease", "coordination.k8s.io", ("v1",), "leases")

PAGE_SIZE = 250  # a page is parsed in one piece, so this bounds both the stall and the memory
_READ_BUFFER = 2 << 20  # a watch event is one line, and an object can be 1.5 MiB
_HEADERS = {
    "User-Agent": f"gangway/{version('gangway-extender')}",
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # inflating would happen on the event loop
}

Query = Mapping[str, str | int]


class ApiError(InputError):
    """A request failed. `status` is 0 if there was no reply; then `sent` says whether it may have arrived."""

    def __init__(
        self, message: str, status: int = 0, *, body: Raw | None = None, retry_after: float = 0, sent: bool = True
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.retry_after = retry_after
        self.sent = sent

    @property
    def causes(self) -> list[Raw]:
        return (self.body.get("details") or {}).get("causes") or []


def path_of(kind: Kind, namespace: str = "", name: str = "", version: str = "") -> str:
    version = version or kind.versions[0]
    path = f"/apis/{kind.group}/{version}" if kind.group else f"/api/{version}"
    namespace = kind.only[0] if kind.only else namespace
    if namespace and kind.namespaced:
        path += f"/namespaces/{quote(namespace, safe='')}"
    return f"{path}/{kind.plural}/{quote(name, safe='')}" if name else f"{path}/{kind.plural}"


class Client:
    """Every failure is an `ApiError` with a one-line message. Each client has a pool of its own."""

    def __init__(self, credentials: Credentials, timeout: float = 30) -> None:
        self.credentials = credentials
        self._timeout = timeout
        self._certificates = credentials.certificates
        self._transport = self._new_transport()
        self._retired: aiohttp.ClientSession | None = None

    @classmethod
    async def connect(cls, kubeconfig: Path | None = None, context: str | None = None, timeout: float = 30) -> Self:
        return cls(await Credentials.load(kubeconfig, context), timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for transport in filter(None, (self._transport, self._retired)):
            await transport.close()

    async def get(self, path: str, query: Query | None = None) -> Raw:
        return await self.request("GET", path, query=query)

    async def post(self, path: str, body: Raw) -> Raw:
        return await self.request("POST", path, body)

    async def patch(self, path: str, body: Any, content_type: str = MERGE_PATCH) -> Raw:
        return await self.request("PATCH", path, body, content_type=content_type)

    async def pages(self, path: str, query: Query | None = None) -> AsyncIterator[Raw]:
        """One consistent list, a page at a time. A throttled page is asked for again, not the whole list."""
        query = {"limit": PAGE_SIZE, **(query or {})}
        throttled = 0
        while True:
            try:
                page = await self.get(path, query)
            except ApiError as error:
                throttled += 1
                if error.status != 429 or throttled > 5:
                    raise
                await asyncio.sleep(error.retry_after)
                continue
            throttled = 0
            if not isinstance(page.get("metadata"), dict) or "items" not in page:
                raise ApiError(f"{self.credentials.server}{path} is not a list of Kubernetes objects")
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return
            query = {**query, "continue": token}

    async def items(self, path: str, query: Query | None = None) -> list[Raw]:
        """Every object at a path. As the server sends them, they have no `kind` or `apiVersion`."""
        return [item async for page in self.pages(path, query) for item in page["items"] or ()]

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
    ) -> Raw:
        async with self.open(method, path, body, query=query, content_type=content_type) as response:
            reply = _json_object(await response.read())
        if reply is None:
            raise ApiError(f"{self.credentials.server} did not answer {path} as an API server would")
        return reply

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        timeout: float | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response whose body is still to be read. The timeout covers that too."""
        server = self.credentials.server
        timeout = timeout or self._timeout
        data = None if body is None else orjson.dumps(body)
        try:
            for last_try in (False, True):
                transport = await self._current_transport()
                headers = {**_HEADERS, "Content-Type": content_type, **self.credentials.headers()}
                async with transport.request(
                    method,
                    server + path,
                    params=query,
                    data=data,
                    headers=[*headers.items(), *self.credentials.impersonation],
                    timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=min(timeout, 10)),
                    proxy=self.credentials.proxy,
                    server_hostname=self.credentials.server_name,
                    allow_redirects=False,
                ) as response:
                    if 200 <= response.status < 300:
                        yield response
                        return
                    if response.status != 401 or last_try:
                        raise _refusal(response, await response.read())
                await self.credentials.rejected()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
            raise ApiError(f"cannot reach the API server at {server}: {_cause(error)}", sent=False) from None
        except TimeoutError:
            raise ApiError(f"the API server at {server} did not answer within {timeout:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(f"lost the connection to the API server at {server}: {_cause(error)}") from None

    def _new_transport(self) -> aiohttp.ClientSession:
        try:
            tls = self.credentials.certificates.context()
        except OSError as error:
            problem = f"cannot use the certificates for {self.credentials.server}: {_cause(error)}"
            raise ApiError(problem, sent=False) from None
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), read_bufsize=_READ_BUFFER)

    async def _current_transport(self) -> aiohttp.ClientSession:
        if self._certificates != self.credentials.certificates:
            # Requests under way finish on the old transport, which is closed at the next rotation.
            unused, self._retired, self._transport = self._retired, self._transport, self._new_transport()
            self._certificates = self.credentials.certificates
            if unused:
                await unused.close()
        return self._transport


def _json_object(data: bytes) -> Raw | None:
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _refusal(response: aiohttp.ClientResponse, data: bytes) -> ApiError:
    body = _json_object(data) or {}  # throttling, and any proxy on the way, answer in plain text
    text = " ".join(str(body.get("message") or data[:200].decode(errors="replace") or response.reason).split())
    if response.status == 401:
        text = "the API server does not accept these credentials"
    wait = response.headers.get("Retry-After", "")
    retry_after = min(float(wait), 60) if wait.isdecimal() else float(response.status == 429)
    return ApiError(f"{text} (HTTP {response.status})", response.status, body=body, retry_after=retry_after)


def _cause(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    elif isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ssl.SSLError):
        return f"TLS: {getattr(error, 'verify_message', None) or getattr(error, 'reason', None) or 'not PEM'}"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, aiohttp.InvalidURL):
        return "not a valid URL"
    if isinstance(error, aiohttp.ClientResponseError):  # its text would quote the request's headers
        return " ".join(error.message.split())
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return " ".join(str(error).split()) or type(error).__name__
