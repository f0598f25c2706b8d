"""Remembers the gangs that were evicted whole, so that each keeps its age when its controller makes it again.

The victims and their annotations vanish, and what their successors carry is the tenant's to write. So the record is
a condition on the pod that they made room for, which lasts about as long as they have to wait.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from extender.engine.effects import SetCondition
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record, read_time
from extender.ledger.holds import Rank
from extender.objects import annotations
from extender.objects.pods import Pod, format_time

_REMADE_WITHIN_SECONDS = 3600  # a namesake that comes later is other work
_MOST_REMEMBERED = 10_000
_MOST_ON_A_POD = 200


class Evicted(NamedTuple):
    at: float
    created: float  # when the gang first came
    purpose: str
    below: float = -math.inf  # whoever evicted it had a right to members of a priority below this


@dataclass(eq=False)
class EvictedGangs(Part):
    def __post_init__(self) -> None:
        self._known: dict[str, Evicted] = {}

    def of(self, gang: Gang) -> Evicted | None:
        """The latest eviction of this gang, or of the one that it was made again from."""
        evicted = self._known.get(_name(gang)) if self._known else None
        if evicted is None:
            return None
        first = min((pod.created for pod in gang.members.all.values()), default=math.inf)
        return evicted if first <= evicted.at + _REMADE_WITHIN_SECONDS else None

    def with_kept_age(self, gang: Gang, rank: Rank) -> Rank:
        evicted, (age, number) = self.of(gang), rank.seniority
        return rank._replace(seniority=(max(age, -evicted.created), number)) if evicted else rank

    def record(self, gangs: Iterable[Gang], purpose: str, carrier: Pod) -> None:
        record = read_record(carrier.evicted_gangs)
        for gang in gangs:
            evicted = self._note(gang, purpose, self._right_of(carrier, _name(gang)))
            record[_name(gang)] = {
                "at": format_time(evicted.at),
                "created": format_time(evicted.created),
                "why": purpose,
            }
        if (message := orjson.dumps(dict(list(record.items())[-_MOST_ON_A_POD:])).decode()) != "{}":
            self.outbox.emit(SetCondition(carrier.ref, annotations.EVICTED_GANGS, message))

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if new and new.evicted_gangs and new.evicted_gangs != (old and old.evicted_gangs):
            self._read(new)
        if new and new.preempted and was_in and not (old and old.preempted) and was_in.quorum.missing() >= 0:
            self._note(was_in, "by a scheduler's preemption")

    def _read(self, carrier: Pod) -> None:
        now = self.timers.now()
        for name, entry in list(read_record(carrier.evicted_gangs).items())[:_MOST_ON_A_POD]:
            if not isinstance(entry, dict):
                continue
            at, created = read_time(entry.get("at"), now), read_time(entry.get("created"), now)
            if at and created and (name not in self._known or self._known[name].at < at):
                self._keep(name, Evicted(at, created, str(entry.get("why"))[:600], self._right_of(carrier, name)))

    def _right_of(self, carrier: Pod, name: str) -> float:
        its_own = self.gangs.of(carrier.uid)
        return math.inf if its_own and _name(its_own) == name else carrier.priority

    def _note(self, gang: Gang, purpose: str, below: float = -math.inf) -> Evicted:
        now, earlier = self.timers.now(), self.of(gang)
        times = (earlier.created if earlier else 0, gang.group.created if gang.group else 0)
        created = min(filter(None, (*times, *(pod.created for pod in gang.members.all.values()))), default=now)
        self._keep(_name(gang), evicted := Evicted(now, created, purpose, below))
        return evicted

    def _keep(self, name: str, evicted: Evicted) -> None:
        self._known.pop(name, None)
        self._known[name] = evicted
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]


def _name(gang: Gang) -> str:
    return "/".join(filter(None, (gang.key.dialect.name, *map(str, gang.key[1:]))))
