"""Keeps a sink in step with one kind: a paged list, then watches, and a new list when history is lost.

Watches are short on purpose. The server ends each within half a minute, so silence beyond that exposes a
half-open connection, and each new watch is authorized anew.
"""

import asyncio
import logging
import random
import time
from dataclasses import dataclass

import aiohttp
import orjson

from extender.kube.client import ApiError, Client, path_of
from extender.kube.discovery import Discovery
from extender.objects.kinds import Kind, Raw
from extender.runtime.backend import Sink

log = logging.getLogger(__name__)

SLICE_SECONDS = 0.001  # how long objects are passed to the sink before other tasks, such as verbs, may run
CHEAP_TO_LIST = 2000  # up to this many objects, catching up is done by listing again


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    watch: int = 20  # each watch lasts up to half as long again, so that they do not all end together
    watch_grace: float = 5
    settle: float = 1  # a watch that stays open this long has replayed what was missed
    stale: float = 60
    discovery: float = 2
    first_retry: float = 0.25
    longest_retry: float = 4


class Reflector:
    def __init__(self, client: Client, discovery: Discovery, kind: Kind, sink: Sink, timing: Timing) -> None:
        self._client = client
        self._discovery = discovery
        self.kind = kind
        self._sink = sink
        self._timing = timing
        self.version: str | None = None  # None while the kind is absent
        self._position = ""  # the resourceVersion to watch from; empty when a list is needed
        self._size = 0
        self._verb = "list"
        self._listed_at: float | None = None  # when the last complete list was asked for
        self._wanted_since = float("-inf")  # catch_up needs a list that was requested after this time
        self._heard_at = self._turn_ends = time.monotonic()
        self._last_error = ""
        self._failures = self._refusals = 0  # since a watch last worked
        self._last_watch_was_sound = True
        self._wait: asyncio.Timeout | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow())
            tasks.create_task(self._notice_staleness())

    async def catch_up(self) -> None:
        """Return once the sink has everything that was written before this call."""
        asked_at = time.monotonic()
        if self._size > CHEAP_TO_LIST and await self._watch_reaches_the_present():
            return
        self._wanted_since = asked_at
        if self._wait and not self._wait.expired():
            self._wait.reschedule(0)
        while self._listed_at is None or self._listed_at < asked_at:
            await asyncio.sleep(0.01)

    async def _watch_reaches_the_present(self) -> bool:
        """A kind with many objects changes often, so its watch soon passes the version of a consistent read."""
        try:
            page = await self._client.get(self._path, {"limit": 1})
            present = int(page["metadata"]["resourceVersion"])
            async with asyncio.timeout(self._timing.settle):
                while int(self._position) < present:
                    await asyncio.sleep(0.01)
        except (ApiError, TimeoutError, ValueError):
            return False
        return True

    @property
    def _path(self) -> str:
        return path_of(self.kind, version=self.version or "")

    @property
    def _list_is_wanted(self) -> bool:
        return self._listed_at is None or self._listed_at < self._wanted_since

    async def _follow(self) -> None:
        while True:
            try:
                await self._next_round()
            except ApiError as error:
                self._failed(error)
                backoff = min(self._timing.first_retry * 2 ** min(self._failures, 10), self._timing.longest_retry)
                self._failures += 1
                await asyncio.sleep(max(error.retry_after, backoff * random.uniform(0.5, 1)))

    async def _next_round(self) -> None:
        started = time.monotonic()
        wanted = self._list_is_wanted
        self._verb = "discover"
        version = await self._discovery.version_of(self.kind, 0 if wanted else self._timing.discovery / 2)
        if version != self.version:
            if self._listed_at is not None:
                log.info("%s is %s", self.kind.resource, "now served" if version else "no longer served")
            self.version, self._position, wanted = version, "", True
        if wanted or (version and not self._position):
            await self._list()
            self._listed_at = started if wanted else self._listed_at
        elif not version:
            self._heard()
        if self._list_is_wanted:
            return
        try:
            async with asyncio.timeout(None) as self._wait:  # catch_up expires this, to get a new list
                await (self._watch() if version else asyncio.sleep(self._timing.discovery))
        except TimeoutError:
            pass
        finally:
            self._wait = None

    def _failed(self, error: ApiError) -> None:
        # After a restore from backup, the server's history is behind ours.
        too_new = any(cause.get("reason") == "ResourceVersionTooLarge" for cause in error.causes)
        if error.status == 410 or too_new:
            log.info("history of %s is lost; listing again", self.kind.resource)
            self._position = ""
            return
        forbidden = error.status == 403
        problem = f"{'forbidden to' if forbidden else 'cannot'} {self._verb} {self.kind.resource}: {error}"
        self._last_error = problem
        self._refusals += forbidden
        # One 403 proves little: a server that is starting sends them, and so does a CRD that has just gone.
        if self._listed_at is None or (forbidden and self._refusals > 2):
            self._sink.trouble(self.kind, problem)
        elif self._failures == 1:
            log.warning("%s", problem)

    async def _notice_staleness(self) -> None:
        while True:
            await asyncio.sleep(self._timing.stale / 20)
            if time.monotonic() - self._heard_at > self._timing.stale:
                cause = "a list is still being read" if self._verb == "list" else "the API server is silent"
                self._sink.trouble(self.kind, self._last_error or f"the view of {self.kind.resource} is stale: {cause}")

    def _heard(self) -> None:
        self._heard_at = time.monotonic()
        self._last_error = ""
        self._failures = self._refusals = 0
        self._sink.heard(self.kind)

    async def _share_the_loop(self) -> None:
        if time.monotonic() >= self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + SLICE_SECONDS

    async def _list(self) -> None:
        self._verb = "list"
        self._position = position = ""
        size = 0
        self._sink.begin_list(self.kind)
        if self.version:
            async for page in self._client.pages(self._path, self.kind.query):
                position = page["metadata"].get("resourceVersion", "")
                items = page["items"] or []
                size += len(items)
                items.reverse()
                while items:  # each is freed as it goes, not the whole page in one stall
                    self._sink.put(self.kind, items.pop())
                    await self._share_the_loop()
        self._position, self._size = position, size
        self._sink.end_list(self.kind)
        self._heard_at = time.monotonic()

    async def _watch(self) -> None:
        self._verb = "watch"
        seconds = random.randint(self._timing.watch, self._timing.watch * 3 // 2)
        query = {
            "watch": "true",
            "resourceVersion": self._position,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            **self.kind.query,
        }
        timeout = seconds + self._timing.watch_grace
        async with self._client.open("GET", self._path, query=query, timeout=timeout) as response:
            opened = time.monotonic()
            # A quiet watch counts as a sign of life, unless the previous one timed out: then only events do.
            settled = asyncio.get_running_loop().call_later(self._timing.settle, self._heard)
            if not self._last_watch_was_sound:
                settled.cancel()
            try:
                await self._read_events(response.content)
            except TimeoutError:
                self._last_watch_was_sound = False
                raise
            finally:
                settled.cancel()
        if time.monotonic() - opened < self._timing.settle / 2:
            raise ApiError("the server ended the watch at once")
        self._last_watch_was_sound = True
        self._heard()

    async def _read_events(self, stream: aiohttp.StreamReader) -> None:
        unfinished = b""
        while chunk := await stream.read(1 << 18):  # split here, since readline has a limit on length
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in filter(None, lines):
                self._deliver(line)
                await self._share_the_loop()
            if lines:
                self._heard()

    def _deliver(self, line: bytes) -> None:
        try:
            event = orjson.loads(line)
            what: str = event["type"]
            raw: Raw = event["object"]
            position = "" if what == "ERROR" else raw["metadata"]["resourceVersion"]
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise ApiError("a watch event is malformed", 410) from None
        if what == "ERROR":
            retry_after = (raw.get("details") or {}).get("retryAfterSeconds", 0)
            raise ApiError(raw.get("message", "watch error"), raw.get("code", 500), body=raw, retry_after=retry_after)
        if what == "DELETED":
            self._sink.delete(self.kind, raw)
        elif what != "BOOKMARK":
            self._sink.put(self.kind, raw)
        self._position = position
