"""Passes the cluster's objects on to the engine, and knows whether that view can be trusted."""

import logging
import time
from collections.abc import Callable

from extender.engine.engine import Engine
from extender.objects.kinds import Kind, Raw

log = logging.getLogger(__name__)


class CacheSync:
    """The backend's Sink."""

    def __init__(self, engine: Engine, on_input: Callable[[], None], on_trust: Callable[[], None]) -> None:
        self._engine = engine
        self._on_input = on_input
        self._on_trust = on_trust
        self._unlisted = set(engine.kinds)
        self._troubles: dict[Kind, str] = {}
        self._heard_at = dict.fromkeys(engine.kinds, time.monotonic())

    @property
    def synced(self) -> bool:
        return not any(map(self._stops_scheduling, (*self._unlisted, *self._troubles)))

    def _stops_scheduling(self, kind: Kind) -> bool:
        """Advisory data is waited for once, until it is listed or found to be out of reach."""
        return not kind.advisory or not (kind.polled or kind in self._troubles)

    def problems(self, advisory: bool = False) -> list[str]:
        return [
            self._troubles.get(kind) or f"waiting for the first list of {kind.resource}"
            for kind in self._engine.kinds
            if (kind in self._troubles or kind in self._unlisted) and self._stops_scheduling(kind) != advisory
        ]

    def ages(self) -> dict[str, float]:
        """Seconds since each resource's view was last known to be current."""
        now = time.monotonic()
        return {kind.resource: now - heard_at for kind, heard_at in self._heard_at.items()}

    def begin_list(self, kind: Kind) -> None:
        self._engine.begin_list(kind)

    def end_list(self, kind: Kind) -> None:
        self._engine.end_list(kind)
        self._unlisted.discard(kind)
        self.heard(kind)
        self._on_input()
        self._on_trust()

    def put(self, kind: Kind, raw: Raw) -> None:
        self._engine.put(kind, raw)
        self._on_input()

    def delete(self, kind: Kind, raw: Raw) -> None:
        self._engine.delete(kind, raw)
        self._on_input()

    def heard(self, kind: Kind) -> None:
        self._heard_at[kind] = time.monotonic()
        if self._troubles.pop(kind, None):
            self._engine.set_readable(kind, kind not in self._unlisted)
            log.info("the view of %s is current", kind.resource)
            self._on_trust()

    def trouble(self, kind: Kind, problem: str) -> None:
        if self._troubles.get(kind) != problem:
            log.warning("%s", problem)
            self._troubles[kind] = problem
            self._engine.set_readable(kind, False)
            self._on_trust()
