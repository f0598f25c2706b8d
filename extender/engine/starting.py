"""Follows how many of a gang's members are bound: it starts, is left partly bound, or lapses."""

from extender.cluster import annotations
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.engine.effects import Count, Evict, RecordEvent
from extender.engine.seating import Seating
from extender.engine.world import World
from extender.gangs.gang import Attempt, Gang
from extender.gangs.lifecycle import State, Trigger
from extender.gangs.pieces import pieces
from extender.gangs.progress import Progress, read_time
from extender.planning.planner import plan_some

_EVICT_AGAIN_SECONDS = 10


class Starter:
    def __init__(self, world: World, seating: Seating) -> None:
        self._world, self._seating = world, seating

    def follow(self, gang: Gang) -> None:
        if gang.spec is None and gang.progress is None:
            return
        progress = gang.progress or self._restore(gang)
        bound = len(gang.roster.bound)
        if not bound:
            if not gang.writing:
                self._nothing_bound(gang, progress)
        elif progress.started_at:
            if not gang.started:
                gang.fire(Trigger.MINIMUM_BOUND)
                self._keep_the_rest_again(gang, progress)
        elif gang.attempt.commit_whole or (gang.spec and not gang.spec.problem and bound >= gang.minimum):
            self._start(gang, progress)
        else:
            self._partly_bound(gang, progress)

    def member_left(self, gang: Gang, member: Pod) -> None:
        """Keep a lost member's room for a moment, so that its replacement finds it."""
        seconds, roster = self._world.config.gangs.arrival_seconds, gang.roster
        kept = len(gang.expected.slots) if gang.expected else 0
        if gang.started and seconds and roster.bound and gang.shortfall > len(roster.waiting) + kept:
            self._seating.expect(gang, [(member, member.node)], self._world.clock() + seconds)
            self._world.ledger.disturb(member.node)

    def _restore(self, gang: Gang) -> Progress:
        bearers = [gang.group] if gang.group else gang.roster.members.values()
        gang.progress = Progress.restore((each.annotations.get(annotations.STARTED) for each in bearers), gang.roster)
        return gang.progress

    def _nothing_bound(self, gang: Gang, progress: Progress) -> None:
        gang.attempt.commit_whole = False
        if gang.state is State.COMMITTING:
            gang.fire(Trigger.NONE_BOUND)
            gang.attempt.partly_bound_since = None
            if gang.reservation is None:
                gang.fire(Trigger.RELEASED)
        elif gang.state in (State.STARTED, State.PARTLY_BOUND):
            self._seating.give_up_all(gang, Reason(Code.QUEUED, f"{gang} has no running member left, and starts anew"))
            gang.fire(Trigger.NONE_BOUND)
            gang.attempt = Attempt()
            progress.started_at, progress.commit = 0, ""
        # Fewer waiting pods than the minimum are the tail of this run. A controller's gang has only the one run.
        whole = gang.spec.minimum if gang.spec else 0
        tail = 0 < gang.roster.live < whole
        if whole and progress.succeeded >= whole and not tail and not gang.key.owner_uid:
            progress.finish_run(gang.roster)

    def _start(self, gang: Gang, progress: Progress) -> None:
        world, now, reservation = self._world, self._world.clock(), gang.reservation
        if gang.state is State.COMMITTING:
            world.emit(Count("gang_started", seconds=max(0, now - (gang.attempt.waiting_since or now))))
            nodes = {pod.node for pod in gang.roster.bound.values()}
            if (bearer := gang.bearer()) and not gang.roster.foreign:
                text = f"Started with {len(gang.roster.bound)} members on {len(nodes)} nodes"
                world.emit(RecordEvent(bearer, "Started", text))
        gang.fire(Trigger.MINIMUM_BOUND)
        gang.attempt, gang.cause, progress.started_at = Attempt(), None, now
        if reservation:
            rest = [(seat.pod, seat.node) for seat in reservation.pieces] if reservation.spec.minimum == 1 else []
            if rest:
                self._seating.expect(gang, rest, now + reservation.spec.timeout)
            for seat in reservation.unassigned():
                reservation.cancel(seat)

    def _keep_the_rest_again(self, gang: Gang, progress: Progress) -> None:
        """After a restart: the part of minResources that is still owed to members to come."""
        spec, members = gang.spec, gang.roster.bound.values()
        if spec and spec.minimum == 1 and (until := progress.started_at + spec.timeout) > self._world.clock():
            first = min(members, key=lambda pod: pod.created)
            rest = pieces(spec.min_resources, (pod.requests for pod in members), gang.shape(first))
            if rest:
                found = plan_some(rest, self._seating.view(gang, self._world.ledger.room(), rest))
                slots = [(shape.pod, node) for shape, nodes in found.nodes.items() for node in nodes]
                self._seating.expect(gang, slots, until)

    def _partly_bound(self, gang: Gang, progress: Progress) -> None:
        world, attempt, now = self._world, gang.attempt, self._world.clock()
        attempt.cut_short |= gang.state is State.COMMITTING
        gang.fire(Trigger.SOME_BOUND)
        if attempt.partly_bound_since is None:
            attempt.partly_bound_since = now
        if gang.spec and not gang.overdue(now):
            world.review_by(gang, attempt.partly_bound_since + gang.spec.timeout)
        elif gang.spec and world.config.gangs.evict_partly_bound and self._never_started(gang, progress):
            if now >= attempt.resting_until:
                self._evict_bound_part(gang)
            world.review_by(gang, attempt.resting_until)

    def _never_started(self, gang: Gang, progress: Progress) -> bool:
        """A gang can also be below its minimum because it started, lost members, and its record was lost too."""
        if gang.roster.foreign or not all(annotations.COMMIT in pod.annotations for pod in gang.roster.bound.values()):
            return False
        # With no more pods than its minimum, a member from before the commit that still waits was part of it.
        committed_at, roster = read_time(progress.commit), gang.roster
        left_behind = any(pod.created < committed_at for pod in roster.waiting.values())
        return gang.attempt.cut_short or (left_behind and len(roster.members) <= gang.minimum)

    def _evict_bound_part(self, gang: Gang) -> None:
        world = self._world
        gang.attempt.resting_until = world.clock() + _EVICT_AGAIN_SECONDS
        text = f"{gang} stayed partly bound past its timeout, so its bound members are evicted"
        self._seating.release(gang, Reason(Code.TIMED_OUT, text))
        if not gang.attempt.rolling_back and (bearer := gang.bearer()):
            world.emit(RecordEvent(bearer, "EvictingBoundPart", text, warning=True))
        gang.attempt.rolling_back = True
        for pod in gang.roster.bound.values():
            world.emit(Evict(pod.ref))
