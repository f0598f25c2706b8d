"""What the keeper needs from the API server. Every failure is an `InputError`."""

from collections.abc import AsyncIterator
from typing import Protocol

from extender.documents import InputError
from extender.objects.kinds import Kind, Raw


class Overtaken(InputError):
    """Somebody else made or changed the object first."""


class NamespaceGone(InputError):
    """It is deleted, or is being deleted."""


class HistoryStore(Protocol):
    def objects(self, kind: Kind, selector: str = "", namespace: str = "") -> AsyncIterator[Raw]: ...

    async def get(self, kind: Kind, namespace: str, name: str) -> Raw | None: ...

    async def put(self, kind: Kind, raw: Raw) -> None:
        """Creates it or, if it has a resourceVersion, replaces that version."""

    async def delete(self, kind: Kind, raw: Raw) -> None:
        """Only that version, if it has one. An object that is gone counts as deleted."""
