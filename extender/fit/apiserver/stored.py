"""The objects that admission looks up: the cluster's, and over them those of the user's files."""

from collections import defaultdict
from collections.abc import Iterable

from extender.cluster.state import key_of
from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import release_of


class Refused(Exception):
    """The API server would not create the object. The text does not name it."""

    def __init__(self, text: str, remedy: str, **evidence: object) -> None:
        super().__init__(text)
        self.reason = Reason(Code.CREATE_REFUSED, text, {**evidence, **NODES_WOULD_NOT_HELP}, remedy)


class Stored:
    def __init__(self, snapshot: Snapshot, given: Iterable[tuple[Kind, Raw]], notes: list[str]) -> None:
        self.snapshot, self.notes = snapshot, notes
        self._given = list(given)
        self._tables: dict[Kind, defaultdict[str, dict[str, Raw]]] = {}

    def within(self, kind: Kind, namespace: str = "") -> dict[str, Raw]:
        """By name."""
        if kind not in self._tables:
            table = self._tables[kind] = defaultdict(dict)
            for raw in (*self.snapshot.of(kind), *(raw for its_kind, raw in self._given if its_kind == kind)):
                its_namespace, name = key_of(kind, raw)
                table[its_namespace][name] = raw
        return self._tables[kind][namespace]

    def is_complete(self, kind: Kind) -> bool:
        """Whether an object of a cluster-wide kind that is not here does not exist."""
        snapshot = self.snapshot
        if kind == kinds.NAMESPACES:  # a file may well hold just the one whose labels matter
            return snapshot.survey.live and bool(snapshot.of(kind))
        # Every real cluster has the built-in PriorityClasses.
        may_be_none = snapshot.survey.live and kind != kinds.PRIORITY_CLASSES
        return snapshot.sees(kind) and (may_be_none or bool(snapshot.of(kind)))

    def is_at_least(self, minor: int) -> bool:
        """A server whose version is not known is taken to be recent."""
        release = release_of(self.snapshot.survey.server_version)
        return release is None or release[0] >= minor
