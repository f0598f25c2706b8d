"""Bounds what one team's drains keep idle while other work could use it: a fifth of their pool over any day.

It is counted by node, so that pools which overlap share it, and a pod that is pinned to a node spends little of it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from extender.engine.calendar.book import Candidate
from extender.engine.env import Part
from extender.ledger.nodes import Columns, Floats, Ints, Mask
from extender.objects.quantity import is_device

_DAY_SECONDS, _HOUR_SECONDS = 86400, 3600
_ALLOWED_SECONDS = 0.19 * _DAY_SECONDS  # of the whole pool. It leaves a little of the fifth for handing the room out.

_ByNode = defaultdict[str, float]


@dataclass(eq=False)
class Idling(Part):
    def __post_init__(self) -> None:
        self._hours: dict[str, dict[int, _ByNode]] = {}  # by team and hour, the seconds for which each node has idled
        self._rates: dict[str, _ByNode] = {}  # by team, the part of each node that idles now
        self._since = 0.0

    def reset(self) -> None:
        self._hours, self._rates = {}, {}

    def measure(self, wasteful: Iterable[Candidate]) -> None:
        """From now on these drains, and no others, keep room from work that waits."""
        self._accrue()
        self._rates = {}
        for candidate in wasteful:
            rates = self._rates.setdefault(self.shares.team_of(candidate.pod), defaultdict(float))
            for node, part in self._idle_parts(candidate).items():
                rates[node] = min(1, rates[node] + part)

    def keeps_free_room(self, candidate: Candidate) -> bool:
        """Any of the devices that it waits for; or if it wants none, anything."""
        room, rows = self.cluster.ledger.unused_room(), self.cluster.nodes.rows(it.node for it in candidate.slots)
        devices = {name for shape in candidate.demand for name, _ in shape.requests if is_device(name)}
        return not devices or any((room.free(name)[rows] > 0).any() for name in devices)

    def seconds_left(self, candidate: Candidate, pool: Mask) -> float:
        """Until its team has used up its allowance in this pool, as things stand. 0 if it has."""
        left, team = self._left(candidate, pool), self.shares.team_of(candidate.pod)
        rate = self._of_pool(self._rates.get(team, {}), candidate, pool)
        return 0 if left < 1 else left / rate if rate else math.inf

    def covers(self, candidate: Candidate, pool: Mask, seconds: float) -> bool:
        """Whether all its nodes could idle for so long."""
        held = dict.fromkeys((slot.node for slot in candidate.slots), seconds)
        return self._of_pool(held, candidate, pool) <= self._left(candidate, pool)

    def recovers_at(self, candidate: Candidate, pool: Mask) -> float:
        """When half of the allowance is back. To drain again with less would only waste that too."""
        left = self._left(candidate, pool)
        for hour, idle in self._hours.get(self.shares.team_of(candidate.pod), {}).items():
            if (left := left + self._of_pool(idle, candidate, pool)) >= _ALLOWED_SECONDS / 2:
                return (hour + 1) * _HOUR_SECONDS + _DAY_SECONDS
        return self.timers.now() + _HOUR_SECONDS

    def _left(self, candidate: Candidate, pool: Mask) -> float:
        self._accrue()
        hours = self._hours.get(self.shares.team_of(candidate.pod), {})
        return _ALLOWED_SECONDS - sum(self._of_pool(idle, candidate, pool) for idle in hours.values())

    def _of_pool(self, by_node: Mapping[str, float], candidate: Candidate, pool: Mask) -> float:
        """The mean over the pool, in which a node counts by its size."""
        if not by_node:
            return 0
        nodes, sizes = self.cluster.nodes, self._sizes(candidate, pool)
        rows = nodes.rows(by_node)
        return float(
            np.fromiter(by_node.values(), np.float64)[rows >= 0] @ sizes[rows[rows >= 0]] / max(sizes.sum(), 1)
        )

    def _sizes(self, candidate: Candidate, pool: Mask) -> Ints:
        wanted = (name for shape in candidate.demand for name, _ in shape.requests if is_device(name))
        return self.cluster.ledger.unused_room().allocatable(next(wanted, "cpu")) * pool

    def _idle_parts(self, candidate: Candidate) -> dict[str, float]:
        """Of each node, by the resource that it keeps most of. A node whose devices are all at work does not idle."""
        nodes, room, kept = self.cluster.nodes, self.cluster.ledger.unused_room(), Columns(self.cluster.nodes)
        for slot in candidate.slots:
            kept.add(nodes.row(slot.node), slot.shape.requests)

        def part(name: str, amounts: Ints) -> Floats:
            return np.clip(amounts, 0, None) / np.maximum(room.allocatable(name), 1)

        idle = np.maximum.reduce([part(name, np.minimum(kept[name], room.free(name))) for name in kept])
        if devices := [name for name in kept if is_device(name)]:
            idle = np.minimum(idle, np.maximum.reduce([part(name, room.free(name)) for name in devices]))
        return {nodes.names[row]: float(idle[row]) for row in np.flatnonzero(idle).tolist()}

    def _accrue(self) -> None:
        now, since = self.timers.now(), self._since
        if now <= since:
            return
        self._since, first = now, int((now - _DAY_SECONDS) // _HOUR_SECONDS)
        for hour in (
            range(max(first, int(since // _HOUR_SECONDS)), int(now // _HOUR_SECONDS) + 1) if self._rates else ()
        ):
            seconds = min(now, (hour + 1) * _HOUR_SECONDS) - max(since, hour * _HOUR_SECONDS)
            for team, rates in self._rates.items():
                idle = self._hours.setdefault(team, {}).setdefault(hour, defaultdict(float))
                for node, part in rates.items():
                    idle[node] += part * seconds
        if since // _HOUR_SECONDS != now // _HOUR_SECONDS:
            kept = {team: {it: idle for it, idle in its.items() if it >= first} for team, its in self._hours.items()}
            self._hours = {team: its for team, its in kept.items() if its}
