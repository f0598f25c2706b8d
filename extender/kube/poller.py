"""Keeps a sink in step with a kind that cannot be watched: the load of nodes.

A round that fails leaves the last figures in place. Each carries its time, so the policies see them grow stale.
"""

import asyncio

from extender.config import Load
from extender.documents import InputError
from extender.kube import prometheus
from extender.kube.client import ApiError, Client, path_of
from extender.objects.kinds import NODE_LOADS, Kind, Raw
from extender.runtime.backend import Sink

_OBJECTS_PER_TURN = 16  # about a millisecond of work for the sink
_LONGEST_RETRY_SECONDS = 5


async def read_polled(client: Client, kind: Kind, load: Load) -> list[Raw]:
    """One round. Raises an InputError with a one-line cause."""
    if kind == NODE_LOADS:
        return await prometheus.node_loads(load.prometheus) if load.prometheus else []
    try:
        return await client.items(path_of(kind))
    except ApiError as error:
        cause = "it is not served; is metrics-server installed?" if error.status == 404 else error
        raise ApiError(f"cannot list {kind.resource}: {cause}", error.status) from None


async def poll(client: Client, kind: Kind, load: Load, sink: Sink) -> None:
    """Until cancelled."""
    while True:
        try:
            objects = await read_polled(client, kind, load)
        except InputError as error:
            sink.trouble(kind, str(error))
            await asyncio.sleep(min(load.interval_seconds, _LONGEST_RETRY_SECONDS))
            continue
        sink.begin_list(kind)
        for number, raw in enumerate(objects, 1):
            sink.put(kind, raw)
            if not number % _OBJECTS_PER_TURN:
                await asyncio.sleep(0)
        sink.end_list(kind)
        await asyncio.sleep(load.interval_seconds)
