"""One gang: the facts about it, and what the engine remembers of its attempt to start."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from extender.cluster.state import Cluster
from extender.gangs.attempt import Attempt
from extender.gangs.booking import Booking
from extender.gangs.degraded import Degraded
from extender.gangs.grouping.dialects import GangKey
from extender.gangs.layout import Layout, Seat, Whole
from extender.gangs.lost import LostMembers
from extender.gangs.members import Members
from extender.gangs.phases import (
    HOLD_KINDS,
    TRANSITIONS,
    Committing,
    Incomplete,
    NotStarted,
    PartlyBound,
    Phase,
    Queued,
    Run,
    Started,
    State,
    state_of,
)
from extender.gangs.progress import Progress, read_record
from extender.gangs.quorum import Quorum
from extender.gangs.seating import Seating
from extender.gangs.spares import Spares
from extender.gangs.spec import GangSpec
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import OF_A_GANG, Waiter, read_victims
from extender.ledger.holds import Hold, HoldKind, Rank, Standing, Tier
from extender.objects import annotations
from extender.objects.groups import Group
from extender.objects.kinds import Ref
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, Trait, quotes_a_reason
from extender.objects.remedies import (
    by_owner,
    steps_of,
    worded,
)
from extender.objects.scheduler_messages import quoting
from extender.objects.shapes import Demand, Shape

_CREATION_SECONDS = 600  # for a controller to make all its pods


class Gang(Waiter):
    ways = OF_A_GANG

    def __init__(self, key: GangKey, number: int, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.key = key
        self.members = Members(key.dialect)
        self.group: Group | None = None
        self.spec: GangSpec | None = None
        self.phase: Phase = Incomplete()
        self.run: Run = NotStarted()
        self.standing = Standing.ORDINARY
        self.progress: Progress | None = None  # read from the cluster when the gang is first reconciled
        self.expected: Hold | None = None
        self.kept_after_failure: Hold | None = None  # `expected`, if that is the room which its failed pods had
        self.spares: Spares | None = None
        self.further: Collection[str] = ()  # waiting members that go as lone pods, since it has started
        self.lost = LostMembers()
        self.successors: Collection[str] = ()  # the waiting members that its rank is for, if it has lost any
        self.writing: set[str] = set()  # members whose Binding is on its way
        self.inherited = False  # what it did before we followed it is known only from its annotations
        self.reconciled_at = float("-inf")
        self.last_arrival = float("-inf")
        self._number = number
        self.has_claims = False  # some member has had a volume claim or a resource claim
        self._blocked: set[str] = set()  # members whose volume or resource claims are missing or unbound
        self._blocked_at: object = None
        self._seating: Seating | None = None

    def __str__(self) -> str:
        return f"gang {self.key.namespace}/{self.key.name}"

    def reset(self, *, inherited: bool) -> None:
        """Forget all that is not a fact, as a new process would have."""
        self.phase, self.run, self.attempt = Incomplete(), NotStarted(), Attempt()
        self.spec = self.progress = self.cause = self._blocked_at = None
        self.inherited, self.lost, self.successors = inherited, LostMembers(), ()

    def enter(self, state: Phase | Run, cause: Reason | None) -> None:
        """Make a transition on either axis."""
        old = self.run if isinstance(state, Run) else self.phase
        if type(state) is not type(old) and type(state) not in TRANSITIONS[type(old)]:
            raise RuntimeError(f"{self} cannot go from {type(old).__name__} to {type(state).__name__}")
        self.cause = cause
        if isinstance(state, Run):
            self.run = state
            return
        self.phase = state
        if self.booking:
            self.booking.regrade(HOLD_KINDS.get(type(state), HoldKind.STARTING), self.rank)

    @property
    def state(self) -> State:
        return state_of(self.phase, self.run)

    @property
    def booking(self) -> Booking | None:
        return None if isinstance(self.phase, Incomplete | Queued) else self.phase.booking

    @property
    def owner(self) -> "Gang":
        return self

    @property
    def example(self) -> Pod | None:
        return next(iter((self.members.waiting or self.members.all).values()), None)

    @property
    def siblings(self) -> Collection[str]:
        return self.members.all

    @property
    def has_history(self) -> bool:
        return super().has_history or bool(self.members.bound or self.members.succeeded or self.booking)

    @property
    def holds_ahead(self) -> list[Hold]:
        return [hold for hold in (self.drain, self.expected, self.awaiting, self.open_spares) if hold]

    @property
    def open_spares(self) -> Hold | None:
        """They are for members that take the place of lost ones. A gang cannot grow into them."""
        if not (self.spares and self.spares.hold.slots and (waiting := len(self.members.waiting))):
            return None
        run = self.run
        lost = run.most_bound - run.deserters - len(self.members.bound) if isinstance(run, Started) else waiting
        return self.spares.hold if self.successors or waiting <= lost else None

    @property
    def lineage(self) -> Hashable:
        """What it has in common with the gang that its controller makes in its place, as JobSet does at a restart."""
        return self.key._replace(owner_uid=self.key.owner_uid.partition("/")[0])

    @property
    def unknown_cause(self) -> str:
        hindered = self._hindered()
        causes = (pod.unknown_cause for uid, pod in self.members.waiting.items() if uid not in hindered)
        return next(filter(None, causes), "")

    @property
    def started(self) -> bool:
        return isinstance(self.run, Started)

    @property
    def degraded(self) -> Degraded | None:
        return self.run.degraded if isinstance(self.run, Started) else None

    @property
    def quorum(self) -> Quorum:
        return self.quorum_of(self.spec)

    def quorum_of(self, spec: GangSpec | None) -> Quorum:
        seating = self._seating_for(spec.layout) if spec else None
        return Quorum.of(spec, self.members, self.progress, self.writing, seating)

    def seat(self, pod: Pod) -> Seat:
        return self._seating_for(self.spec.layout).seat(pod) if self.spec else Seat()

    def _seating_for(self, layout: Layout) -> Seating:
        known = self._seating
        if not (known and known.members is self.members and (known.layout is layout or known.layout == layout)):
            earlier = known if known and known.members is self.members and not self.inherited else None
            known = self._seating = Seating(layout, self.members, earlier)
        known.layout = layout  # so that the next look needs no comparison
        return known

    def request(self, members: Sequence[Pod], to_come: Demand | None = None) -> PlanRequest:
        """In the order of their ranks, in which the planner lays subgroups along the network."""
        return super().request(sorted(members, key=lambda pod: self.seat(pod).along_the_network), to_come)

    @property
    def reason(self) -> Reason | None:
        """Why members wait, if any do, or what ails the gang that runs."""
        cause = self._with_quote(self.cause) if self.cause else None
        if self.degraded:
            return self.degraded.reason(str(self), cause, has_pending=self.members.live > len(self.members.bound))
        if not isinstance(self.run, PartlyBound):
            return cause
        bound = len(self.members.bound)
        text = f"{self} is partly bound: {bound} of {self.quorum.minimum} members have a node"
        evidence = {"bound": bound, "minimum": self.quorum.minimum}
        if cause is None:
            return Reason(Code.PARTLY_BOUND, text, evidence)
        text += f"; {cause.said_after(str(self))}"
        remedy = f"{cause.remedy} Or delete the bound members, so that the gang starts afresh.".strip()
        steps = [*steps_of(cause.remedy), by_owner("delete the bound members, so that the gang starts afresh")]
        return Reason(Code.PARTLY_BOUND, text, {**cause.evidence, **evidence}, worded(remedy, steps)).caused_by(cause)

    def _with_quote(self, reason: Reason) -> Reason:
        """The scheduler says why it refused nodes only after we have answered, so its words are added as they come."""
        refused = self.members.waiting.get(self.attempt.feedback.last_refused)
        return quoting(reason, refused.last_failure) if refused and reason.has(Trait.BY_THE_SCHEDULER) else reason

    def overdue(self, now: float) -> bool:
        """Whether it has been partly bound for longer than its timeout."""
        return isinstance(self.run, PartlyBound) and self.spec is not None and now >= self.run.since + self.spec.timeout

    def status_target(self) -> Ref | None:
        """Its group, or else its first live member."""
        if self.group:
            return self.group.ref
        members = self.members
        pods = members.waiting or members.gated or members.bound or members.succeeded
        return next(iter(pods.values())).ref if pods else None

    def shape(self, pod: Pod) -> Shape:
        spec = self.spec
        return self.shaper.shape(pod, self.seat(pod).topology, spec.role_of(pod)) if spec else self.shaper.shape(pod)

    def recorded_victims(self, now: float) -> tuple[float, set[str]] | None:
        carriers = [self.group] if self.group else self.members.all.values()
        found = read_victims((each.annotations.get(annotations.VICTIMS) for each in carriers), now)
        # A record from before the waiting members were created is of an earlier run.
        return found if found and any(pod.created <= found[0] for pod in self.members.waiting.values()) else None

    def kept_for(self, pod: Pod) -> Hold | None:
        """The room that is kept for members to come, unless the gang lacks only members of other roles."""
        if self.expected is None:
            return None
        quorum = self.quorum
        short = quorum.missing_by_role()
        is_spare = bool(short) and quorum.role_of(pod) not in short and quorum.missing() == sum(short.values())
        return None if is_spare else self.expected

    def note_member(self, pod: Pod) -> None:
        self.shaper.note(pod)
        if self._seating and self._seating.members is self.members:
            self._seating.put(pod)
        self.has_claims |= bool(pod.pvcs or pod.resource_claims)
        if self.has_claims and self._blocked_at == self._cluster.shapes_version:
            (self._blocked.add if pod.pending and self._cluster.problem_of(pod) else self._blocked.discard)(pod.uid)
        if self.progress and pod.phase == "Succeeded":
            self.progress.note_success(pod)

    def note_departure(self, uid: str) -> None:
        self.shaper.forget(uid)
        if self._seating:
            self._seating.remove(uid)
        self._blocked.discard(uid)
        self.attempt.feedback.absent.pop(uid, None)
        if self.progress:
            self.progress.note_deletion(uid)

    def note_offer(self, uid: str) -> bool:
        """The scheduler has come to this member. True if the gang had given up on it."""
        absent = self.attempt.feedback.absent
        if absent.pop(uid, None) is None:
            return False
        # Siblings that the scheduler has not refused itself were only stuck in its backlog, and come next.
        for pod in (self.members.all[other] for other in list(absent)):
            if pod.last_failure is None or quotes_a_reason(pod.last_failure):
                del absent[pod.uid]
        return True

    def placeable(self) -> list[Pod]:
        """The waiting members that the scheduler can be expected to offer, in order of arrival."""
        hindered = self._hindered()
        return [pod for uid, pod in self.members.waiting.items() if uid not in hindered]

    def can_reach(self, quorum: Quorum) -> bool:
        """Whether enough members are placeable. It is asked at every member's bind, so it does not list them."""
        waiting, hindered = self.members.waiting, self._hindered()
        if quorum.wholes and not quorum.wholes.can_be_met(hindered - self.writing):
            return False
        if quorum.roles:
            placeable = self.members.waiting_roles - Counter(waiting[uid].role for uid in hindered if uid in waiting)
            return quorum.met_by_roles(placeable)
        return len(waiting) - sum(uid in waiting for uid in hindered) >= quorum.missing()

    def _hindered(self) -> set[str]:
        if self.spec and self.spec.layout.problem:
            return set(self.members.waiting)
        hindered, wholes = self._hindered_singly(), self.quorum.wholes
        if wholes is None:
            return hindered
        return hindered.union(*(wholes.seating.waiting[it] for it in wholes.unable_to_begin(hindered)))

    def incomplete_wholes(self) -> dict[Whole, int]:
        """The segments and replicas that cannot begin, each with the number of members that it could have."""
        wholes = self.quorum.wholes
        return wholes.unable_to_begin(self._hindered_singly()) if wholes else {}

    def goes_by_a_plan(self, pod: Pod) -> bool:
        """Whether a member of the started gang may not go as a lone pod does."""
        if self.seat(pod).topology or (self.spec and self.spec.layout.problem):
            return True
        return any(pod.uid == member.uid for member in self.needing_a_plan()[0])

    def _hindered_singly(self) -> set[str]:
        if self._blocked_at != self._cluster.shapes_version:
            pods = self.members.all.values() if self.has_claims else ()
            self._blocked = {pod.uid for pod in pods if pod.pending and self._cluster.problem_of(pod)}
            self._blocked_at = self._cluster.shapes_version
        return self._blocked.union(self.attempt.feedback.absent, self.writing, self.below_min_count())

    def below_min_count(self) -> list[str]:
        """The members that a scheduler will not try, because too few pods of their native group have yet to end."""
        has_run = self.started or (self.progress and self.progress.succeeded)
        native = self.spec.layout.native if self.spec else {}
        if not (has_run and self.members.waiting and any(it.is_enforced for it in native.values())):
            return []
        exist = Counter(pod.native_group for pod in self.members.all.values() if not pod.finished)
        short = {group for group, its in native.items() if its.is_enforced and exist[group] < its.min_count}
        return [uid for uid, pod in self.members.waiting.items() if pod.native_group in short] if short else []

    def has_enough_slots(self, booking: Booking) -> bool:
        """It is asked at every member's bind, and counting roles takes a pass, so a yes is kept while it holds."""
        basis = (quorum := self.quorum, booking.vacated, len(self.members.all), self.members.role_changes)
        if booking.enough_for != basis and quorum.met_by(booking.assigned):
            booking.enough_for = basis
        return booking.enough_for == basis

    def recorded_evidence(self) -> list[dict[str, Any]]:
        """Of the reasons that are written on it, which carry a predecessor's clocks."""
        carriers = [self.group] if self.group else self.members.all.values()
        records = (read_record(each.annotations.get(annotations.REASON)) for each in carriers)
        return [evidence for record in records if isinstance(evidence := record.get("evidence"), dict)]

    def without_slot(self) -> list[Pod]:
        return [pod for pod in self.placeable() if pod.uid not in self.assigned]

    def current_rank(self, now: float) -> Rank:
        # The lowest priority among the members, so that none of them outranks what it was given.
        pods = (self.members.waiting or self.members.all).values()
        created = min((pod.created for pod in pods), default=0)
        ran_before = self.started or self.members.succeeded or self.members.failed
        if self.group and self.group.created and not ran_before:
            created = self.group.created
        if self.members.waiting and not self.members.bound:
            # An empty PodGroup, or one early member, must not bank age for work that comes much later.
            complete = self.attempt.waiting_since or self._completed_at()
            created = max(created, complete - _CREATION_SECONDS)
        run, self.successors = self.run, self._successors(now)
        half_done = isinstance(run, PartlyBound) and bool(self.successors)
        tier = Tier(
            finishing=half_done or isinstance(self.phase, Committing),
            standing=self.standing,
            priority=min((pod.priority for pod in pods), default=0),
            below_minimum=isinstance(run, Started) and bool(self.successors),
        )
        return Rank(tier, seniority=(-created, -self._number))

    def _completed_at(self) -> float:
        times = sorted(pod.created for pod in self.members.waiting.values())
        return times[min(len(times), self.quorum.minimum) - 1]

    def _successors(self, now: float) -> Collection[str]:
        """None unless it lacks members. A gang that is partly bound must also be able to finish with them, in time."""
        run, quorum = self.run, self.quorum
        if not self.lost or isinstance(run, NotStarted):
            return ()
        if quorum.missing() <= 0:
            self.lost = self.lost if self.writing else LostMembers()
            return ()
        waiting = (pod for uid, pod in self.members.waiting.items() if uid not in self.writing)
        found = self.lost.successors(quorum.most_needed_first(waiting), now)
        if quorum.wholes:  # a segment that begins anew has that right only if all its members do
            found.intersection_update(quorum.ready(found.union(self.assigned)))
        may_finish = not isinstance(run, PartlyBound) or (now < run.outranks_until and quorum.met_by(found))
        return found if may_finish else ()

    def eligible(self, pods: list[Pod]) -> list[Pod]:
        """Those that may be planned at its rank. It mends its segments before it grows."""
        if self.successors:
            return [pod for pod in pods if pod.uid in self.successors]
        wholes = self.quorum.wholes if self.started else None
        return (wholes.mending(pods, self.assigned) if wholes else None) or pods

    def wanting_slots(self) -> tuple[list[Pod], int]:
        pods, needed = self.needing_a_plan()
        pods, quorum = self.eligible(pods), self.quorum
        if quorum.wholes:  # a subgroup is not cut
            needed = max(needed, len(quorum.first(pods, needed, self.assigned)))
        return pods, needed

    def needing_a_plan(self) -> tuple[list[Pod], int]:
        quorum = self.quorum
        pods = sorted(self.without_slot(), key=self._turn)
        pods, missing = quorum.most_needed_first(pods, self.assigned), quorum.missing(self.assigned)
        if not self.started:
            return pods, missing
        # Other members of a started gang need no plan: they go as lone pods do.
        needed = missing - self._yet_to_come(quorum, pods)
        return [pod for number, pod in enumerate(pods) if number < needed or self.seat(pod).topology], 1

    def _turn(self, pod: Pod) -> tuple[bool, int]:
        """Lowest ranks first, and otherwise the oldest."""
        return pod.uid not in self.successors, self.seat(pod).rank or 0

    def _yet_to_come(self, quorum: Quorum, pods: list[Pod]) -> int:
        """How many members the roles lack even with these. No other member can stand in for them."""
        return sum(quorum.missing_by_role([*self.assigned, *(pod.uid for pod in pods)]).values()) if quorum.roles else 0
