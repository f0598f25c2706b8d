"""Keeps a hold for each reservation, and for the maintenance that nodes announce, until it ends."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from extender.engine.calendar.booked_room import BookedRoom, RoomFinder, counted_as
from extender.engine.calendar.recall import Recalls
from extender.engine.effects import WriteStatus
from extender.engine.env import Part
from extender.engine.stepper import Job, Stepper
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.ledger.nodes import Mask
from extender.objects.kinds import Raw, Ref
from extender.objects.pods import Pod, parse_pod
from extender.objects.quantity import Requests, as_requests
from extender.objects.reservations import Reservation
from extender.objects.selectors import NODE_NAME, Requirement
from extender.objects.shapes import Placement, Shape, shape_of
from extender.planning.work import Work, finish

_ABOVE_ALL = Rank(Tier(True, Standing.SYSTEM, 1 << 62))
_FRESH_SECONDS = 2
_SECONDS_A_POD = 5e-4  # between two looks at them, so that those take little of the time
_RETRY_SECONDS = 30


@dataclass(eq=False)
class Reservations(Part):
    finder: RoomFinder
    recalls: Recalls

    def __post_init__(self) -> None:
        self.booked: dict[Hashable, BookedRoom] = {}
        self._holds: dict[Hashable, Hold] = {}
        self._written: dict[Ref, tuple[Raw, float]] = {}
        self._outdated = self._is_due = False
        self._looking: Stepper | None = None
        self._followed = (0, 0)

    def __iter__(self) -> Iterator[tuple[Reservation, Hold]]:
        return ((self.booked[key].reservation, hold) for key, hold in self._holds.items())

    @property
    def exist(self) -> bool:
        return bool(self._holds)

    def of_team(self, pod: Pod | None) -> list[Hold]:
        return [hold for reservation, hold in self if pod.namespace in reservation.teams] if pod and self._holds else []

    def owed_to(self, namespace: str, pod: Pod) -> Reservation | None:
        """The reservation of that namespace whose room the pod is in."""
        for room in self.booked.values():
            is_inside = pod.uid in self.cluster.ledger.in_reserved_part or pod.node not in room.parts
            if namespace in room.reservation.teams and pod.node in room.nodes and is_inside:
                return room.reservation
        return None

    def is_being_entered(self, reserved: Hold) -> bool:
        """Whether work of its own team is on its way there. That work's hold alone would yield to a higher priority."""
        ledger, teams = self.cluster.ledger, reserved.owner.teams if isinstance(reserved.owner, Reservation) else ()
        slots = (slot for hold in ledger.holds if not hold.kind.is_on_the_calendar for slot in hold.slots)
        nodes = {slot.node for slot in slots if slot.shape.pod.namespace in teams}
        return any(slot.hold is reserved for node in nodes for slot in ledger.slots_on(node))

    def of_any_team(self) -> list[Reservation]:
        return [reservation for reservation, _ in self if reservation.teams]

    def nodes_of(self, holds: Iterable[Hold]) -> Mask:
        ledger, found = self.cluster.ledger, np.zeros(self.cluster.nodes.size, np.bool_)
        for hold in holds:
            found |= ledger.booked[hold]["pods"] > 0 if hold in ledger.booked else False
        return found

    def outdate(self) -> None:
        self._outdated = True

    def reset(self) -> None:
        for hold in self._holds.values():
            if hold in self.cluster.ledger.holds:
                self.cluster.ledger.drop(hold)
        self.cluster.ledger.in_reserved_part.clear()
        self.booked, self._holds, self._written, self._looking = {}, {}, {}, None

    def keep_holds(self) -> bool:
        """This comes before any room is given out, so it does not look at the pods."""
        ledger = self.cluster.ledger
        if self._outdated:
            self._outdated, self._looking = False, None
            self._book(finish(self._find_all(careful=False)))
            self._is_due = bool(self.booked)
        elif self._holds and self._followed != (ledger.openings, ledger.closings):
            ledger.in_reserved_part.clear()
            for key, room in self.booked.items():
                self._hold(key, room, room.parts)
            self._look_by(self.timers.now() + max(_FRESH_SECONDS, ledger.pod_count * _SECONDS_A_POD))
        else:
            return False
        self._followed = (ledger.openings, ledger.closings)
        return True

    def look_at_pods(self) -> bool:
        if self._looking is None:
            if not self._is_due:
                return False
            self._is_due, self._looking = False, Stepper(self.env, [Job(None, self._look())])
        if self._looking.spoiled or not self._looking.step():
            self._is_due, self._looking = self._is_due or self._looking.spoiled, None
        return True

    def _look_by(self, when: float) -> None:
        def be_due() -> None:
            self._is_due = True

        if self.timers.now() < when < math.inf:
            self.timers.by("reservations", when, be_due)

    def _look(self) -> Work[None]:
        self.timers.cancel("reservations")
        self._book((yield from self._find_all(careful=True)))
        for key, room in self.booked.items():
            for when in (room.reservation.start, room.reservation.end, self._recall(key, room), self._publish(room)):
                self._look_by(when)

    def _find_all(self, *, careful: bool) -> Work[dict[Hashable, BookedRoom]]:
        """Maintenance has the first right, and then the older."""
        found: dict[Hashable, BookedRoom] = {}
        reservations = [*self._announced(), *self.cluster.reservations.values()]
        for each in sorted(reservations, key=lambda it: (bool(it.teams), it.created, it.name)):
            old = self.booked.get(key := each.ref or each.start)
            had = old.nodes if old else set(each.status.get("nodes") or ())
            if each.end <= self.timers.now() and not each.problem:
                found[key] = BookedRoom(each, {})
            else:
                room = yield from self.finder.find(each, list(found.values()), had, careful=careful)
                found[key] = room if careful or not old else room._replace(in_the_way=old.in_the_way)
        return found

    def _book(self, found: dict[Hashable, BookedRoom]) -> None:
        for gone in [key for key in self._holds if key not in found or not found[key].nodes]:
            self.cluster.ledger.drop(self._holds.pop(gone))
        self.booked = found
        self.cluster.ledger.in_reserved_part.clear()
        self._written = {ref: each for ref, each in self._written.items() if ref in found}
        if not found:
            self.timers.cancel("reservations")
        for key, room in found.items():
            self._hold(key, room, None)

    def _announced(self) -> list[Reservation]:
        by_start: defaultdict[float, list[str]] = defaultdict(list)
        for node in self.cluster.nodes.records:
            if node and node.maintenance is not None:
                by_start[node.maintenance].append(node.name)
        return [
            Reservation(_name_of(names), start, math.inf, (Requirement(NODE_NAME, "In", tuple(names)),))
            for start, names in by_start.items()
        ]

    def _hold(self, key: Hashable, room: BookedRoom, only: Collection[str] | None) -> None:
        """Make the hold's slots what they should be, on `only` these nodes or on all."""
        if not room.nodes:
            return
        ledger, reservation = self.cluster.ledger, room.reservation
        hold = self._holds.setdefault(key, Hold(reservation, HoldKind.RESERVATION, _ABOVE_ALL, reservation.end))
        ledger.openings += hold.wanted_at != reservation.start  # other work may be in time for it now
        ledger.openings += isinstance(hold.owner, Reservation) and hold.owner.teams != reservation.teams
        hold.owner, hold.wanted_at, hold.deadline = reservation, reservation.start, reservation.end
        wanted = {node: self._left_on(node, room) for node in (room.nodes if only is None else only)}
        slots = hold.slots if only is None else (it for node in only for it in ledger.slots_on(node) if it.hold is hold)
        outdated = []
        for slot in slots:
            if wanted.get(slot.node) == slot.shape.requests:
                del wanted[slot.node]
            else:
                outdated.append(slot)
        for node, requests in wanted.items():
            ledger.book(Slot(hold, Placement(_stand_in(reservation.name, requests), node)))
            ledger.disturb(node)
            ledger.closings += 1
        for slot in outdated:
            ledger.cancel(slot)

    def _left_on(self, node: str, room: BookedRoom) -> Requests:
        """Pods that may use a part of a node count against that part, so the rest of the node stays open to all."""
        if node not in room.parts:
            return room.nodes[node]
        ledger, reservation = self.cluster.ledger, room.reservation
        left: dict[str, float] = dict(room.nodes[node])
        for pod in sorted(ledger.residents(node).values(), key=lambda it: it.namespace not in reservation.teams):
            is_unused = any(left[name] > 0 for name, _ in reservation.amount if name in left)
            if is_unused and pod.uid not in ledger.in_reserved_part and self.finder.is_welcome(pod, reservation):
                ledger.in_reserved_part[pod.uid] = reservation.teams
                left |= {name: left[name] - amount for name, amount in counted_as(pod, left, self.cluster)}
        return as_requests({name: max(math.floor(amount + 1e-3), name == "pods") for name, amount in left.items()})

    def _recall(self, key: Hashable, room: BookedRoom) -> float:
        """A team takes its room back when it has work for it. Maintenance needs all of it."""
        if room.reservation.teams or not self.recalls.spells.exist:
            return math.inf
        pods = (pod for node in room.nodes for pod in self.cluster.ledger.residents(node).values())
        return self.recalls.from_maintenance(room.reservation, pods, lambda: key in self._holds)

    def _publish(self, room: BookedRoom) -> float:
        """When to look again whether the write has come back."""
        reservation, now = room.reservation, self.timers.now()
        status = {
            "phase": reservation.phase(now),
            "nodes": sorted(room.nodes) if reservation.amount else [],
            "nodeCount": len(room.nodes),
            "kept": room.kept,
            "message": room.message,
        }
        if not reservation.ref or all(
            (reservation.status.get(key) or None) == (it or None) for key, it in status.items()
        ):
            return math.inf
        written, at = self._written.get(reservation.ref, (None, 0))
        if written != status or now >= at + _RETRY_SECONDS:
            self._written[reservation.ref] = (status, at := now)
            self.outbox.emit(WriteStatus(reservation.ref, status, first=not reservation.status))
        return at + _RETRY_SECONDS


def _name_of(nodes: Sequence[str]) -> str:
    return f"node/{min(nodes)}" + f"+{len(nodes) - 1}" * (len(nodes) > 1)


@lru_cache(maxsize=256)
def _stand_in(name: str, requests: Requests) -> Shape:
    """A slot is room for a pod, so this is the pod that would fill it."""
    return shape_of(replace(parse_pod({"metadata": {"namespace": "reservation", "name": name}}), requests=requests))
