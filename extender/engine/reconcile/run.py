"""Follows how many of a gang's members are bound: it starts, is left partly bound, or lapses."""

from dataclasses import dataclass
from itertools import chain, islice, repeat

from extender.cluster.scenario import Scenario
from extender.engine.degraded.health import Health
from extender.engine.effects import Count, RecordEvent
from extender.engine.env import Part
from extender.engine.faults.remakes import Remakes
from extender.engine.faults.spares import SpareKeeper
from extender.engine.holds.booker import Booker
from extender.engine.holds.planner import Planner
from extender.engine.preemption.evictions import Evictions
from extender.gangs.attempt import Attempt
from extender.gangs.degraded import REMADE_SECONDS
from extender.gangs.gang import Gang
from extender.gangs.lost import LostMembers
from extender.gangs.phases import Committing, NotStarted, PartlyBound, Queued, Reserved, Started
from extender.gangs.placeholders import dealt, guessed, remainder
from extender.gangs.progress import Progress, read_time
from extender.gangs.registry import GangRegistry
from extender.gangs.round import Round
from extender.ledger.holds import HoldKind
from extender.objects import annotations, limits
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Placement, shape_of
from extender.objects.words import counted
from extender.planning.planner import plan
from extender.planning.rights import RESTART
from extender.planning.view import Plan
from extender.planning.work import finish
from extender.planning.work_lost import size_of

_EVICT_AGAIN_SECONDS = 10


