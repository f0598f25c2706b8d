"""Remembers gangs that were evicted whole, and interruptible pods, so that each keeps its age when it is made again.

The victims and their annotations vanish, and what their successors carry is the tenant's to write. So the record is
a condition on the pod that they made room for, which lasts about as long as they have to wait.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from extender.cluster.discretion import told_in
from extender.engine.effects import SetCondition
from extender.engine.env import Part
from extender.engine.preemption.rollouts import workload_of
from extender.gangs.gang import Gang
from extender.gangs.ids import short_id
from extender.gangs.progress import read_record, read_time
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Rank
from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.pods import Pod, format_time
from extender.planning.rights import ROTATE, Right

_REMADE_WITHIN_SECONDS = 3600  # a namesake that comes later is other work
_MOST_REMEMBERED = 10_000
_MOST_ON_A_POD = 200
_MOST_HANDED_ON = 32


class Evicted(NamedTuple):
    at: float
    created: float  # when the gang first came
    purpose: str
    ran: float = 0  # for how long, in all its runs
    below: float = -math.inf  # whoever evicted it had a right to members of a priority below this


@dataclass(eq=False)
class EvictedGangs(Part):
    def __post_init__(self) -> None:
        self._known: dict[str, Evicted] = {}

    def of(self, work: Gang | Pod | None) -> Evicted | None:
        """The latest eviction of this gang or lone pod, or of the one that it was made again from."""
        if isinstance(work, Pod):
            work = self.gangs.of(work.uid) or work
        if work is None or not self._known or (evicted := self._known.get(_name(work))) is None:
            return None
        if isinstance(work, Pod):  # its workload's other pods have ages of their own
            return evicted if evicted.created < work.created <= evicted.at + _REMADE_WITHIN_SECONDS else None
        first = min((pod.created for pod in work.members.all.values()), default=math.inf)
        return evicted if first <= evicted.at + _REMADE_WITHIN_SECONDS else None

    def name_of(self, pod: Pod) -> str:
        """Of its gang, or else of its workload."""
        return _name(self.gangs.of(pod.uid) or pod)

    def with_kept_age(self, waiter: Waiter, rank: Rank) -> Rank:
        evicted, (age, number) = self.of(waiter if isinstance(waiter, Gang) else waiter.example), rank.seniority
        return rank._replace(seniority=(max(age, -evicted.created), number)) if evicted else rank

    def record(self, stopped: Iterable[Gang | Pod], purpose: str, carrier: Pod, right: Right) -> None:
        record = _record_on(carrier)
        for work in stopped:
            if right is ROTATE:  # what each has had must outlast the pods on which it was noted
                record = _carried_by(work, carrier.priority) | record
                record.pop(_name(work), None)
            evicted = self.note(work, purpose, self._right_of(carrier, _name(work)) + right.by_consent * right.reach)
            record[_name(work)] = {
                "at": format_time(evicted.at),
                "created": format_time(evicted.created),
                "why": purpose,
                "ranSeconds": round(evicted.ran),
            }
        if (message := orjson.dumps(dict(list(record.items())[-_MOST_ON_A_POD:])).decode()) != "{}":
            message = told_in(self.cluster, carrier.namespace, message)
            self.outbox.emit(SetCondition(carrier.ref, annotations.EVICTED_GANGS, message))

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if new and new.evicted_gangs and new.evicted_gangs != (old and old.evicted_gangs):
            self._read(new)
        if new and new.preempted and was_in and not (old and old.preempted) and was_in.quorum.missing() >= 0:
            self.note(was_in, "by a scheduler's preemption")

    def _read(self, carrier: Pod) -> None:
        now = self.timers.now()
        for name, entry in list(_record_on(carrier).items())[:_MOST_ON_A_POD]:
            if not isinstance(entry, dict):
                continue
            at, created = read_time(entry.get("at"), now), read_time(entry.get("created"), now)
            if at and created and (name not in self._known or self._known[name].at < at):
                why, ran = str(entry.get("why"))[:600], entry.get("ranSeconds")
                self._keep(
                    name, Evicted(at, created, why, ran if type(ran) is int else 0, self._right_of(carrier, name))
                )

    def _right_of(self, carrier: Pod, name: str) -> float:
        its_own = self.gangs.of(carrier.uid)
        return math.inf if its_own and _name(its_own) == name else carrier.priority

    def note(self, work: Gang | Pod, purpose: str, below: float = -math.inf) -> Evicted:
        now, earlier = self.timers.now(), self.of(work)
        group, pods = (work.group, list(work.members.all.values())) if isinstance(work, Gang) else (None, [work])
        times = (earlier.created if earlier else 0, group.created if group else 0, *(pod.created for pod in pods))
        since = min((pod.started for pod in pods if pod.started and not pod.finished), default=now)
        # An eviction that is tried again is of the same run, of which a part has been counted.
        ran = earlier.ran + now - max(since, earlier.at) if earlier else now - since
        self._keep(_name(work), evicted := Evicted(now, min(filter(None, times), default=now), purpose, ran, below))
        return evicted

    def _keep(self, name: str, evicted: Evicted) -> None:
        self._known.pop(name, None)
        self._known[name] = evicted
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]


def _carried_by(work: Gang | Pod, priority: int) -> Raw:
    """Its latest records. They tell whoever reads them that the carrier's priority had the right to evict."""
    pods = work.members.all.values() if isinstance(work, Gang) else [work]
    records = (_record_on(pod) for pod in pods if pod.evicted_gangs and pod.priority == priority)
    return dict([entry for record in records for entry in record.items()][-_MOST_HANDED_ON:])


def _record_on(pod: Pod) -> Raw:
    """Earlier releases wrote the names themselves."""
    return {short_id(name) if "/" in name else name: entry for name, entry in read_record(pod.evicted_gangs).items()}


def _name(work: Gang | Pod) -> str:
    """A digest, because it is written on a pod of another team."""
    if isinstance(work, Pod):
        return short_id(workload_of(work) or f"Pod {work}")
    return short_id("/".join(filter(None, (work.key.dialect.name, *map(str, work.key[1:])))))
