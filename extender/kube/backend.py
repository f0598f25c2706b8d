"""A real cluster as the runtime's Backend."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from extender.config import Load
from extender.engine.effects import Outcome, Write
from extender.kube import writes
from extender.kube.client import Client
from extender.kube.discovery import Discovery
from extender.kube.poller import poll
from extender.kube.reflector import Reflector, Timing
from extender.objects.kinds import Kind
from extender.runtime.backend import Sink


class KubeBackend:
    def __init__(self, client: Client, timing: Timing | None = None, *, load: Load | None = None) -> None:
        self._client = client
        self._load = load or Load()
        self._timing = timing or Timing()
        self._reflectors: list[Reflector] = []

    @property
    def served_kinds(self) -> list[Kind]:
        """Those of the followed kinds that this cluster has."""
        return [reflector.kind for reflector in self._reflectors if reflector.version]

    async def follow(self, kinds: Sequence[Kind], sink: Sink) -> None:
        discovery = Discovery(self._client)
        watched = [kind for kind in kinds if not kind.polled]
        self._reflectors = [Reflector(self._client, discovery, kind, sink, self._timing) for kind in watched]
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors:
                tasks.create_task(reflector.run())
            for kind in kinds:
                if kind.polled:
                    tasks.create_task(poll(self._client, kind, self._load, sink))

    async def catch_up(self) -> None:
        await asyncio.gather(*(each.catch_up() for each in self._reflectors if not each.kind.advisory))

    async def write(self, write: Write) -> Outcome:
        return await writes.send(self._client, self._in_served_version(write))

    def _in_served_version(self, write: Write) -> Write:
        kind = write.target.kind
        for reflector in self._reflectors if kind.versions[1:] else ():
            if reflector.kind == kind and reflector.version:
                return replace(write, target=replace(write.target, kind=replace(kind, versions=(reflector.version,))))
        return write
