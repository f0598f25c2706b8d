"""Goes through the queue by rank, and gives each gang room, victims, a claim or a reason.

The watch drives this, not filter: in a full cluster the scheduler never calls us.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from extender.cluster.holds import HoldKind
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.shapes import Shape
from extender.engine.admit.remedies.drain import Claimer
from extender.engine.admit.remedies.preempt import Preempter
from extender.engine.holds.reserve import PlanRequest, Reserver
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.phases import State, Trigger
from extender.gangs.selection import easiest_members
from extender.planning.diagnosis import diagnose
from extender.planning.drain import emptied
from extender.planning.eligibility import node_refusals, passing
from extender.planning.planner import STEPS, plan, plan_some
from extender.planning.victims import Eviction
from extender.planning.view import GaveUp, NoFit, Plan, View

_GLANCES_PER_STEP = 200
_SHORT_QUEUE = 3  # planning so few afresh costs less than telling a member an old reason
_REFRESH_SECONDS = 0.5
_REFRESH_SECONDS_PER_GANG = 0.02  # bounds the share of time that goes into keeping reasons fresh
_POLL_SECONDS = 5  # policies' data changes without opening any room


def wanting_slots(gang: Gang) -> tuple[list[Pod], int]:
    """The members to plan for, and how many of them make a plan worth having."""
    members = gang.without_slot()
    missing = gang.shortfall - (len(gang.reservation.assigned) if gang.reservation else 0)
    if not gang.started:
        return members, missing
    # Other members of a started gang need no plan: they go as lone pods do.
    return [pod for number, pod in enumerate(members) if number < missing or any(gang.shape(pod).topology)], 1


class Admission:
    def __init__(
        self, world: World, reserver: Reserver, claimer: Claimer, preempter: Preempter, max_open_binds: int
    ) -> None:
        self._world, self._reserver, self._claimer, self._preempter = world, reserver, claimer, preempter
        self._max_open_binds = max_open_binds
        self._capacities: dict[Hashable, int] = {}
        self.stale: dict[Gang, None] = {}  # gangs that cannot fit, whose reasons may be out of date

    def room_opened(self) -> None:
        self._capacities.clear()
        self._world.queue.room_opened()

    def step(self) -> None:
        """Plan for at most one gang. Most of a long queue is passed over at a glance."""
        world = self._world
        for _ in range(_GLANCES_PER_STEP):
            gang = world.queue.next()
            if gang is None:
                return
            if len(world.queue) <= _SHORT_QUEUE or not self._hopeless(gang):
                self.consider(gang)
                return
            self.numbers_changed()

    def numbers_changed(self) -> None:
        """No queued gang fits, but their reasons may no longer be true."""
        if queue := self._world.queue:
            when = self._world.clock() + max(_REFRESH_SECONDS, len(queue) * _REFRESH_SECONDS_PER_GANG)
            self._world.timers.by("stale", when, lambda: self.stale.update(dict.fromkeys(queue.in_order())))

    def refresh_one(self) -> None:
        gang = next(iter(self.stale))
        del self.stale[gang]
        if gang in self._world.queue:
            self.consider(gang)

    def consider(self, gang: Gang) -> None:
        world = self._world
        self.stale.pop(gang, None)
        gang.attempt.unmet = None
        members, needed = wanting_slots(gang)
        if gang.state is State.INCOMPLETE:
            world.queue.discard(gang)
            self.book_ahead(gang)
            return
        if objection := self._descriptor_limit(gang, needed):
            gang.cause = objection
            world.publish(gang)
            return
        own = [slot for hold in (gang.drain, gang.expected) if hold for slot in hold.slots]
        with world.ledger.lifted(own):
            request, found = self._find(gang, members, needed)
            choice = found if isinstance(found, Plan) else self._fall_back(gang, members, found)
        if isinstance(choice, Plan):
            assert gang.spec
            world.queue.discard(gang)
            self._reserver.book(gang, request, choice, HoldKind.RESERVED, gang.spec.timeout)
            gang.fire(Trigger.ROOM_BOOKED)
            gang.cause = None
            return
        request, remedy = choice
        if isinstance(remedy, Eviction):
            world.queue.discard(gang)
            self._preempter.begin(gang, request, remedy)
            return
        if remedy:
            self._claimer.claim(gang, request.demand, remedy)
        if gang.drain and gang.cause:
            gang.cause = gang.cause.noting(claimedNodes=some_of({slot.node for slot in gang.drain.slots}, 8))
        gang.attempt.unmet = (gang.demand(members), needed)
        self._look_again(gang)
        world.publish(gang)

    def book_ahead(self, gang: Gang) -> bool:
        """Seat the members that exist, and take those to come to be like the latest. Nobody is displaced for it."""
        world, reservation = self._world, gang.reservation
        members, missing = wanting_slots(gang)
        to_come = Counter({gang.shape(members[-1]): missing - len(members)})
        old = reservation.unassigned() if reservation else []
        request = self._reserver.request(gang, members, +to_come)
        with world.ledger.lifted(old):
            found = plan(request.demand, self._reserver.view(gang, world.ledger.room(), request.demand), STEPS // 10)
        if not isinstance(found, Plan) or self._descriptor_limit(gang, missing):
            gang.attempt.arrivals_over = True
            return False
        for slot in old:
            assert reservation
            reservation.cancel(slot)
        self._reserver.book(gang, request, found, HoldKind.ARRIVING, world.config.gangs.arrival_seconds)
        return True

    def _find(self, gang: Gang, members: Sequence[Pod], needed: int) -> tuple[PlanRequest, Plan | NoFit | GaveUp]:
        request, found = self._reserver.find(gang, members, needed)
        if not gang.started or len(request.members) == len(members) or not isinstance(found, Plan):
            return request, found
        # Not all fit, and they go one by one: seat as many as there is free room for.
        demand = gang.demand(members)
        some = plan_some(demand, self._reserver.view(gang, self._world.ledger.room(), demand))
        return (PlanRequest(members, demand, {}), some) if any(some.nodes.values()) else (request, found)

    def _fall_back(
        self, gang: Gang, members: Sequence[Pod], failure: NoFit | GaveUp
    ) -> tuple[PlanRequest, Eviction | Plan | None]:
        """Say why the gang has no room, and find the victims or the claim that would give it some."""
        view = self._reserver.view(gang, self._world.ledger.room(gang.rank.tier), gang.demand(members))
        lacking = gang.shortfall - (len(gang.reservation.assigned) if gang.reservation else 0)
        request = self._reserver.request(gang, easiest_members(gang, members, max(lacking, 1), emptied(view)))
        gang.cause = diagnose(str(gang), request.demand, view, failure, placeholders=sum(request.placeholders.values()))
        if lacking <= 0 or gang.cause.code is Code.NEVER_FITS:
            return request, Plan({})
        gang.cause = self._behind(gang, request, view) or gang.cause
        choice = self._preempter.choose(gang, request, view)
        if isinstance(choice, Eviction):
            return request, choice
        gang.cause = gang.cause.noting(**choice)
        return request, self._claimer.plan(gang, request.demand, view)

    def _behind(self, gang: Gang, request: PlanRequest, view: View) -> Reason | None:
        """The reason, if the gang would fit but for what others hold."""
        ledger = self._world.ledger
        found = plan(request.demand, replace(view, room=ledger.unused_room()), STEPS // 10) if ledger.holds else None
        if not isinstance(found, Plan):
            return None
        holds = {slot.hold for nodes in found.nodes.values() for node in nodes for slot in ledger.slots_on(node)}
        ahead = some_of({str(hold.owner) for hold in holds if isinstance(hold.owner, Gang) and hold.owner is not gang})
        return Reason(
            Code.QUEUED,
            f"{gang} is behind {ahead or 'other pods'}, for which the free room is held",
            {"behind": ahead, "moreNodesWouldHelp": True},
            "Wait, add nodes, or raise the gang's priority.",
        )

    def _look_again(self, gang: Gang) -> None:
        """Set a timer for the changes that no event announces."""
        world, now = self._world, self._world.clock()
        expiries = [until for nodes in gang.attempt.refused.values() for until in nodes.values() if until > now]
        if world.policies.optional:
            expiries.append(now + max(_POLL_SECONDS, len(world.queue) * _REFRESH_SECONDS_PER_GANG))
        if expiries:
            world.review_by(gang, min(expiries))

    def _hopeless(self, gang: Gang) -> bool:
        """Whether counting shows that the gang still does not fit. Equal shapes are counted once in a pass."""
        if gang.attempt.unmet is None or gang.drain or gang.expected:
            return False
        demand, needed = gang.attempt.unmet
        return sum(min(count, self._capacity(shape, gang)) for shape, count in demand.items()) < needed

    def _capacity(self, shape: Shape, gang: Gang) -> int:
        key = (shape, gang.rank.tier)
        if key not in self._capacities:
            nodes = self._world.nodes
            allowed = passing(nodes, node_refusals(nodes, shape.constraints, shape.volumes))
            self._capacities[key] = int(
                self._world.ledger.room(gang.rank.tier).replicas_that_fit(shape.requests)[allowed].sum()
            )
        return self._capacities[key]

    def _descriptor_limit(self, gang: Gang, needed: int) -> Reason | None:
        """Each held bind is a connection. A gang that cannot have all of its own open could never commit."""
        holds = self._world.ledger.holds
        booked = sum(len(hold.slots) for hold in holds if isinstance(hold.owner, Gang) and hold.kind.holds_calls)
        if needed > self._max_open_binds:
            text = (
                f"{gang} needs {needed} open bind calls, and Gangway's descriptor limit allows {self._max_open_binds}"
            )
            evidence = {"moreNodesWouldHelp": False}
            return Reason(Code.TOO_MANY_OPEN_BINDS, text, evidence, "Raise the open-file limit of Gangway's container.")
        if needed + booked > self._max_open_binds and not gang.reservation:
            self._world.review_by(gang, self._world.clock() + 1)
            return Reason(Code.QUEUED, f"{gang} is behind gangs that have all the open bind calls there can be")
        return None
