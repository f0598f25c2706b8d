"""Reads history with a user's own credentials, so that RBAC decides what she sees."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from extender.cli.printing import say
from extender.cli.reading import Source
from extender.cli.times import shown
from extender.documents import InputError
from extender.history.reading import Detail, details_in, totals_in
from extender.history.stored import ARCHIVES, HEADS, HISTORIES, HOW_TO_INSTALL
from extender.history.totals import Totals
from extender.kube.client import ApiError, Client
from extender.kube.discovery import Discovery
from extender.kube.history import KubeHistory
from extender.objects.kinds import Kind, Raw

NOT_OF_HISTORY = ("snapshot", "url", "config_file", "scheduler_names", "scheduler_config")  # flags

_Result = TypeVar("_Result")


class Forbidden(InputError):
    pass


def read_details(source: Source, *, everywhere: bool) -> list[Detail]:
    """Of all namespaces, or of the one that is meant."""

    async def read(client: Client) -> list[Detail]:
        namespace = "" if everywhere else source.namespace or client.credentials.namespace
        return details_in(await _list(client, HISTORIES, "", namespace)) or [Detail(namespace)] * bool(namespace)

    return _connected(source, read)


def read_totals(source: Source) -> dict[str, Totals]:
    """Of the namespace that is named. Else of all, or of the context's for a user who may not read all."""

    async def read(client: Client) -> dict[str, Totals]:
        namespace = source.namespace or ""
        try:
            objects = await _list(client, HISTORIES, HEADS, namespace)
        except Forbidden:
            if namespace:
                raise
            objects = await _list(client, HISTORIES, HEADS, namespace := client.credentials.namespace)
            say(f"Only namespace {namespace} is shown, as you may not read all.", lead="Note:", err=True)
        try:
            archives = await _list(client, ARCHIVES)
            objects += (raw for raw in archives if namespace in ("", raw["metadata"]["name"]))
        except Forbidden:
            if not namespace:
                say(f"Deleted namespaces are left out: you may not list {ARCHIVES.resource}.", lead="Note:", err=True)
        return totals_in(objects)

    return _connected(source, read)


def note_cuts(details: list[Detail]) -> dict[str, float]:
    cuts = {each.namespace: each.cut_before for each in details if each.cut_before}
    for namespace, cut in cuts.items():
        say(f"In namespace {namespace}, detail from before {shown(cut)} was cut.", lead="Note:", err=True)
    return cuts


def _connected(source: Source, read: Callable[[Client], Awaitable[_Result]]) -> _Result:
    if source.namespace and not re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", source.namespace):
        raise InputError(f"-n: {source.namespace!r} is no namespace's name, which has only a-z, 0-9 and -")

    async def connect() -> _Result:
        async with await Client.connect(source.kubeconfig, source.context, source.timeout) as client:
            return await read(client)

    return asyncio.run(connect())


async def _list(client: Client, kind: Kind, selector: str = "", namespace: str = "") -> list[Raw]:
    try:
        return [raw async for raw in KubeHistory(client).objects(kind, selector, namespace)]
    except ApiError as error:
        if error.status != 403:
            raise
    if await Discovery(client).version_of(kind) is None:
        raise InputError(f"the cluster has no {kind.resource}. {HOW_TO_INSTALL}")
    where = f"in namespace {namespace}; name yours with -n" if namespace else "in all namespaces"
    raise Forbidden(f"you may not list {kind.resource} {where}")
