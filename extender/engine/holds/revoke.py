"""Takes slots off a node that can no longer honour them, lowest rank first.

This is the one way in which a hold yields: to a higher tier, to another scheduler's pod, or to a changed node.
"""

from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.pods.placement import Placer
from extender.gangs.booking import Booking, MemberSlot
from extender.gangs.gang import Gang
from extender.ledger.holds import HoldKind, Slot
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.rules.inter_pod_affinity import PodAffinity
from extender.rules.registry import AFTER_THE_SCHEDULER, RULES, node_refusals, passing


@dataclass(eq=False)
class Revoker(Part):
    placer: Placer
    booker: Booker

    def check(self, node: str) -> None:
        ledger = self.cluster.ledger
        ledger.disturbed.pop(node, None)
        for slot in list(ledger.slots_on(node)):
            if objection := self._objection(slot):
                self.take(slot, objection)
        slots = [slot for slot in ledger.slots_on(node) if slot.hold.has_cleared or not slot.hold.kind.ahead_of_room]
        if ledger.devices.grants and self.cluster.dra.is_freeing_devices_on(node):  # which such a slot waits for
            slots = [slot for slot in slots if slot.hold.kind is not HoldKind.EXPECTED]
        while slots and (short := ledger.shortages(node, slots)):
            competing = (slot for slot in slots if any(resource in short for resource, _ in slot.shape.requests))
            loser = min(competing, key=_standing)
            slots.remove(loser)
            self.take(loser, "its room went to a higher priority, or to another scheduler's pod")
        if ledger.booked or any(slot.hold.lenders for slot in slots):
            self._check_loans(node, slots)

    def _check_loans(self, node: str, slots: list[Slot]) -> None:
        """A gang may be too late by now for room that it was lent, or its members may have dropped their limits."""
        ledger = self.cluster.ledger
        for hold in {slot.hold: None for slot in slots}:
            if not (isinstance(gang := hold.owner, Gang) and gang.members.waiting and gang.example):
                continue
            aside = [it for it in ledger.slots_on(node) if it.hold in ledger.booked or it.hold in hold.lenders]
            still = (*self.hooks.open_to(gang.example, gang), *self.hooks.lent_to(gang.example, gang)) if aside else ()
            own = [slot for slot in slots if slot.hold is hold]
            if (closed := [it for it in aside if it.hold not in still]) and self._lacks(node, own, closed):
                for slot in own:
                    self.take(slot, f"it would no longer leave in time for {closed[0].hold.owner}")

    def _lacks(self, node: str, own: list[Slot], others: list[Slot]) -> bool:
        short = self.cluster.ledger.shortages(node, [*own, *others])
        return any(resource in short for slot in own for resource, _ in slot.shape.requests)

    def check_affinity(self, booking: Booking) -> None:
        """The scheduler may have accepted a member beside a sibling that has since been sent away, or has moved."""
        held, nodes = booking.waiting_on_permit, self.cluster.nodes
        while attracted := [slot for slot in held.values() if slot.shape.constraints.affinity]:
            scenario = Scenario(self.cluster).without(set(booking.hold.slots).difference(held.values()))
            near = {
                shape: passing(nodes, PodAffinity().refusals(shape, scenario, {shape: 1}))
                for shape in {slot.shape for slot in attracted}
            }
            if not (lonely := [slot for slot in attracted if not near[slot.shape][nodes.index[slot.node]]]):
                return
            for slot in lonely:
                self.take(slot, "the pod that its affinity asks for is no longer near")

    def take(self, slot: Slot, why: str) -> None:
        owner = slot.hold.owner
        if slot not in slot.hold.slots:
            return
        if slot.hold.kind is HoldKind.DRAIN:  # the rest of it stands, and the next review makes up for this slot
            self.cluster.ledger.cancel(slot)
        elif isinstance(owner, Pod):
            self.placer.let_go(owner.uid)
        elif isinstance(owner, Gang) and isinstance(slot, MemberSlot):
            self.booker.revoke_slot(owner, slot, Reason(Code.DISPLACED, f"{owner} lost node {slot.node}: {why}"))
        else:
            self.cluster.ledger.cancel(slot)

    def _objection(self, slot: Slot) -> str | None:
        nodes = self.cluster.nodes
        row = nodes.index.get(slot.node)
        if row is None:
            return "the node is gone"
        if slot.hold.kind in (HoldKind.EXPECTED, HoldKind.RESERVATION):
            return None
        rules = RULES if isinstance(slot.hold.owner, Gang) or slot.hold.kind is HoldKind.DRAIN else AFTER_THE_SCHEDULER
        return next((why.text for refused, why in node_refusals(slot.shape, self.cluster, rules) if refused[row]), None)


def _standing(slot: Slot) -> tuple[object, ...]:
    """Within a gang, a slot whose member has reached bind is the last to go."""
    owner = slot.hold.owner
    booking = owner.booking if isinstance(owner, Gang) else None
    member = slot.member if isinstance(slot, MemberSlot) else ""
    return (slot.hold.rank, bool(member), bool(booking and member in booking.waiting_on_permit))
