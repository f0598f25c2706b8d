"""Books room for a gang that is not complete yet."""

from collections import Counter
from dataclasses import dataclass

from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.hooks import Applicant, first_objection
from extender.gangs.gang import Gang
from extender.gangs.phases import Arriving
from extender.planning.planner import plan
from extender.planning.view import Plan
from extender.planning.work import finish_within

_STEPS = 10_000  # about ten milliseconds, since a verb may be waiting


@dataclass(eq=False)
class BookingAhead(Part):
    booker: Booker

    def book(self, gang: Gang) -> bool:
        """Book the members that exist, and take those to come to be like the latest. Nobody is displaced for it."""
        booking, planner = gang.booking, self.booker.planner
        members, missing = gang.wanting_slots()
        to_come = Counter({gang.shape(members[-1]): missing - len(members)})
        old = booking.unassigned() if booking else []
        scenario = planner.scenario_for(gang).without(old)
        request = gang.request(members, to_come) if missing > len(members) else planner.request(gang, members, scenario)
        found = None
        if self.booker.speculation.allows(gang, missing - len(members)) and self.hooks.preferred_by(members[0]) is None:
            applicant = Applicant(members, missing, gang)
            for listener in self.hooks.applied:
                listener(applicant)
            if not first_objection(self.hooks.checks, applicant):
                found = finish_within(plan(request.demand, planner.view(gang, scenario, request.demand)), _STEPS)
        if not isinstance(found, Plan):
            gang.attempt.arrivals_over = True
            return False
        if booking is None:
            booking = self.booker.new_booking(gang, self.config.gangs.arrival_seconds)
            gang.enter(Arriving(booking), gang.cause)
        for slot in old:
            booking.cancel(slot)
        self.booker.book(gang, request, found)
        return True
