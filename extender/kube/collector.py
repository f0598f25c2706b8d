"""Takes a snapshot of a live cluster with a user's own credentials.

Whatever that user may not read is noted and passed over, so the commands say what they could not check in place
of failing. Only stable APIs are needed, so it also works on servers that are too old for the service.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from extender.config import Config
from extender.documents import InputError
from extender.engine.engine import Engine
from extender.history.stored import ARCHIVES, HISTORIES
from extender.kube.client import LEASES, ApiError, Client, Query, path_of
from extender.kube.discovery import Discovery
from extender.kube.owners import read_owners
from extender.kube.poller import read_polled
from extender.kube.reviews import review_permissions
from extender.objects import kinds
from extender.objects.kinds import PRIORITY_CLASSES, Kind, Raw
from extender.objects.schema import FieldError
from extender.snapshot import survey as parts
from extender.snapshot.discovery import Workloads
from extender.snapshot.records import other_status_writers, parse_lease
from extender.snapshot.snapshot import EXTRA_KINDS, PREEMPTED, Snapshot, installed_config, is_telling, trimmed
from extender.snapshot.survey import History, Scheduler, Survey

_DEPLOYMENTS = Kind("Deployment", "apps", ("v1",), "deployments")
_CONFIG_MAPS = Kind("ConfigMap", "", ("v1",), "configmaps")
_NOT_OF_NODES = {"fieldSelector": "metadata.namespace!=kube-node-lease"}
_DISCOVERY_SECONDS = 600
_PAGE_SIZE = 500  # as kubectl: each page is a round trip, and no verb waits while one is parsed
# A field selector has no "or", so the failures to create are found among the warnings about owners.
_EVENT_SELECTORS = (
    f"reason={PREEMPTED}",
    f"type=Warning,involvedObject.kind!=Pod,involvedObject.kind!=Node,reason!={PREEMPTED}",
    f"reportingComponent=gangway,involvedObject.kind=Pod,reason!={PREEMPTED}",
)


async def collect(
    client: Client,
    namespace: str,
    config: Config | None = None,
    schedulers: Sequence[Scheduler] = (),
    history: History | None = None,
) -> Snapshot:
    """`namespace` is tried for whatever may not be listed in all. With no `config`, the installed one is used."""
    return await _Collector(client, namespace, history).run(config, schedulers)


class _Collector:
    def __init__(self, client: Client, namespace: str, history: History | None) -> None:
        self._client, self._namespace, self._history = client, namespace, history
        self._discovery = Discovery(client)
        self._survey = Survey(live=True)
        self._objects: dict[Kind, list[Raw]] = {}
        self._workloads = Workloads()

    async def run(self, given: Config | None, schedulers: Sequence[Scheduler]) -> Snapshot:
        survey = self._survey
        await self._read_version()
        core = (*kinds.CORE_KINDS, kinds.BUDGETS, PRIORITY_CLASSES, kinds.ELASTIC_QUOTAS, *EXTRA_KINDS)
        first = (kind for kind in dict.fromkeys(core) if kind != kinds.TENANT_VIEWS)
        await _all(self._read_deployments(), *map(self._read, first))
        # They tell nothing new to one who sees the room.
        lacks_room = bool(survey.unread.keys() & {kinds.NODES.resource, kinds.PODS.resource})
        await self._read(kinds.TENANT_VIEWS, listing=lacks_room)
        if self._history:
            owned = [raw for kind in (kinds.PODS, *kinds.GROUP_KINDS) for raw in self._objects[kind]]
            scopes = ["", self._namespace] if self._history.everywhere else [self._namespace]
            await read_owners(self._client, survey, owned, scopes, self._history.kind)
        for resource in survey.unread.keys() & {kind.resource for kind in EXTRA_KINDS}:
            survey.unread_extras[resource] = survey.unread.pop(resource)
        if kinds.PODS.resource in survey.unread and kinds.PODS.resource not in survey.read_only_in:
            raise InputError(f"cannot list pods in namespace {self._namespace}: {survey.unread[kinds.PODS.resource]}")
        if kinds.PODS.resource in survey.unread:
            survey.unread[parts.SCHEDULERS] = survey.unread[kinds.PODS.resource]

        wanted = sorted(self._workloads.wanted_config_maps())
        found = await asyncio.gather(*(self._read_config_map(*key) for key in wanted))
        self._workloads.describe(survey, dict(zip(wanted, found, strict=True)))
        survey.schedulers += schedulers
        config = given or installed_config(survey)
        watched = Engine(config, time.time).kinds
        await _all(*(self._read_for_policy(kind, config, given is not None) for kind in watched if kind not in core))
        if why := survey.unread.pop(kinds.GATE_SWITCHES.resource, ""):
            survey.unread_extras[kinds.GATE_SWITCHES.resource] = why
        await _all(*map(self._note_if_absent, (HISTORIES, ARCHIVES)))
        used = [kind for kind in (*watched, HISTORIES, ARCHIVES) if kind.resource not in survey.absent]
        await review_permissions(self._client, survey, used)
        # The time is taken just before the Leases, so that a slow list cannot make one look expired.
        await self._read_version()
        await self._read_leases(config)
        return Snapshot(
            {kind: self._objects[kind] for kind in (*core, *watched) if kind in self._objects}, survey, config
        )

    async def _read_version(self) -> None:
        """The server's clock comes with it. This machine's may be minutes off, and a Lease lasts 15 seconds."""
        survey = self._survey
        survey.taken_at = time.time()
        try:
            async with self._client.open("GET", "/version") as response:
                body, date = await response.read(), response.headers.get("Date")
            survey.server_version = str(orjson.loads(body)["gitVersion"])
            survey.taken_at = parsedate_to_datetime(date).timestamp() if date else survey.taken_at
        except ApiError as error:
            if error.status != 403:
                raise
            survey.unread[parts.VERSION] = "forbidden"
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._client.credentials.server} does not answer as an API server would") from None

    async def _read(self, kind: Kind, *, listing: bool = True) -> None:
        """Without `listing`, it only finds out whether the cluster has the kind."""
        survey, objects = self._survey, self._objects.setdefault(kind, [])

        def take(raw: Raw) -> None:
            if kind == kinds.PODS:
                self._workloads.add_pod(raw)
            elif kind == kinds.EVENTS and not is_telling(raw):
                return
            name = f"{raw['metadata'].get('namespace', '')}/{raw['metadata']['name']}"
            if kind in kinds.CUSTOM_GROUP_KINDS and (writers := other_status_writers(raw, survey.taken_at)):
                survey.status_writers[name] = writers
            try:
                objects.append(trimmed(kind, raw))
            except FieldError as error:
                survey.unread[f"{kind.name} {name.lstrip('/')}"] = str(error)

        try:
            version = await self._discovery.version_of(kind, _DISCOVERY_SECONDS)
        except ApiError as error:
            self._note(kind.resource, error)
            return
        if version is None:
            survey.absent.append(kind.resource)
        if version is None or not listing:
            return
        queries = [{"fieldSelector": each} for each in _EVENT_SELECTORS] if kind == kinds.EVENTS else [kind.query]

        async def read_in(namespace: str) -> bool:
            for query in queries:
                if not await self._list(kind.resource, path_of(kind, namespace, version=version), take, query):
                    objects.clear()
                    return False
            return True

        if kind == kinds.EVENTS and not (self._history and self._history.everywhere):
            survey.unread[kind.resource] = "not asked for"  # the API server scans them all for each list
            if not self._history:
                return
        elif await read_in(""):
            return
        if kind.namespaced and not kind.only and await read_in(self._namespace):
            survey.read_only_in[kind.resource] = self._namespace
            survey.unread[kind.resource] += f" outside namespace {self._namespace}"

    async def _note_if_absent(self, kind: Kind) -> None:
        """For a kind whose objects are no part of a snapshot."""
        with suppress(ApiError):  # the other kinds of its group have noted it
            if await self._discovery.version_of(kind, _DISCOVERY_SECONDS) is None:
                self._survey.absent.append(kind.resource)

    async def _read_for_policy(self, kind: Kind, config: Config, config_is_the_users: bool) -> None:
        if not kind.polled:
            await self._read(kind)
        elif kind == kinds.NODE_LOADS and not config_is_the_users:
            # That would send a file of this machine, the token, to an address that someone else chose.
            self._survey.unread[kind.resource] = "Prometheus is asked only if --config names it"
        else:
            try:
                found = await read_polled(self._client, kind, config.policies.load)
                self._objects[kind] = [trimmed(kind, raw) for raw in found]
            except InputError as error:
                self._survey.unread[kind.resource] = str(error)

    async def _read_deployments(self) -> None:
        """They matter only for a scheduler that has no pod."""
        await self._list(_DEPLOYMENTS.resource, path_of(_DEPLOYMENTS), self._workloads.add_deployment)

    async def _read_config_map(self, namespace: str, name: str) -> dict[str, str]:
        try:
            return dict((await self._client.get(path_of(_CONFIG_MAPS, namespace, name))).get("data") or {})
        except ApiError as error:
            if not error.status:
                raise
            return {}  # noted by whichever scheduler needed it

    async def _read_leases(self, config: Config) -> None:
        survey = self._survey
        names = {pod.get("spec", {}).get("schedulerName") for pod in self._objects[kinds.PODS]} | {
            *config.scheduler_names
        }
        used = {parts.DEFAULT_LEASE, *(scheduler.lease for scheduler in survey.schedulers)}

        def take(raw: Raw) -> None:
            metadata = raw["metadata"]
            if (key := f"{metadata['namespace']}/{metadata['name']}") in used or metadata["name"] in names:
                survey.leases[key] = parse_lease(raw)

        await self._list(parts.LEASES, path_of(LEASES), take, _NOT_OF_NODES)

    async def _list(self, what: str, path: str, take: Callable[[Raw], None], query: Query | None = None) -> bool:
        try:
            async for page in self._client.pages(path, {"limit": _PAGE_SIZE, **(query or {})}):
                for raw in page["items"] or ():
                    take(raw)
        except ApiError as error:
            self._note(what, error)
            return False
        return True

    def _note(self, what: str, error: ApiError) -> None:
        if error.status in (0, 401):
            raise error
        self._survey.unread[what] = "forbidden" if error.status == 403 else str(error)


async def _all(*work: Coroutine[Any, Any, None]) -> None:
    """Each runs to its end before the first error is raised, so that none outlives the client."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
