"""Writes on a waiting pod that nodes drain for it, so that the next leader and `why` know of the promise too.

It is a condition, because a tenant could forge an annotation.
"""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import orjson

from extender.engine.admit.admission import Admission
from extender.engine.calendar.book import Candidate, DrainBook, Expectation, Inheritance
from extender.engine.calendar.ends import START_SECONDS
from extender.engine.effects import Result, SetCondition
from extender.engine.env import Part
from extender.gangs.attempt import Backoff
from extender.gangs.progress import read_record, read_time
from extender.gangs.waiter import Waiter
from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.lifetimes import Basis
from extender.objects.pods import format_exact_time, format_time

_SETTLE_SECONDS = 2  # most drains for small work are over sooner
_MOST_NODES = 256
_LONGEST_PAUSE_SECONDS = 30


@dataclass(eq=False)
class DrainRecords(Part):
    admission: Admission
    book: DrainBook

    def __post_init__(self) -> None:
        self._inherited: WeakKeyDictionary[Waiter, Raw] = WeakKeyDictionary()
        self._unplaced: list[str] = []
        self._pauses: WeakKeyDictionary[Waiter, Backoff] = WeakKeyDictionary()

    def take_over(self) -> None:
        self._inherited.clear()
        self._unplaced = [
            pod.uid for pod in self.cluster.pods.values() if pod.pending and read_record(pod.drain_record)
        ]

    def step(self) -> bool:
        """Once all waiters are in the queue, and before any is given room."""
        if not self._unplaced:
            return False
        pods = filter(None, map(self.cluster.pods.get, self._unplaced))
        for pod in sorted(pods, key=lambda pod: _precedence_in(read_record(pod.drain_record))):
            if waiter := self.lone.of(pod.uid) or self.gangs.of(pod.uid):
                self._inherited.setdefault(waiter, read_record(pod.drain_record))
                self.admission.take_first(waiter)
        self._unplaced = []
        return True

    def restore(self, candidate: Candidate) -> None:
        if record := self._inherited.pop(candidate.waiter, None):
            nodes = record.get("nodes")
            if since := read_time(record.get("since"), self.timers.now()):
                self.book.inherit(candidate, since)
                candidate.lacks_quota = bool(record.get("inQuota"))
            candidate.paused_until, candidate.idled = read_time(record.get("pausedUntil")), bool(record.get("idled"))
            nodes = set(map(str, nodes)) if isinstance(nodes, list) else ()
            candidate.inherited = Inheritance(self.timers.now() + START_SECONDS, nodes, _expectation_in(record))

    def publish(self, waiter: Waiter) -> None:
        if self.work.explaining and self._writes(waiter):
            pause = self._pauses.get(waiter) or Backoff()
            when = max(self.timers.now() + _SETTLE_SECONDS, pause.resting_until)
            self.timers.by(("drain", waiter), when, lambda: self._write(waiter), waiter)

    def forget(self, waiter: Waiter) -> None:
        self.timers.cancel(("drain", waiter))

    def _write(self, waiter: Waiter) -> None:
        writes, pause = self._writes(waiter), self._pauses.setdefault(waiter, Backoff())
        for write in writes:
            self.outbox.write(write, lambda outcome: None if outcome.result is Result.DONE else self.publish(waiter))
        if writes:
            pause.rest(self.timers.now(), 1, _LONGEST_PAUSE_SECONDS)

    def _writes(self, waiter: Waiter) -> list[SetCondition]:
        pods = [] if waiter.booking or waiter not in self.queue else waiter.wanting_slots()[0]
        message = self._message(self.book.candidates.get(waiter))
        carriers = [pod for pod in pods if pod.drain_record] or pods[: message != "{}"]
        return [SetCondition(pod.ref, annotations.CLAIM, message) for pod in carriers if pod.drain_record != message]

    def _message(self, candidate: Candidate | None) -> str:
        record: Raw = {}
        if candidate and candidate.granted_at is not None:
            nodes = sorted({slot.node for slot in candidate.slots})[:_MOST_NODES]
            record = {"since": format_exact_time(candidate.granted_at), "nodes": nodes}
            record |= {"inQuota": True} if candidate.lacks_quota else {}
            # What rests on deadlines alone, any reader works out alike.
            if (expected := candidate.expectation(self.timers.now())) and expected.basis is not Basis.DEADLINE:
                at = format_time(expected.at) if expected.at > self.timers.now() else None
                record |= {"neededAt": at, "basis": expected.basis.name.lower(), "guesses": expected.takes_guesses}
        elif candidate and candidate.paused_until > self.timers.now():
            record = {"pausedUntil": format_time(math.ceil(candidate.paused_until)), "idled": candidate.idled}
        return orjson.dumps(record).decode()


def _precedence_in(record: Raw) -> tuple[bool, float]:
    """Drains of nodes stand again first, or work that only has room in a quota could take theirs."""
    return bool(record.get("inQuota")), read_time(record.get("since")) or math.inf


def _expectation_in(record: Raw) -> Expectation | None:
    if (basis := Basis.__members__.get(str(record.get("basis")).upper())) is None:
        return None
    return Expectation(read_time(record.get("neededAt")), basis, bool(record.get("guesses")))
