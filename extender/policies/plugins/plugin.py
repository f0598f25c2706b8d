"""What the optional policies share: they depend on objects that others write, and must outlive bad ones."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from extender.cluster.state import key_of
from extender.ledger.nodes import Floats, Mask
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.schema import FieldError, conform
from extender.policies.base import Handle, Policy

_MOST_FAULTS_NOTED = 10


class Plugin(Policy, ABC):
    """An object that cannot be read counts as absent, and is named in the notes."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._faults: dict[tuple[Kind, Key], str] = {}

    @abstractmethod
    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        """`raw` has the types of its shape, though any field may be absent. May raise FieldError."""

    @abstractmethod
    def discard(self, kind: Kind, key: Key) -> None: ...

    @abstractmethod
    def gaps(self, pod: Pod | None) -> Iterable[Reason]:
        """The notes about missing and stale data."""

    def concerns(self, pod: Pod) -> bool:
        return True

    def put(self, kind: Kind, raw: Raw) -> None:
        key = key_of(kind, raw)
        try:
            self.store(kind, key, conform(raw, kind.shape, ""))
            self._faults.pop((kind, key), None)
        except FieldError as error:
            self.discard(kind, key)
            self._faults[kind, key] = str(error)

    def remove(self, kind: Kind, key: Key) -> None:
        self._faults.pop((kind, key), None)
        self.discard(kind, key)

    def notes(self, pod: Pod | None = None) -> Iterator[Reason]:
        if pod is not None and not self.concerns(pod):
            return
        for (kind, key), fault in list(self._faults.items())[:_MOST_FAULTS_NOTED]:
            text = f"{kind.name} {'/'.join(filter(None, key))} is ignored: {fault}"
            yield self.note(Code.POLICY_DATA_INVALID, text, "Correct the object.")
        yield from self.gaps(pod)

    def note(self, code: Code, text: str, remedy: str, **evidence: object) -> Reason:
        return Reason(code, f"{self.name}: {text}", {"policy": self.name, **evidence}, remedy)

    def note_on_nodes(self, code: Code, rows: Mask, lack: str, remedy: str) -> Iterator[Reason]:
        nodes = self.cluster.nodes
        if names := [nodes.names[row] for row in np.flatnonzero(rows & nodes.live)]:
            text = f"{lack} for {_count(names, len(nodes))}; the score there is neutral"
            yield self.note(code, text, remedy, nodes=len(names))


def _count(names: Collection[str], total: int) -> str:
    return "every node" if len(names) == total else f"{len(names)} of {total} nodes ({some_of(names)})"


def neutral_where_unknown(scores: Floats) -> Floats | None:
    """A node without data, marked NaN, gets the mean of the others, so that it is neither sought nor shunned."""
    unknown = np.isnan(scores)
    if not unknown.any():
        return scores
    return None if unknown.all() else np.where(unknown, scores[~unknown].mean(), scores)


def round_half_up(scores: Floats) -> Floats:
    """As Go rounds a positive number. numpy rounds halves to even."""
    return np.floor(scores + 0.5)
