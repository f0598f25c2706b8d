"""Judges the evictions that take lent room back, and tells which victims have agreed to go."""

from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.calendar import consent_of, grace_of, moment, running_since
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import is_live, priority_of, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.gangs import is_quorum
from tests.kit.storm.judges.knowledge import gang_of

_EARLY_SECONDS = 10  # beyond its grace period, so that a guest has surely left in time


class Recalls(Part):
    def __init__(self, model, known, gangs, require):
        super().__init__(model)
        self._known, self._gangs, self._require = known, gangs, require
        self._called = set()  # UIDs: a recall that has begun is finished, whatever becomes of its cause
        self._before = {}  # by gang: its bound members when the first was recalled
        self.recalled = set()

    def has_had_its_turn(self, raw, priority):
        ends = self._known.limits().turn_ends(raw)
        return ends is not None and ends <= self.model.clock.now and priority_of(raw) <= priority

    def was_lent_by(self, raw, waiting):
        """By the claim of these pods, as far as objects show."""
        since = self._borrowed_a_claim_at(raw)
        return since and any(gang_of(each) or _created_at(each) <= since for each in waiting)

    def is_guest_of(self, raw, team):
        return namespace_of(raw) != team and self._is_due_to_leave(raw, lambda booking: team in booking.teams)

    def _is_due_to_leave(self, raw, wanted):
        """A gang may have to go whole, though only a part of it is in the way."""
        limits = self._known.limits()
        if limits.turn_ends(raw) is None:
            return False
        pods = [raw, *limits.fellows(raw)]
        soon = self.model.clock.now + max(map(grace_of, pods)) + _EARLY_SECONDS
        nodes = {each["spec"].get("nodeName") or self._known.sent.get(uid_of(each)) for each in pods}
        return any(wanted(each) and each.start <= soon and nodes & each.selected for each in self._known.bookings())

    def _borrowed_a_claim_at(self, raw):
        guests = filter(_lent_by_a_claim, [raw, *self._known.limits().fellows(raw)])
        return max(map(running_since, guests), default=None)

    def _may_be_recalled(self, raw):
        waiting = (it for it in self._known.told[kinds.PODS].values() if is_live(it) and not it["spec"].get("nodeName"))
        return self._is_due_to_leave(raw, lambda booking: not booking.teams) or self.was_lent_by(raw, waiting)

    def note_trial(self, raw):
        """The dry run is the moment of the decision."""
        if self._may_be_recalled(raw):
            self._called.add(uid_of(raw))

    def allows(self, raw):
        if uid_of(raw) not in self._called:
            return False
        self.recalled.add(uid_of(raw))
        if group := self._known.group(gang_of(raw)):
            self._before.setdefault(name_of(group), (group, self._known.limits().running_with(raw)))
        return True

    def at_rest(self):
        for name, (group, before) in self._before.items():
            done, left = self._gangs.succeeded(name), [raw for raw in before if uid_of(raw) not in self.recalled]
            whole = not left or is_quorum(group, [*left, *done]) or not is_quorum(group, [*before, *done])
            self._require(whole, Check.RECALLED_GANG, f"{name} is left with {', '.join(map(name_of, left))}")
        self._before.clear()


def _lent_by_a_claim(raw):
    lenders = (consent_of(raw) or {}).get("lentBy", ())
    return any(not each.startswith(("reservation ", "maintenance ")) for each in lenders)


def _created_at(raw):
    return moment(raw["metadata"]["creationTimestamp"])
