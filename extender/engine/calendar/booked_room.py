"""Which room a reservation has, and which pods may still be there when it begins."""

import math
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from extender.cluster.state import Cluster
from extender.engine.calendar.ends import Ends, ends_by
from extender.engine.calendar.spells import Spells
from extender.engine.env import Part
from extender.gangs.degraded import is_dead
from extender.objects.lifetimes import End
from extender.objects.pods import Pod
from extender.objects.quantity import CARD, DRA_PREFIX, Bill, Requests, as_requests, format_requests, is_device, total
from extender.objects.reasons import some_of
from extender.objects.reservations import Reservation
from extender.objects.selectors import CORDON
from extender.objects.words import counted
from extender.planning.work import Work

_LAST_MOMENT = 1e12  # stands for an end that nobody knows, where ends are compared
_GO_WITH_DEVICES = ("cpu", "memory", "pods")


class BookedRoom(NamedTuple):
    reservation: Reservation
    nodes: dict[str, Requests]
    parts: Collection[str] = ()  # the nodes of which it has only a part
    fault: str = ""  # why it cannot be kept
    risk: str = ""  # why it may not be, apart from pods
    in_the_way: Sequence[tuple[Pod, End]] = ()

    @property
    def kept(self) -> str:
        return "no" if self.fault else "at risk" if self.risk or self.in_the_way else "yes"

    @property
    def message(self) -> str:
        if self.fault or self.risk or not self.in_the_way:
            return self.fault or self.risk
        pods = [str(pod) for pod, _ in self.in_the_way]
        return f"{counted(len(pods), 'pod')} may still run when it begins: {some_of(pods)}"


class _Offer(NamedTuple):
    """Of one node, towards an amount. The least is taken first."""

    free_at: float
    size: int  # negative
    is_new: bool
    is_wanted: bool  # by a drain, or by a reservation for another time
    node: str


