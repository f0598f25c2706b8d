"""The interruptible work that runs, and from when on each gives way to whom."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.engine.calendar.limits import TimeLimits, unlike
from extender.engine.env import Part
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.victims import longest_grace
from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.ledger.holds import KEPT_ROOM
from extender.objects.pods import Pod
from extender.objects.reservations import Reservation
from extender.planning.rights import RECALL, ROTATE, Right
from extender.planning.victim_rights import VictimRights, asked_by, grounds_to_preempt


@dataclass(frozen=True, slots=True, eq=False)
class Spell:
    """One run of an interruptible gang or lone pod."""

    pods: Sequence[Pod]
    work: str  # stays the same when it is made again
    priority: int
    has_devices: bool
    grace: float
    lenders: frozenset[str]  # whose room it was lent
    survives: bool  # its Job would outlast an eviction
    assured_until: float
    origin: float  # it has had as much as if it had run since then without a break

    def turn_ends(self, had: float) -> float:
        """In favour of work that has had so many seconds."""
        return max(self.assured_until, self.origin + had + 1)


class Yielding(NamedTuple):
    at: float
    right: Right


@dataclass(eq=False)
class Spells(Part):
    limits: TimeLimits
    stops: EvictedGangs

    def __post_init__(self) -> None:
        self._running: dict[Gang | str, Spell | None] = {}  # by gang, or by UID. None until somebody asks.
        self.version = 0

    def __iter__(self) -> Iterator[Spell]:
        return filter(None, map(self._spell, list(self._running)))

    @property
    def exist(self) -> bool:
        return bool(self._running)

    def take_over(self) -> None:
        self._running.clear()
        for pod in self.cluster.pods.values():
            self.pod_changed(None, pod, None)

    def outdate(self) -> None:
        if self._running:
            self._running, self.version = dict.fromkeys(self._running), self.version + 1

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if not (self.work.active and ((old and old.node) or (new and new.node))):
            return
        if old and (key := _key(old, was_in)) in self._running:
            self._running[key], self.version = None, self.version + 1
        if new and ((key := _key(new, self.gangs.of(new.uid))) in self._running or self._is_marked(new)):
            self._running[key], self.version = None, self.version + 1

    def of(self, pod: Pod) -> Spell | None:
        key = _key(pod, self.gangs.of(pod.uid))
        return self._spell(key) if key in self._running else None

    def had(self, waiter: Waiter) -> float:
        """For how long it has run before, if it is interruptible."""
        evicted = self.stops.of(waiter if isinstance(waiter, Gang) else waiter.example)
        return evicted.ran if evicted and waiter.example and self._is_marked(waiter.example) else 0

    def yielding_to(
        self, waiter: Waiter, owed_to: Callable[[str, Pod], Reservation | None], *, with_a_drain: bool
    ) -> Callable[[Pod], Yielding | None]:
        """From when a pod may be stopped for this waiter. `owed_to` is that of the reservations."""
        name, priority, had = str(waiter), waiter.rank.tier.priority, self.had(waiter)
        own, namespace = (self.stops.name_of(it), it.namespace) if (it := waiter.example) else ("", "")
        wants_devices = any(pod.wants_devices for pod in waiter.wanting_slots()[0])
        rights, keeps = self._quotas_say(waiter), self.is_within_keep(waiter)
        lenders = {name if with_a_drain else "", str(KEPT_ROOM.owner) if keeps else "", self.spares_of(waiter)}

        def yielding(pod: Pod) -> Yielding | None:
            if (spell := self.of(pod)) is None or spell.work == own:
                return None
            if not lenders.isdisjoint(spell.lenders):
                return Yielding(-math.inf, RECALL)
            if (booked := owed_to(namespace, pod)) and self.must_leave(pod, booked):
                return Yielding(booked.start - spell.grace, RECALL)
            is_due = waiter.ways.preempts and spell.priority == priority and (not rights or rights.concerns([pod]))
            would_idle = spell.has_devices and not wants_devices
            return Yielding(spell.turn_ends(had), ROTATE) if is_due and not would_idle else None

        return yielding

    def spares_of(self, waiter: Waiter) -> str:
        """The name under which the spares that it may use are lent; empty if there are none."""
        gang = self.gangs.of(waiter.example.uid) if self.cluster.ledger.spares and waiter.example else None
        return str(gang) if gang and gang.open_spares else ""

    def is_within_keep(self, waiter: Waiter) -> bool:
        """Whether its quota keeps the room that it asks for, and some of that has been lent."""
        quotas = self.cluster.quotas
        if not (self.cluster.in_kept_room and quotas.enforced and (pod := waiter.example)):
            return False
        members, needed = waiter.wanting_slots()
        asked = dict(asked_by(waiter.demand(members[:needed]), quotas))
        kept = ((level, name, amount) for level in quotas.assign(pod).path for name, amount in level.keep.items())
        return any(name in asked and quotas.used.of(level, name) + asked[name] <= most for level, name, most in kept)

    def must_leave(self, pod: Pod, reservation: Reservation) -> bool:
        """Whether it would be evicted from that room."""
        spell = self.of(pod) if pod.namespace not in reservation.teams else None
        return spell is not None and (spell.survives or str(reservation) in spell.lenders)

    def _quotas_say(self, waiter: Waiter) -> VictimRights | None:
        if not (self.cluster.quotas.enforced and (pod := waiter.example)):
            return None
        above = waiter.rank.tier.priority + ROTATE.reach
        grounds = grounds_to_preempt({waiter.shape(pod): 1}, Scenario(self.cluster), above, may_reclaim=False)
        return VictimRights(self.cluster, grounds, ()) if grounds else None

    def _is_marked(self, pod: Pod) -> bool:
        is_on = self.config.preemption.mode == "on"
        return is_on and bool(pod.consent or self.limits.wish(pod).interruptible) and self.gangs.is_ours(pod)

    def _spell(self, key: Gang | str) -> Spell | None:
        if (spell := self._running.get(key)) is None:
            if spell := self._work_out(key):
                self._running[key] = spell
            else:
                self._running.pop(key, None)
        return spell

    def _work_out(self, key: Gang | str) -> Spell | None:
        """What a member consented to holds for its whole gang, or one more member could make it immune."""
        if isinstance(key, Gang):
            pods = list(key.members.bound.values())
        else:
            pod = self.cluster.pods.get(key)
            pods = [pod] if pod and pod.node and not pod.finished and _key(pod, self.gangs.of(key)) == key else []
        consents = [pod.consent for pod in pods if pod.consent]
        if not pods or not (consents or all(map(self._is_marked, pods))):
            return None
        now, examples = self.timers.now(), unlike(pods)
        since, survives = min(pod.started or now for pod in pods), all(map(self.limits.survives_eviction, examples))
        if not survives:  # then only its team's maximum lets it be stopped, as that would stop any other work
            assured = min(self.limits.of_team(pod)[1] for pod in examples)
        else:
            assured = min([each.assured for each in consents] or map(self.limits.assured_run, examples))
        earlier = self.stops.of(key if isinstance(key, Gang) else pods[0])
        return Spell(
            pods,
            self.stops.name_of(pods[0]),
            max(pod.priority for pod in pods),
            any(pod.wants_devices for pod in examples),
            min(max(pod.lifetime.grace for pod in examples), longest_grace(self.config)),
            frozenset(name for each in consents for name in each.lenders),
            survives,
            since + assured,
            since - (earlier.ran if earlier and earlier.at <= since + 1 else 0),
        )


def _key(pod: Pod, gang: Gang | None) -> Gang | str:
    """A pod that is being deleted has left its gang. It still gives way, since its grace period may be very long."""
    return gang if gang and not pod.terminating else pod.uid
