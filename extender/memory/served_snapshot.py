"""The service on a snapshot. It stays at the snapshot's moment, as the commands do, until a verb sets it going."""

from collections.abc import Callable, Iterable

from extender.config import Config
from extender.engine.filter_result import FilterResult
from extender.memory.backend import MemoryBackend, MemoryService
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import format_time


class SnapshotClock:
    """Stands at `taken_at` until it is started, and then keeps the pace of `real`."""

    def __init__(self, taken_at: float, real: Callable[[], float]) -> None:
        self.taken_at, self._real = taken_at, real
        self._started_at: float | None = None

    def __call__(self) -> float:
        return self.taken_at + (0 if self._started_at is None else self._real() - self._started_at)

    @property
    def running(self) -> bool:
        return self._started_at is not None

    def start(self) -> None:
        self._started_at = self._real()


class SnapshotService(MemoryService):
    def __init__(
        self, config: Config, backend: MemoryBackend, max_open_binds: int, clock: SnapshotClock, unread: Iterable[Kind]
    ) -> None:
        super().__init__(config, backend, max_open_binds, clock)
        self._snapshot_clock, self._unread = clock, list(unread)
        self.engine.do_without_a_scheduler()

    def snapshot_report(self) -> Raw:
        return {"takenAt": format_time(self._snapshot_clock.taken_at), "driven": self._snapshot_clock.running}

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        self._set_going()
        return super().filter(pod, names)

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        self._set_going()
        return super().preempt(pod, victims)

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> str:
        self._set_going()
        return await super().bind(namespace, name, uid, node)

    def _set_going(self) -> None:
        if not self._snapshot_clock.running:
            self._snapshot_clock.start()
            self._after_input()

    async def _take_over(self) -> None:
        for kind in self._unread:
            self.engine.set_readable(kind, False)
        await super()._take_over()
        while self._step():  # or a forecast made in between would stay, since nothing ages
            pass

    def _carry_out_effects(self) -> None:
        """They wait for the clock: victims would be gone before anyone had seen whom they make room for."""
        if self._snapshot_clock.running:
            super()._carry_out_effects()

    def _set_timer(self, deadline: float | None) -> None:
        if self._snapshot_clock.running:
            super()._set_timer(deadline)
