"""Which nodes are suspect, on what evidence, and how much. It only orders nodes, and keeps nobody off one."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from extender.ledger.nodes import Floats, Ints, NodeTable
from extender.objects.incidents import Cause, Incident
from extender.objects.kinds import Key

DAY = 86400
LONGEST_DAYS = 365
SUSPECT = 10
"""The grade of a node for a day after an incident. Older ones give less: one less each time that their age doubles."""
JUST_NOW = SUSPECT + 1  # within the hour. A node that rejects every pod is worse than one that runs with a problem.


class Suspicion:
    def __init__(self, nodes: NodeTable) -> None:
        self.recorded: dict[Key, Incident] = {}
        self.unrecorded: dict[Key, Incident] = {}  # on their way to the API server, or it has no such kind
        self._nodes = nodes
        self._version = 0
        self._grades: tuple[object, dict[int, Ints | None]] = (None, {})

    def __iter__(self) -> Iterator[Incident]:
        """Those that are over."""
        return iter((self.unrecorded | self.recorded).values())

    def add(self, incident: Incident) -> None:
        self.unrecorded["", incident.name] = incident
        self._version += 1

    def changed(self, key: Key) -> None:
        """From now on that incident is what the API server says, so deleting it there forgives the node."""
        self.unrecorded.pop(key, None)
        self._version += 1

    @property
    def ongoing(self) -> dict[tuple[str, str], Incident]:
        """What the nodes show at present, by node and cause."""
        return self._nodes.derived("ongoing incidents", lambda: {(it.node, it.cause): it for it in self._ongoing()})

    def by_node(self) -> dict[str, list[Incident]]:
        """The latest first."""
        found = defaultdict(list)
        for incident in sorted((*self.ongoing.values(), *self), key=lambda each: (-each.at, each.name)):
            found[incident.node].append(incident)
        return dict(found)

    def grades(self, now: float, members: int) -> Ints | None:
        """By row, or None if all are 0. Work remembers an incident for a day for each of its members."""
        if not (self.recorded or self.unrecorded or self.ongoing):
            return None
        if self._grades[0] != (basis := (self._version, self._nodes.version, now // 60)):
            self._grades = (basis, {})
        known, days = self._grades[1], min(members, LONGEST_DAYS)
        if days not in known:
            latest = self._nodes.derived(("latest incidents", self._version), self._latest)
            age = np.maximum(now - latest, 0) / DAY
            faded = SUSPECT - 1 - np.floor(np.log2(np.clip(age, 1, LONGEST_DAYS)))
            recent = np.where((age < 1 / 24) & (latest < math.inf), JUST_NOW, SUSPECT)
            grades = (np.where(age < 1, recent, faded) * (age < days)).astype(np.int64)
            known[days] = grades if grades.any() else None
        return known[days]

    def _latest(self) -> Floats:
        latest = np.full(self._nodes.size, -math.inf)
        for incident in (*self, *self.ongoing.values()):
            if (row := self._nodes.index.get(incident.node)) is not None:
                latest[row] = max(latest[row], incident.at)
        return latest

    def _ongoing(self) -> Iterator[Incident]:
        nodes = self._nodes
        for node in nodes.records:
            if node and node.problems:
                yield Incident(node.name, Cause.PROBLEM, math.inf, ", ".join(node.problems))
        for resource in nodes.devices:
            capacity, allocatable = nodes.capacity[resource], nodes.allocatable[resource]
            for row in np.flatnonzero((allocatable < capacity) & nodes.live).tolist():
                message = f"{capacity[row] - allocatable[row]} of {capacity[row]} {resource} unhealthy"
                yield Incident(nodes.names[row], Cause.LOST_DEVICE, math.inf, message)


def is_suspect(incident: Incident, now: float) -> bool:
    """Whether its node comes last for everybody."""
    return now < incident.at + DAY
