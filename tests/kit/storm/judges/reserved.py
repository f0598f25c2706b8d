"""Judges each Binding into room that is booked, and tells which room is closed to waiting work."""

import math

from extender.engine.effects import Bind, WriteStatus
from extender.memory.objects import GPU, pod
from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.calendar import consent_of, deadline_of, grace_of, started_at
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import gpus_of, is_live, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.knowledge import ODD

_PATIENCE_SECONDS = 960  # of maintenance that names no time: 15 minutes and a grace period


def is_in_time(booking, leaves_at, now):
    return leaves_at <= (now + _PATIENCE_SECONDS if booking.start == math.inf else booking.start)


def nodes_had(booking, all_bookings):
    """A team's reservation does not get a node that one with a better right may have at the same time."""
    before = all_bookings[: all_bookings.index(booking)] if booking.teams and not booking.amount else ()
    return booking.nodes.difference(*(each.selected for each in before if each.overlaps(booking)))


class Reserved(Part):
    def __init__(self, model, known, require):
        super().__init__(model)
        self._known, self._require = known, require
        self._settled = []  # the bookings at the engine's last rest: it gets until then to act on a new one
        self._statuses = {}  # by name, the last that it sent, which says where it has placed an amount
        self._changed = False

    def observe(self, changes):
        self._changed |= any(kind in (kinds.NODES, kinds.RESERVATIONS) for kind, _, _ in changes)

    def at_rest(self):
        if self._changed and self.model.engine.active:
            self._settled, self._changed = self._known.bookings(), False

    def judge(self, effect):
        if isinstance(effect, WriteStatus) and effect.target.kind == kinds.RESERVATIONS:
            self._statuses[effect.target.name] = effect.status
        elif self._settled and isinstance(effect, Bind) and not effect.dry_run and effect.target.namespace != ODD:
            self._judge_binding(self._known.pod(effect.target.uid), effect)

    def _judge_binding(self, raw, bind):
        now, bookings = self.model.clock.now, self._known.bookings()
        leaves_at = now + min(deadline_of(raw), bind.terms.deadline or math.inf) + grace_of(raw)
        for booking in (each for each in bookings if each in self._settled and bind.node in nodes_had(each, bookings)):
            can_be_recalled = bind.terms.consent and (booking.teams or now < booking.start)
            if namespace_of(raw) in booking.teams or can_be_recalled or is_in_time(booking, leaves_at, now):
                continue
            is_beside = booking.amount and self._leaves_enough(booking, raw, bind.node)
            self._require(is_beside, Check.STAYS_OUT, f"{name_of(raw)} on {bind.node} runs into {booking.name}")

    def _leaves_enough(self, booking, raw, name):
        world = self._known.world().without({uid_of(raw)})
        node = world.get("Node", name)
        if not (gpus_of(raw) and (share := self._shares(booking, world).get(name))):
            return True
        staying = [raw, *(each for each in world.pods_on(node) if self._stays(each, booking))]
        return _size_of(node) - sum(map(gpus_of, staying)) >= share

    def _shares(self, booking, world):
        """Of each of its nodes an amount has at least what the others cannot give."""
        status, hosts = self._statuses.get(booking.name), (world.get("Node", each) for each in booking.nodes)
        sizes = {name_of(node): _size_of(node) for node in hosts if node}
        if self.model.devices or not status or status["kept"] == "no" or sizes.keys() != set(status["nodes"]):
            return {}
        spare = sum(sizes.values()) - int(dict(booking.amount)[GPU])
        return {name: size - spare for name, size in sizes.items() if size > spare}

    def closed_to(self, pods, world):
        """The cluster without the booked room that none of these waiting pods may have."""
        bookings = self._known.bookings() if self._settled else ()
        for booking in bookings:
            if booking not in self._settled or any(self._may_enter(raw, booking) for raw in pods):
                continue
            if not booking.amount:
                world = world.cordoning(nodes_had(booking, bookings))
            for name, share in self._shares(booking, world).items() if booking.amount else ():
                guests = (each for each in world.pods_on(world.get("Node", name)) if not self._stays(each, booking))
                if (unused := share - sum(map(gpus_of, guests))) > 0:
                    filler = pod(f"{booking.name}-{name}", unused, cpu="1m", namespace="booked", nodeName=name)
                    world = world.plus([filler | {"metadata": filler["metadata"] | {"uid": name_of(filler)}}])
        return world

    def _may_enter(self, raw, booking):
        limits, now = self._known.limits(), self.model.clock.now
        if namespace_of(raw) in booking.teams or limits.is_interruptible(raw):
            return True
        return is_in_time(booking, now + min(deadline_of(raw), limits.limit(raw), limits.left_of_gang(raw)), now)

    def _stays(self, raw, booking):
        limits = self._known.limits()
        if not (is_live(raw) and started_at(raw)) or namespace_of(raw) in booking.teams:
            return False
        may_be_stopped = consent_of(raw) or limits.turn_ends(raw)
        return not may_be_stopped and started_at(raw) + deadline_of(raw) > booking.start


def _size_of(node):
    return int(node["status"]["allocatable"].get(GPU, 0))
