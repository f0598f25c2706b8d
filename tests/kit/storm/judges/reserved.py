"""Judges each Binding into room that is booked."""

import math

from extender.engine.effects import Bind, WriteStatus
from extender.memory.objects import GPU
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
        """Of this node it has at least what its other nodes cannot give."""
        status, world = self._statuses.get(booking.name), self._known.world()
        if self.model.devices or not (gpus_of(raw) and status) or status["kept"] == "no":
            return True
        hosts = filter(None, (world.get("Node", each) for each in booking.nodes))
        sizes = {name_of(node): int(node["status"]["allocatable"].get(GPU, 0)) for node in hosts}
        if sizes.keys() != set(status["nodes"]):  # it is being moved
            return True
        others = (each for each in world.pods_on(world.get("Node", name)) if uid_of(each) != uid_of(raw))
        staying = [raw, *(each for each in others if self._stays(each, booking))]
        return sum(sizes.values()) - sum(map(gpus_of, staying)) >= int(dict(booking.amount)[GPU])

    def _stays(self, raw, booking):
        limits = self._known.limits()
        if not (is_live(raw) and started_at(raw)) or namespace_of(raw) in booking.teams:
            return False
        may_be_stopped = consent_of(raw) or limits.turn_ends(raw)
        return not may_be_stopped and started_at(raw) + deadline_of(raw) > booking.start
