"""Brings each member of a reserved gang to its slot: invites it, and answers its filter call with one node."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.holds.planner import SCHEDULER_REFUSED
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.booking import Booking, MemberSlot
from extender.gangs.gang import Gang
from extender.gangs.phases import Arriving
from extender.ledger.holds import HoldKind
from extender.ledger.network import of_the_network
from extender.objects.annotations import GATE
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import shape_of
from extender.rules.dynamic_resources import uncounted
from extender.rules.registry import passing, refusals

_LONGEST_REFUSAL_SECONDS = 300
_LONGEST_REMINDER_SECONDS = 8
_LAG_SECONDS = 3
_MOST_DETOURS = 3  # of one member; then it gives up its packing
_CROWD = 32  # slots; the scheduler has their pods to place first, which leaves a nomination the time to land


@dataclass(eq=False)
class Steering(Part):
    nominator: Nominator
    booker: Booker

    def __post_init__(self) -> None:
        self._left_at: OrderedDict[str, float] = OrderedDict()  # by node, when a pod last left it; the latest last
        self.hooks.pod_changed.append(self._note_departure)

    def steer(self, gang: Gang, pod: Pod, offer: CandidateNodes, *, binding: bool = False) -> str | Reason:
        """The member's node among those offered. `pod` is the scheduler's copy, with the nomination that it saw."""
        booking = gang.booking
        assert booking
        booking.offered.add(pod.uid)
        is_on_a_detour = binding and pod.uid in booking.on_a_detour
        booking.on_a_detour.discard(pod.uid)
        slot = booking.assigned.get(pod.uid) or self._take_over(gang, booking, pod, offer)
        if slot is None:
            return Reason(Code.STARTING, f"{gang} is starting with its minimum; further members follow")
        if objection := self._objection(booking, pod, slot):
            self._remember_refusal(gang, slot)
            self.booker.revoke_slot(
                gang, slot, Reason(Code.DISPLACED, f"{gang} lost node {slot.node}: {objection.text}")
            )
            return objection
        if slot.node not in offer:
            self.booker.hang_up(gang, pod.uid)
        if slot.turn is not None and pod.uid in booking.open and not self._take_turn(booking, slot, offer):
            booking.uninvited[pod.uid] = None
            return Reason(Code.STARTING, f"{gang} has room, and this member goes after a sibling")
        slot = booking.assigned[pod.uid]
        if is_on_a_detour and slot.node not in offer:
            booking.detours[pod.uid] += 1
            booking.uninvited[pod.uid] = None
            self.nominator.note_refusal(pod, elsewhere := _elsewhere(gang))
            self.work.reconcile(gang)
            return elsewhere
        if slot.node not in offer and (slot.shape.constraints.spread or not self._swap(gang, slot, offer)):
            self._find_another(gang, pod, slot, offer, trial=binding or offer.names == [pod.nominated])
        slot = gang.assigned.get(pod.uid)
        if slot is None:
            return gang.reason or SCHEDULER_REFUSED
        if slot.node in offer:
            booking.steer(pod.uid)
            if booking.sequence and booking.uninvited:
                self.work.reconcile(gang)
            return slot.node
        return (offer.sampled and self._detour(booking, pod, slot, offer)) or _elsewhere(gang)

    def invite(self, gang: Gang) -> None:
        """Wake, nominate and ungate the members that have a slot and may not know it."""
        booking, now = gang.booking, self.timers.now()
        assert booking
        if now >= booking.remind_at:
            self._remind(gang, booking)
        if booking.open:
            self.work.reconcile_by(gang, booking.remind_at)
        if not booking.uninvited:
            return
        due, head, crowded = set(booking.due()), next(booking.due(), None), self._is_crowded(booking)
        for uid in list(booking.uninvited):
            slot, pod = booking.assigned[uid], gang.members.all[uid]
            if slot.turn is not None and slot not in due:
                continue
            if booking.hold.kind is HoldKind.ARRIVING and GATE in pod.gates:  # it stays shut until all are here
                continue
            if slot is not head and self._is_nominated_singly(pod, slot):
                if uid in self.nominator.nominated:
                    self.nominator.withdraw(pod)
                continue
            del booking.uninvited[uid]
            if slot.goes_by_siblings:
                booking.followers_invited_at = now
            asleep = self.nominator.asleep(pod) or uid in self.nominator.nominated
            node = slot.node if self._wants_nomination(booking, slot, pod, untied_too=asleep or crowded) else ""
            if node or asleep:
                self.nominator.wake(pod, node)
            if booking.hold.kind is HoldKind.STARTING:
                self.nominator.ungate(pod)

    def _note_departure(self, old: Pod | None, *_: object) -> None:
        if old and old.node and not self.cluster.ledger.node_of(old.uid):
            now = self._left_at[old.node] = self.timers.now()
            self._left_at.move_to_end(old.node)
            while next(iter(self._left_at.values())) < now - _LAG_SECONDS:
                self._left_at.popitem(last=False)

    def _was_just_left(self, node: str) -> bool:
        return node in self._left_at and self.timers.now() < self._left_at[node] + _LAG_SECONDS

    def _objection(self, booking: Booking, pod: Pod, slot: MemberSlot) -> Reason | None:
        """The plan asks the policies about each shape alone. This asks again, counting the siblings that came first."""
        if not self.policies.optional or (row := self.cluster.nodes.index.get(slot.node)) is None:
            return None
        later = [other for other in booking.sharing_node(slot) if not other.member or other.member in booking.open]
        objections = self.policies.refusals(pod, Scenario(self.cluster).without([slot, *later]), in_gang=True)
        return next((why for refused, why in objections if refused[row]), None)

    def _remind(self, gang: Gang, booking: Booking) -> None:
        """A failed scheduling cycle wipes a nomination out, and a wake can cross a refusal."""
        for uid, slot in booking.open.items() if booking.reminders else ():
            lost = uid in self.nominator.nominated and gang.members.all[uid].nominated != slot.node
            if uid in self.nominator.refused_at or (lost and gang.members.all[uid].last_failure is not None):
                booking.uninvited[uid] = None
        pause = backoff(booking.reminders, 0.5, _LONGEST_REMINDER_SECONDS)
        booking.reminders += 1
        booking.remind_at = self.timers.now() + pause

    def _take_turn(self, booking: Booking, slot: MemberSlot, offer: CandidateNodes) -> bool:
        """Whether it is the turn of the member's shape. Like members come in any order, so each takes the next slot."""
        head = next(booking.due(), slot)
        if head.shape != slot.shape:
            return False
        # Without a spread constraint, the order within one shape makes no difference.
        if slot.shape.constraints.spread or slot not in booking.due():
            taken = self.nominator.nominated if slot.shape.constraints.spread else ()
            free = (each for each in booking.due() if each is slot or each.member not in taken)
            other = next((each for each in free if each.node in offer), head)
            if other is not slot and other.member in taken:
                return False
            booking.swap(slot, other)
        return True

    def _wants_nomination(self, booking: Booking, slot: MemberSlot, pod: Pod, *, untied_too: bool) -> bool:
        if not self._may_nominate(pod, slot):
            return False
        # Until all of a native group can start, each try of it would wipe the nomination out.
        if pod.native_group and (pod.gates or booking.hold.kind is HoldKind.PREEMPTING):
            return False
        # While victims leave, the nomination keeps other schedulers off their room.
        if booking.hold.kind is HoldKind.PREEMPTING or self.cluster.stray_hostnames(pod):
            return True
        if booking.hold.kind is HoldKind.STARTING and self.nominator.should_shield_room and not pod.constraints.spread:
            return True
        return self.cluster.nodes.sampled and (untied_too or self._is_tied(booking, slot))

    def _is_crowded(self, booking: Booking) -> bool:
        """Whether others hold so much room that a sample may have none to which a slot could move."""
        holds = self.cluster.ledger.holds
        return sum(len(hold.slots) for hold in islice(holds, _CROWD + 1) if hold is not booking.hold) >= _CROWD

    def _may_nominate(self, pod: Pod, slot: MemberSlot) -> bool:
        """The scheduler counts nominated pods in its spreading, and alone knows where uncounted devices are."""
        if pod.constraints.spread and not (self.cluster.nodes.sampled and _asks_for_a_place(slot)):
            return False
        return not uncounted(shape_of(pod), self.cluster.ledger.unused_room())

    def _is_nominated_singly(self, pod: Pod, slot: MemberSlot) -> bool:
        """Members that spread would be counted against each other, so each waits until the one before has its node."""
        return slot.turn is not None and bool(pod.constraints.spread) and self._may_nominate(pod, slot)

    def _is_tied(self, booking: Booking, slot: MemberSlot) -> bool:
        """Whether another node would be worse, so that it is worth a write to get this one offered."""
        if _asks_for_a_place(slot):
            return True
        return self.config.gangs.compact and (any(booking.sharing_node(slot)) or self._is_on_a_rack(booking, slot))

    def _is_on_a_rack(self, booking: Booking, slot: MemberSlot) -> bool:
        """A sample seldom has another node of it."""
        node = self.cluster.nodes.get(slot.node)
        network = of_the_network(self.booker.planner.levels)
        return len(booking.hold.slots) > 1 and node is not None and any(level in node.labels for level in network)

    def _take_over(self, gang: Gang, booking: Booking, pod: Pod, offer: CandidateNodes) -> MemberSlot | None:
        """A member beyond the minimum is here, and the one that was planned for may never come."""
        shape = gang.shape(gang.members.all[pod.uid])
        has_rank = gang.seat(pod).rank is not None  # then the lowest go first, whoever comes
        assigned = (*booking.vacant, *(() if has_rank else booking.open.values()))
        slot = next((slot for slot in assigned if slot.shape == shape and slot.node in offer), None)
        if slot is not None:
            if slot.member:
                self.nominator.withdraw(gang.members.all[slot.member])
                booking.vacate(slot)
            booking.assign(slot, pod.uid)
        return slot

    def _swap(self, gang: Gang, slot: MemberSlot, offer: CandidateNodes) -> bool:
        booking = gang.booking
        assert booking
        if slot.member in self.nominator.nominated:
            return False
        near = None
        if self.config.gangs.compact and gang.seat(gang.members.all[slot.member]).rank is not None:
            if any(booking.sharing_node(slot)):
                return False
            near = self.booker.vicinity(slot)

        def keeps_the_ranks(other: MemberSlot) -> bool:
            return near is None or (near[self.cluster.nodes.index[other.node]] and not any(booking.sharing_node(other)))

        for uid, other in booking.open.items():
            alike = other.shape == slot.shape and other.follows == slot.follows
            if other.node in offer and uid not in self.nominator.nominated and alike and keeps_the_ranks(other):
                booking.swap(slot, other)
                return True
        for other in booking.vacant:
            if other.node in offer and other.shape == slot.shape and keeps_the_ranks(other):
                uid = slot.member
                booking.vacate(slot)
                booking.assign(other, uid)
                return True
        return False

    def _find_another(self, gang: Gang, pod: Pod, slot: MemberSlot, offer: CandidateNodes, *, trial: bool) -> None:
        """The slot's node is not offered. In a `trial` one node is put to us, which says nothing of the others."""
        booking, booker = gang.booking, self.booker
        assert booking
        refused = not trial and (pod.nominated == slot.node or not offer.sampled)
        if refused and gang.attempt.preemption.evicted and self._was_just_left(slot.node):
            # The scheduler's watch may be behind ours, and still show the victim. The room is not given up for that.
            self.nominator.note_refusal(pod, _elsewhere(gang))
            return
        may_nominate = self._may_nominate(pod, slot)
        must_pass = pod.native_group and not _may_take_a_detour(booking, pod, slot)
        movable = trial or must_pass or not self._is_tied(booking, slot) or not may_nominate
        near = offer.mask if trial or not may_nominate else offer.mask & booker.vicinity(slot)
        if not refused and movable and booker.move(gang, slot, near):
            return
        if trial or not (refused or may_nominate) or (not refused and _may_take_a_detour(booking, pod, slot)):
            return
        if not refused:
            booking.uninvited[pod.uid] = None
            self.work.reconcile(gang)
            return

        self._remember_refusal(gang, slot, self._also_refused(gang, slot, offer))
        if isinstance(gang.phase, Arriving):
            repaired = booker.move(gang, slot, offer.mask)
        else:
            # As few slots as possible move, since each one that does may need a new nomination. What is offered to
            # a member with a turn says nothing of the later ones, and their order has to be planned as a whole.
            all_open, offered = (
                list(booking.open.values()),
                {} if slot.turn is not None else {slot.shape: offer.mask},
            )
            repaired = (
                (
                    slot.turn is None
                    and booker.replan(gang, [other for other in all_open if other.node == slot.node], offered)
                )
                or booker.replan(gang, all_open, offered)
                or booker.move(gang, slot, offer.mask)
                or (offer.sampled and booker.replan(gang, all_open))
            )
        if not repaired:
            text = f"{gang}: the scheduler refused the nodes that have room for member {pod.name}"
            gang.attempt.arrivals_over = True
            booker.release(gang, Reason(Code.SCHEDULER_REFUSED, text, {"node": slot.node}, SCHEDULER_REFUSED.remedy))

    def _detour(self, booking: Booking, pod: Pod, slot: MemberSlot, offer: CandidateNodes) -> str | None:
        """A node to pass a native group's member on, whose own is not in the sample. Its bind is then refused.

        To refuse it here would undo the cycle for its siblings too, and wipe out their nominations.
        """
        if not _may_take_a_detour(booking, pod, slot):
            return None
        free = (name for name in offer.names if not self.cluster.ledger.slots_on(name))
        if node := next(free, None):
            booking.on_a_detour.add(pod.uid)
        return node

    def _also_refused(self, gang: Gang, slot: MemberSlot, offer: CandidateNodes) -> list[str]:
        """The other nodes that our rules allow the member and that the scheduler, having seen all, left out."""
        if offer.sampled or not gang.booking:
            return []
        scenario = Scenario(self.cluster).without(gang.booking.open.values())
        allowed = passing(scenario.nodes, refusals(slot.shape, scenario, {slot.shape: 1}))
        rows = np.flatnonzero(allowed & scenario.room.fits(slot.shape.requests) & ~offer.mask)
        return [scenario.nodes.names[row] for row in rows.tolist()]

    def _remember_refusal(self, gang: Gang, slot: MemberSlot, others: Iterable[str] = ()) -> None:
        """Briefly at first: the scheduler's cache may only be a moment behind ours."""
        feedback, pauses = gang.attempt.feedback, gang.attempt.backoff
        until = self.timers.now() + backoff(pauses.setbacks, 1, _LONGEST_REFUSAL_SECONDS)
        pauses.setbacks += 1
        # Earlier refusals that still stand are renewed too, or a plan could go round between two bad domains.
        standing = [node for node, its in feedback.refused.get(slot.shape, {}).items() if its > self.timers.now()]
        feedback.refused[slot.shape] = dict.fromkeys((*standing, slot.node, *others), until)
        feedback.last_refused = slot.member


def _elsewhere(gang: Gang) -> Reason:
    return Reason(Code.SLOT_NOT_OFFERED, f"{gang} has room for this pod on another node; it is tried there next")


def _asks_for_a_place(slot: MemberSlot) -> bool:
    shape = slot.shape
    return bool(shape.topology or shape.constraints.affinity or shape.constraints.preferred_nodes)


def _may_take_a_detour(booking: Booking, pod: Pod, slot: MemberSlot) -> bool:
    """Not if the scheduler would make its volume or allocate its devices there, or place siblings by it."""
    has_effects = pod.pvcs or pod.resource_claims or slot.turn is not None
    return bool(pod.native_group and not has_effects and booking.detours[pod.uid] < _MOST_DETOURS)
