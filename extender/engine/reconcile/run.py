"""Follows how many of a gang's members are bound: it starts, is left partly bound, or lapses."""

from extender.cluster import annotations
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.engine.effects import Count, Evict, RecordEvent
from extender.engine.holds.reserve import Reserver
from extender.engine.world import World
from extender.gangs.gang import Attempt, Gang
from extender.gangs.phases import State, Trigger
from extender.gangs.placeholders import placeholders
from extender.gangs.progress import Progress, read_time
from extender.planning.planner import plan_some

_EVICT_AGAIN_SECONDS = 10


class RunTracker:
    def __init__(self, world: World, reserver: Reserver) -> None:
        self._world, self._reserver = world, reserver

    def follow(self, gang: Gang) -> None:
        if gang.spec is None and gang.progress is None:
            return
        progress = gang.progress or self._restore(gang)
        bound = len(gang.members.bound)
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
        seconds, members = self._world.config.gangs.arrival_seconds, gang.members
        kept = len(gang.expected.slots) if gang.expected else 0
        if gang.started and seconds and members.bound and gang.shortfall > len(members.waiting) + kept:
            self._reserver.expect(gang, [(member, member.node)], self._world.clock() + seconds)
            self._world.ledger.disturb(member.node)

    def _restore(self, gang: Gang) -> Progress:
        status_targets = [gang.group] if gang.group else gang.members.all.values()
        gang.progress = Progress.restore(
            (each.annotations.get(annotations.STARTED) for each in status_targets), gang.members
        )
        return gang.progress

    def _nothing_bound(self, gang: Gang, progress: Progress) -> None:
        gang.attempt.commit_whole = False
        if gang.state is State.COMMITTING:
            gang.fire(Trigger.NONE_BOUND)
            gang.attempt.partly_bound_since = None
            if gang.reservation is None:
                gang.fire(Trigger.RELEASED)
        elif gang.state in (State.STARTED, State.PARTLY_BOUND):
            self._reserver.give_up_all(gang, Reason(Code.QUEUED, f"{gang} has no running member left, and starts anew"))
            gang.fire(Trigger.NONE_BOUND)
            gang.attempt = Attempt()
            progress.started_at, progress.commit = 0, ""
        # Fewer waiting pods than the minimum are the tail of this run. A controller's gang has only the one run.
        whole = gang.spec.minimum if gang.spec else 0
        tail = 0 < gang.members.live < whole
        if whole and progress.succeeded >= whole and not tail and not gang.key.owner_uid:
            progress.finish_run(gang.members)

    def _start(self, gang: Gang, progress: Progress) -> None:
        world, now, reservation = self._world, self._world.clock(), gang.reservation
        if gang.state is State.COMMITTING:
            world.emit(Count("gang_started", seconds=max(0, now - (gang.attempt.waiting_since or now))))
            nodes = {pod.node for pod in gang.members.bound.values()}
            if (status_target := gang.status_target()) and not gang.members.foreign:
                text = f"Started with {len(gang.members.bound)} members on {len(nodes)} nodes"
                world.emit(RecordEvent(status_target, "Started", text))
        gang.fire(Trigger.MINIMUM_BOUND)
        gang.attempt, gang.cause, progress.started_at = Attempt(), None, now
        if reservation:
            rest = [(slot.pod, slot.node) for slot in reservation.placeholders] if reservation.spec.minimum == 1 else []
            if rest:
                self._reserver.expect(gang, rest, now + reservation.spec.timeout)
            for slot in reservation.unassigned():
                reservation.cancel(slot)

    def _keep_the_rest_again(self, gang: Gang, progress: Progress) -> None:
        """After a restart: the part of minResources that is still owed to members to come."""
        spec, members = gang.spec, gang.members.bound.values()
        if spec and spec.minimum == 1 and (until := progress.started_at + spec.timeout) > self._world.clock():
            first = min(members, key=lambda pod: pod.created)
            rest = placeholders(spec.min_resources, (pod.requests for pod in members), gang.shape(first))
            if rest:
                found = plan_some(rest, self._reserver.view(gang, self._world.ledger.room(), rest))
                slots = [(shape.pod, node) for shape, nodes in found.nodes.items() for node in nodes]
                self._reserver.expect(gang, slots, until)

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
        if gang.members.foreign or not all(
            annotations.COMMIT in pod.annotations for pod in gang.members.bound.values()
        ):
            return False
        # With no more pods than its minimum, a member from before the commit that still waits was part of it.
        committed_at, members = read_time(progress.commit), gang.members
        left_behind = any(pod.created < committed_at for pod in members.waiting.values())
        return gang.attempt.cut_short or (left_behind and len(members.all) <= gang.minimum)

    def _evict_bound_part(self, gang: Gang) -> None:
        world = self._world
        gang.attempt.resting_until = world.clock() + _EVICT_AGAIN_SECONDS
        text = f"{gang} stayed partly bound past its timeout, so its bound members are evicted"
        self._reserver.release(gang, Reason(Code.TIMED_OUT, text))
        if not gang.attempt.rolling_back and (status_target := gang.status_target()):
            world.emit(RecordEvent(status_target, "EvictingBoundPart", text, warning=True))
        gang.attempt.rolling_back = True
        for pod in gang.members.bound.values():
            world.emit(Evict(pod.ref))