@dataclass(eq=False)
class RunTracker(Part):
    booker: Booker
    planner: Planner
    health: Health
    evictions: Evictions
    remakes: Remakes
    spares: SpareKeeper

    def follow(self, gang: Gang) -> None:
        self.remakes.set_aside(gang)
        is_known = gang.spec is not None or gang.progress is not None
        if is_known:
            self._follow_run(gang)
        self.remakes.follow(gang)
        self.spares.follow(gang)
        gang.inherited &= not is_known

    def _follow_run(self, gang: Gang) -> None:
        progress = gang.progress or self._restore(gang)
        self._follow(gang, progress)
        if isinstance(gang.run, Started):
            self.health.follow(gang, gang.run)
        if gang.inherited:
            self._guess_losses(gang)
        self._follow_restart(gang)

    def find_degraded(self, gangs: GangRegistry) -> list[Gang]:
        """Also among those that have never been reconciled."""
        for gang in gangs:
            if gang.progress is None and gang.members.ours and gang.members.bound:
                gang.spec, gang.inherited = gangs.spec_of(gang), True
                if (progress := self._restore(gang)).started_at:
                    gang.enter(run := _resumed(gang, progress), None)
                    run.degraded = self.health.assess(gang, run) if gang.spec else None
        return [gang for gang in gangs if gang.degraded]

    def _guess_losses(self, gang: Gang) -> None:
        """A predecessor's commit was for members that existed by then. Others are taken to be like those that run."""
        bound, now = list(gang.members.bound.values()), self.timers.now()
        raised_its_minimum = isinstance(gang.run, Started) and gang.quorum.minimum > gang.run.most_bound
        if not bound or raised_its_minimum or (missing := gang.quorum.missing()) <= 0:
            return
        most, first_bound = min(missing, limits.MEMBERS), min(pod.started or now for pod in bound)
        early = (pod for pod in gang.members.waiting.values() if pod.created <= first_bound)
        largest = max(bound, key=lambda pod: size_of(pod.bill()))
        for number, pod in enumerate(islice(chain(() if gang.started else early, repeat(largest)), most)):
            gang.lost.add(pod, now, name=str(number))
        gang.lost.are_guessed = True

    def _follow_restart(self, gang: Gang) -> None:
        """Once the old members have left the room that is kept for the new ones, it is held like any other."""
        hold, ledger = gang.expected, self.cluster.ledger
        if hold is None or hold.kind is not HoldKind.PREEMPTING:
            return
        if {slot.node for slot in hold.slots}.isdisjoint(map(ledger.node_of, gang.members.all)):
            ledger.regrade(hold, HoldKind.EXPECTED, hold.rank)
            hold.deadline = self.timers.now() + REMADE_SECONDS

    def _follow(self, gang: Gang, progress: Progress) -> None:
        bound, commit = len(gang.members.bound), gang.phase if isinstance(gang.phase, Committing) else None
        if commit:
            gang.enter(Reserved(commit.booking) if commit.booking else Queued(), gang.cause)
        if not bound:
            if not gang.writing:
                self._nothing_bound(gang, progress, committed=commit is not None)
        elif progress.started_at:
            if not gang.started:
                gang.enter(_resumed(gang, progress), gang.cause)
                self._keep_the_rest_again(gang, progress)
            elif isinstance(gang.run, Started):
                gang.run.most_bound = max(gang.run.most_bound, bound)
        elif (commit and commit.whole) or (
            gang.spec and not gang.spec.problem and gang.quorum.kept_by(gang.members.bound.values())
        ):
            self._start(gang, progress, committed=commit is not None)
        else:
            self._partly_bound(gang, progress, cut_short=commit is not None)

    def member_left(self, gang: Gang, member: Pod) -> None:
        """Keep a lost member's room for a moment, so that its replacement finds it."""
        seconds, members = self.config.gangs.arrival_seconds, gang.members
        if members.bound and gang.quorum.missing() > 0:
            gang.lost.add(member, self.timers.now())
        if self.remakes.keep_room_of(gang, member):
            return
        kept = len(gang.expected.slots) if gang.expected else 0
        running = isinstance(gang.run, Started) and not gang.run.restarted and members.bound
        if running and seconds and gang.quorum.missing(members.waiting) > kept:
            self.booker.expect(gang, [Placement(shape_of(member), member.node)], self.timers.now() + seconds)
            self.cluster.ledger.disturb(member.node)

    def _restore(self, gang: Gang) -> Progress:
        status_targets = [gang.group] if gang.group else gang.members.all.values()
        gang.progress = Progress.restore(
            (each.annotations.get(annotations.STARTED) for each in status_targets),
            gang.members,
            self.timers.now(),
            inherited=gang.inherited,
        )
        return gang.progress

    def _nothing_bound(self, gang: Gang, progress: Progress, *, committed: bool) -> None:
        was_running = not isinstance(gang.run, NotStarted)
        restarted = isinstance(gang.run, Started) and gang.run.restarted
        gang.enter(NotStarted(), gang.cause)
        if was_running and not committed:
            kept, gang.expected = (gang.expected, None) if restarted else (None, gang.expected)
            self.booker.give_up_all(gang, Reason(Code.QUEUED, f"{gang} has no running member left, and starts anew"))
            gang.attempt, gang.expected = Attempt(arrivals_over=restarted), kept
            progress.started_at, progress.commit = 0, ""
        gang.lost = LostMembers() if gang.lost else gang.lost
        # A PodGroup can be used again once its minimum has succeeded. But a few pods, short of another minimum,
        # are a Job's last completions and still belong to this run. A controller's gang has only the one run.
        whole = gang.spec.minimum if gang.spec else 0
        tail = 0 < gang.members.live < whole
        if whole and progress.succeeded >= whole and not tail and not gang.key.owner_uid:
            progress.finish_run(gang.members)

    def _start(self, gang: Gang, progress: Progress, *, committed: bool) -> None:
        now, booking = self.timers.now(), gang.booking
        if committed:
            self.outbox.emit(Count("gang_started", seconds=max(0, now - (gang.attempt.waiting_since or now))))
            nodes = {pod.node for pod in gang.members.bound.values()}
            if (status_target := gang.status_target()) and not gang.members.foreign:
                text = f"{counted(len(gang.members.bound), 'member')} bound to {counted(len(nodes), 'node')}"
                self.outbox.emit(RecordEvent(status_target, "Started", text))
        gang.enter(Started(len(gang.members.bound)), None)
        # The minimum may have been raised during the commit, and then the gang has lost nothing.
        progress.minimum = min(gang.quorum.minimum, len(gang.members.bound) + progress.succeeded)
        gang.attempt, progress.started_at = Attempt(), now
        if booking:
            booking.bind_failure = None
            rest = [slot.placement for slot in booking.placeholders] if booking.spec.minimum == 1 else []
            if rest:
                self.booker.expect(gang, rest, now + booking.spec.timeout)
            for slot in booking.unassigned():
                booking.cancel(slot)

    def _keep_the_rest_again(self, gang: Gang, progress: Progress) -> None:
        """After a restart: the part of minResources that is still owed to members to come."""
        spec, members = gang.spec, gang.members.bound.values()
        if spec and spec.minimum == 1 and (until := progress.started_at + spec.timeout) > self.timers.now():
            first = min(members, key=lambda pod: pod.created)
            if rest := remainder(spec.min_resources, (pod.requests for pod in members)):
                likely, scenario = guessed(rest, gang.shape(first)), Scenario(self.cluster)
                found = finish(plan(likely, self.planner.view(gang, scenario, likely)))
                kept = found.placements if isinstance(found, Plan) else dealt(rest, gang.shape(first), [scenario])[0]
                self.booker.expect(gang, kept, until)

    def _partly_bound(self, gang: Gang, progress: Progress, *, cut_short: bool) -> None:
        now = self.timers.now()
        run = gang.run if isinstance(gang.run, PartlyBound) else PartlyBound(now)
        # Anyone can label a running pod. Only a commit, ours or perhaps a predecessor's, earns the right to finish.
        if gang.spec and not run.outranks_until and (cut_short or (gang.inherited and progress.commit)):
            run.outranks_until = run.since + gang.spec.timeout
        if run.outranks_until > now:
            self.work.reconcile_by(gang, run.outranks_until)
        run.cut_short |= cut_short
        gang.enter(run, gang.cause)
        if gang.spec and not gang.overdue(now):
            self.work.reconcile_by(gang, run.since + gang.spec.timeout)
        elif gang.spec and self.config.gangs.evict_partly_bound and self._never_started(gang, run, progress):
            if now >= gang.attempt.backoff.resting_until:
                self._evict_bound_part(gang, run)
            self.work.reconcile_by(gang, gang.attempt.backoff.resting_until)

    def _never_started(self, gang: Gang, run: PartlyBound, progress: Progress) -> bool:
        """A gang can also be below its minimum because it started, lost members, and its record was lost too."""
        if gang.members.foreign or not all(
            annotations.COMMIT in pod.annotations for pod in gang.members.bound.values()
        ):
            return False
        # With no more pods than its minimum, a member from before the commit that still waits was part of it.
        committed_at, members = read_time(progress.commit), gang.members
        left_behind = any(pod.created < committed_at for pod in members.waiting.values())
        return run.cut_short or (left_behind and len(members.all) <= gang.quorum.minimum)

    def _evict_bound_part(self, gang: Gang, run: PartlyBound) -> None:
        gang.attempt.backoff.resting_until = self.timers.now() + _EVICT_AGAIN_SECONDS
        text = f"{gang} stayed partly bound past its timeout, so its bound members are evicted"
        self.booker.release(gang, Reason(Code.TIMED_OUT, text))
        if not run.rolling_back and (status_target := gang.status_target()):
            self.outbox.emit(RecordEvent(status_target, "EvictingBoundPart", text, warning=True))
        run.rolling_back = True
        until, victims = gang.attempt.backoff.resting_until, dict(gang.members.bound)

        def is_wanted() -> bool:
            return gang.run is run and self.timers.now() < until

        self.evictions.evict(Round(gang, victims, "since the rest of its gang found no room", is_wanted, right=RESTART))


def _resumed(gang: Gang, progress: Progress) -> Started:
    return Started(max(progress.minimum or gang.quorum.minimum, len(gang.members.bound)))
