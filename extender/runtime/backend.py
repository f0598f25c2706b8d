"""What the runtime needs from a cluster, whether a real one or one in memory."""

from collections.abc import Sequence
from typing import Protocol

from extender.engine.effects import Outcome, Write
from extender.objects.kinds import Kind, Raw


class Sink(Protocol):
    """Receives the cluster's objects. A kind whose API is absent is listed as empty."""

    def begin_list(self, kind: Kind) -> None:
        """Called before the list is requested. Whatever is not put again before `end_list` is gone."""

    def end_list(self, kind: Kind) -> None: ...

    def put(self, kind: Kind, raw: Raw) -> None: ...

    def delete(self, kind: Kind, raw: Raw) -> None: ...

    def heard(self, kind: Kind) -> None:
        """The view of this kind is known to be current."""

    def trouble(self, kind: Kind, problem: str) -> None:
        """The view of this kind cannot be trusted until the next `heard` or `end_list`."""


class Backend(Protocol):
    async def follow(self, kinds: Sequence[Kind], sink: Sink) -> None:
        """List and then watch, until cancelled."""

    async def catch_up(self) -> None:
        """Return once the sink has been given everything that was written before this call."""

    async def write(self, write: Write) -> Outcome:
        """Try once. A Bind is DONE only if that pod is really on that node."""
