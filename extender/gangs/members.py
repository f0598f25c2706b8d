"""A gang's members, sorted as they change, so that no event costs a pass over a thousand of them."""

from collections import Counter
from collections.abc import Container

from extender.gangs.grouping import Declared, Dialect, declared_by
from extender.gangs.spec import asks_for_release
from extender.objects import annotations
from extender.objects.pods import Pod


class Members:
    """Every table is keyed by UID. A member is in at most one of the first six."""

    def __init__(self, dialect: Dialect) -> None:
        self.waiting: dict[str, Pod] = {}  # ours to place
        self.gated: dict[str, Pod] = {}  # behind a gate that is not ours
        self.strays: dict[str, Pod] = {}  # pending for another scheduler
        self.bound: dict[str, Pod] = {}
        self.succeeded: dict[str, Pod] = {}
        self.failed: dict[str, Pod] = {}
        self.all: dict[str, Pod] = {}
        self.running: dict[str, Pod] = {}
        self.foreign: dict[str, Pod] = {}  # naming another scheduler, in any phase
        self.releasing: dict[str, Pod] = {}
        self.troubled: dict[str, Pod] = {}  # bound, and its kubelet cannot run it
        self.asking_for_spares: dict[str, Pod] = {}
        self.roles: dict[str, str] = {}  # of all, because reading one off a pod is slow
        self.bound_roles: Counter[str] = Counter()
        self.waiting_roles: Counter[str] = Counter()
        self.role_changes = 0
        self._dialect = dialect
        self._declaring: dict[Declared, dict[str, Pod]] = {}
        self._tables_of: dict[str, list[dict[str, Pod]]] = {}

    @property
    def live(self) -> int:
        return len(self.waiting) + len(self.gated) + len(self.strays) + len(self.bound)

    @property
    def ours(self) -> bool:
        return len(self.all) > len(self.foreign)

    @property
    def declared(self) -> list[Declared]:
        """What the live members say of the gang; with none left, what the last ones said."""
        said = [declared for declared, pods in self._declaring.items() if pods]
        return said or list(self._declaring)

    @property
    def ever_declared(self) -> list[Declared]:
        """Also what members said that are gone."""
        return list(self._declaring)

    @property
    def examples(self) -> dict[Declared, Pod]:
        """One live member for each thing that they say."""
        return {declared: next(reversed(pods.values())) for declared, pods in self._declaring.items() if pods}

    def put(self, pod: Pod, our_schedulers: Container[str]) -> None:
        if (old := self.all.get(pod.uid)) and old.role != pod.role:
            self.role_changes += 1
        self._count_role(pod.uid, -1)
        ours = pod.scheduler in our_schedulers
        tables = [self.all] if ours else [self.all, self.foreign]
        if pod.phase == "Succeeded":
            tables.append(self.succeeded)
        elif pod.terminating:
            pass  # its kubelet marks it Failed on its way out, which is no failure of its own
        elif pod.finished:
            tables.append(self.failed)
        else:
            tables.append(self._live_table(pod, ours))
            if pod.phase == "Running":
                tables.append(self.running)
            if pod.trouble:
                tables.append(self.troubled)
            if annotations.SPARES in pod.annotations:
                tables.append(self.asking_for_spares)
            if asks_for_release(pod.annotations):
                tables.append(self.releasing)
        declaring = self._declaring.setdefault(declared_by(pod, self._dialect), {})
        if not pod.finished and not pod.terminating:
            tables.append(declaring)
        # A member that stays in a table keeps its place there, which is its order of arrival.
        for table in self._tables_of.get(pod.uid, ()):
            if not any(table is kept for kept in tables):
                del table[pod.uid]
        for table in tables:
            table[pod.uid] = pod
        self._tables_of[pod.uid], self.roles[pod.uid] = tables, pod.role
        self._count_role(pod.uid, 1)
        if len(self._declaring) > 2 * len(self.all):  # a member that keeps changing its word leaves the old ones
            self._declaring = {said: pods for said, pods in self._declaring.items() if pods or pods is declaring}

    def remove(self, uid: str) -> None:
        self._count_role(uid, -1)
        del self.roles[uid]
        for table in self._tables_of.pop(uid):
            del table[uid]
        if not self.all:
            self._declaring.clear()

    def _count_role(self, uid: str, sign: int) -> None:
        if uid in self.bound or uid in self.waiting:
            counts, role = self.bound_roles if uid in self.bound else self.waiting_roles, self.roles[uid]
            counts[role] += sign
            if not counts[role]:
                del counts[role]

    def _live_table(self, pod: Pod, ours: bool) -> dict[str, Pod]:
        if pod.node:
            return self.bound
        if not ours:
            return self.strays
        return self.gated if any(gate != annotations.GATE for gate in pod.gates) else self.waiting