@dataclass(eq=False)
class RoomFinder(Part):
    ends: Ends
    spells: Spells

    def find(
        self, reservation: Reservation, before: Sequence[BookedRoom], had: Collection[str], *, careful: bool
    ) -> Work[BookedRoom]:
        """Those `before` it have the better right. It stays on the nodes that it `had`, unless others are better.

        Only a `careful` search looks at the pods, which takes long in a large cluster.
        """
        nodes = self.cluster.nodes
        if reservation.problem:
            return BookedRoom(reservation, {}, fault=reservation.problem)
        selected = nodes.selecting(reservation.selector) & nodes.live
        names = [nodes.names[row] for row in np.flatnonzero(selected).tolist()]
        rivals = [
            it for it in before if it.reservation.start < reservation.end and reservation.start < it.reservation.end
        ]
        if not names:
            return BookedRoom(reservation, {}, fault="no node matches its selector")
        if reservation.amount:
            working = [name for name in names if self._works(name)]
            found = yield from self._of_an_amount(reservation, working, rivals, had, careful=careful)
        else:
            found = self._of_whole_nodes(reservation, names, rivals if reservation.teams else ())
        in_the_way: list[tuple[Pod, End]] = []
        for name, booked in found.nodes.items() if careful else ():
            in_the_way += self._in_the_way(found, name, booked)
            yield self._steps_for(name)
        return found._replace(in_the_way=in_the_way)

    def is_welcome(self, pod: Pod, reservation: Reservation) -> bool:
        """Whether it is the owner's, or sure to have left by then."""
        is_guest = pod.consent is not None and str(reservation) in pod.consent.lenders
        if is_guest or pod.namespace in reservation.teams or self.spells.must_leave(pod, reservation):
            return True
        now = self.timers.now()
        return ends_by(self.ends.of_running(pod, now), reservation.start, now)

    def _steps_for(self, name: str) -> int:
        return 30 + 10 * len(self.cluster.ledger.residents(name))

    def _works(self, name: str) -> bool:
        node = self.cluster.nodes.get(name)
        return node is not None and CORDON not in node.taints and not is_dead(self.cluster.nodes, name)

    def _all_of(self, name: str) -> dict[str, int]:
        nodes = self.cluster.nodes
        served = {
            it: int(nodes.allocatable[it][nodes.index[name]]) for it in nodes.devices if it.startswith(DRA_PREFIX)
        }
        return served | dict(node.allocatable if (node := nodes.get(name)) else ())

    def _of_whole_nodes(self, reservation: Reservation, names: list[str], rivals: Sequence[BookedRoom]) -> BookedRoom:
        clashes = {name: str(rival.reservation) for rival in rivals for name in rival.nodes.keys() & names}
        booked = {name: as_requests(self._all_of(name)) for name in names if name not in clashes}
        lost = [name for name in booked if not self._works(name)] if reservation.teams else []
        fault = clashes and f"{some_of(set(clashes.values()))} has {some_of(clashes)} for some of that time"
        return BookedRoom(reservation, booked, (), fault or "", f"{some_of(lost)} cannot take pods now" * bool(lost))

    def _of_an_amount(
        self,
        reservation: Reservation,
        names: list[str],
        rivals: Sequence[BookedRoom],
        had: Collection[str],
        *,
        careful: bool,
    ) -> Work[BookedRoom]:
        """On as few nodes as hold it, and of those the ones that are free soonest."""
        room, index, lacking = self.cluster.ledger.unused_room(), self.cluster.nodes.index, dict(reservation.amount)
        has = {resource: room.allocatable(resource) for resource in lacking}

        def left_on(name: str) -> dict[str, int]:
            taken = total((rival.nodes[name], 1) for rival in rivals if name in rival.nodes)
            is_whole = any(name in rival.nodes and name not in rival.parts for rival in rivals)
            return {it: 0 if is_whole else int(has[it][index[name]]) - taken.get(it, 0) for it in has}

        def part_of(name: str) -> Requests:
            return as_requests({it: min(amount, lacking[it]) for it, amount in left[name].items() if amount > 0})

        def offer(name: str) -> _Offer:
            part, others = part_of(name), (slot.hold.owner for slot in self.cluster.ledger.slots_on(name))
            wanted = total([(part, 1), *((it.nodes.get(name, ()), 1) for it in rivals)])
            late = self._beyond(reservation, name, wanted) if careful else ()
            free_at = max((min(end.at, _LAST_MOMENT) for _, end in late), default=0) if part else math.inf
            is_wanted = any(not isinstance(it, Reservation) or it.name != reservation.name for it in others)
            is_new, ledger = name not in had, self.cluster.ledger
            if is_new and part and any(slot.hold in ledger.cleared for slot in ledger.slots_on(name)):
                free_at = _LAST_MOMENT  # or pods would have been evicted there for nothing
            return _Offer(
                free_at or (is_new and not careful), -sum(amount for _, amount in part), is_new, is_wanted, name
            )

        left, booked, parts = {name: left_on(name) for name in names}, {}, set()
        offers: list[_Offer] = []
        while left and any(lacking.values()):
            # Only the last node gives less than it has, so only for that one the offers have to be made anew.
            if not offers or -offers[-1].size != sum(amount for _, amount in part_of(offers[-1].node)):
                offers = []
                for name in left:
                    offers.append(offer(name))
                    yield self._steps_for(name)
                offers.sort(reverse=True)
            if not (part := part_of(name := offers.pop().node)):
                break
            del left[name]
            lacking = total([(tuple(lacking.items()), 1), (part, -1)])
            share, whole = max(amount / has[it][index[name]] for it, amount in part), self._all_of(name)
            if share < 1:  # devices are of no use without the rest
                whole = {it: max(1, int(share * whole[it])) for it in _GO_WITH_DEVICES if it in whole} | dict(part)
                parts.add(name)
            booked[name] = as_requests(whole)
        short = format_requests(as_requests(lacking)) if any(lacking.values()) else ""
        beside = f" beside {some_of(str(it.reservation) for it in rivals)}" * bool(rivals)
        return BookedRoom(reservation, booked, parts, f"its nodes have {short} too little{beside}" * bool(short))

    def _in_the_way(self, found: BookedRoom, name: str, booked: Requests) -> list[tuple[Pod, End]]:
        if found.reservation.teams:
            asked = dict(found.reservation.amount)
            wanted = {it: amount for it, amount in booked if it in asked} or {
                it: n for it, n in booked if is_device(it)
            }
            return self._beyond(found.reservation, name, wanted or dict(booked))
        return self._staying(found.reservation, name)

    def _staying(self, reservation: Reservation, name: str) -> list[tuple[Pod, End]]:
        pods, now = self.cluster.ledger.residents(name).values(), self.timers.now()
        staying = (pod for pod in pods if not (pod.tied_to_node or self.is_welcome(pod, reservation)))
        return [(pod, self.ends.of_running(pod, now)) for pod in staying]

    def _beyond(self, reservation: Reservation, name: str, wanted: Mapping[str, int]) -> list[tuple[Pod, End]]:
        """Those that would have to leave in time, the soonest first, for the node to have so much free."""
        room, row = self.cluster.ledger.unused_room(), self.cluster.nodes.index[name]
        staying = sorted(self._staying(reservation, name), key=itemgetter(1))
        used = total([(counted_as(pod, wanted, self.cluster), 1) for pod, _ in staying])
        short = {it: amount + used.get(it, 0) - int(room.allocatable(it)[row]) for it, amount in wanted.items()}
        late = []
        for pod, end in staying:
            if frees := [(it, amount) for it, amount in counted_as(pod, wanted, self.cluster) if short.get(it, 0) > 0]:
                late.append((pod, end))
                short |= {it: short[it] - amount for it, amount in frees}
        return late


def counted_as(pod: Pod, booked: Container[str], cluster: Cluster) -> Bill:
    """What a running pod has of these resources. One of a class is what a plain request for it would get there."""

    def unit(name: str) -> float:
        options = cluster.ledger.devices.offer(name, pod.node).options
        return options[0].cost / CARD if options else 1

    return tuple((name, amount / unit(name)) for name, amount in pod.bill(with_parts=True) if name in booked)
