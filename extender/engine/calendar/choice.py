"""Chooses for whom nodes drain, and which, in the order of precedence."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from extender.cluster.scenario import Scenario
from extender.engine.admit.decide import Decider
from extender.engine.calendar.book import OVERDUE_SECONDS, Candidate, DrainBook, holds_of
from extender.engine.calendar.contenders import Contenders
from extender.engine.calendar.idling import Idling
from extender.engine.calendar.outlook import Outlook
from extender.engine.calendar.recall import Recalls
from extender.engine.calendar.records import DrainRecords
from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.stepper import Job, spending
from extender.gangs.lanes import Need
from extender.gangs.verdict import Drain, Objection, Verdict, Wait, waiting_fields
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis
from extender.objects.pods import format_time
from extender.objects.reasons import Trait, some_of
from extender.objects.shapes import Demand
from extender.planning.drain import Opening, usable_nodes
from extender.planning.work import Work
from extender.rules.registry import doubts

_MOST_OF_A_TEAM = 32
_MOST_FOR_QUOTAS = 32  # drains for room in a quota, which do not compete with one another
_MOST_IN_VAIN = 16  # kinds of one team's work in one pool, in one review, for which no nodes can drain
_UNUSED_SECONDS = 60  # for a lone pod to take the room that has drained for it


@dataclass(slots=True)
class Review:
    """What has been settled so far."""

    layout: int  # of the table of nodes, to which the masks belong
    any_due: bool = False
    for_quotas: int | None = None  # how many drains for room in a quota stand, once they have been counted
    ahead: dict[Candidate, Mask] = field(default_factory=dict)  # those with drains, and the nodes that each could use
    usable: dict[Hashable, Mask] = field(default_factory=dict)
    in_vain: defaultdict[Hashable, set[Hashable]] = field(default_factory=lambda: defaultdict(set))
    again_at: float = math.inf  # when a waiter's time comes
    watch_at: float = math.inf  # when a drain has to be looked at
    openings: int = 0  # of the ledger, that are its own doing


@dataclass(eq=False)
class DrainChoice(Part):
    decider: Decider
    book: DrainBook
    outlook: Outlook
    idling: Idling
    recalls: Recalls
    records: DrainRecords

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        """Whether nodes do drain for it is for the review to say, which sees all that wait."""
        yield 1
        if not _waiting_lifts(verdict.objection) or verdict.reason.has(Trait.LASTING) or not blocked.request.demand:
            return verdict
        evidence = _evidence(self.book.candidates.get(blocked.waiter))
        return Drain(**waiting_fields(verdict), request=blocked.request).noting(**evidence)

    def due_at(self, candidate: Candidate) -> float:
        patience = 0 if candidate.rank.expedited else self.config.claims.after_seconds
        return max(candidate.since + patience, candidate.paused_until)

    def jobs(self, review: Review) -> Iterator[Job]:
        contenders = Contenders(self.env, self.book, partial(self._is_due, review), partial(self._has_place, review))
        for candidate in contenders:
            if candidate is None:
                yield Job(None, spending(contenders.take_steps()))
            elif self._stands(candidate):
                review.ahead[candidate] = self.usable(candidate.demand, review)
            elif self.has_its_turn(candidate, review):
                yield Job(candidate.waiter, self._choose(candidate, review))
            elif candidate.granted_at is not None:
                self._settle(candidate, None, review)
            elif not candidate.waiter.has_history:
                contenders.pass_over_its_lane()

    def has_its_turn(self, candidate: Candidate, review: Review) -> bool:
        if sum(self._compete(it, candidate) for it in self._rivals(candidate.demand, review)) >= self.config.claims.max:
            return False
        if candidate.slots:
            return True
        if candidate.lacks_quota and candidate.granted_at is None and not self._has_place_for_a_quota(review):
            return False
        team, in_vain = self.shares.team_of(candidate.pod), review.in_vain.get(self._pool(candidate, review), ())
        is_tried = len(in_vain) >= _MOST_IN_VAIN or _kind(candidate) in in_vain
        return not is_tried and sum(self.shares.team_of(it.pod) == team for it in review.ahead) < _MOST_OF_A_TEAM

    def _rivals(self, demand: Demand, review: Review) -> list[Candidate]:
        """A drain is in its way only if it could take any of its nodes, and none is for longer than a day."""
        usable, since = self.usable(demand, review), self.timers.now() - OVERDUE_SECONDS
        return [it for it, theirs in review.ahead.items() if (it.granted_at or 0) > since and theirs[usable].all()]

    def _compete(self, one: Candidate, other: Candidate) -> bool:
        return not (one.lacks_quota or other.lacks_quota) or self.book.share_a_max(one.pod, other.pod)

    def usable(self, demand: Demand, review: Review) -> Mask:
        if (kind := tuple(demand)) not in review.usable:
            review.usable[kind] = usable_nodes(demand, Scenario(self.cluster))
        return review.usable[kind]

    def _pool(self, candidate: Candidate, review: Review) -> Hashable:
        return (self.shares.team_of(candidate.pod), self.usable(candidate.demand, review).tobytes())

    def _is_due(self, review: Review, candidate: Candidate) -> bool:
        waiter = candidate.waiter
        if waiter.attempt.waiting_since != candidate.since:
            self.book.remove(waiter)
        elif waiter not in self.queue:
            self.book.drop(candidate)
        elif not self.config.claims.enabled:
            pass
        elif (due := self.due_at(candidate)) > self.timers.now():
            review.again_at = min(review.again_at, due)
        elif candidate.slots or waiter.revision == candidate.revision:
            review.any_due = True
            return True
        else:  # it has changed and has no slot left; it is noted again when the queue comes to it
            self.book.drop(candidate)
        return False

    def _has_place(self, review: Review, need: Need) -> bool:
        """Whether any of those with this need could have its turn."""
        if need.is_barred and need.is_barred():
            return bool(need.pods) and self._has_place_for_a_quota(review)
        rivals = self._rivals(dict(need.pods), review)
        return sum(not each.lacks_quota for each in rivals) < self.config.claims.max

    def _has_place_for_a_quota(self, review: Review) -> bool:
        if review.for_quotas is None:
            since = self.timers.now() - OVERDUE_SECONDS
            review.for_quotas = sum(it.lacks_quota and (it.granted_at or 0) > since for it in self.book.draining)
        return review.for_quotas < _MOST_FOR_QUOTAS

    def _stands(self, candidate: Candidate) -> bool:
        """A drain for room in a quota is not chosen again each time that another quota's pod starts or ends."""
        facts, until = candidate.stands
        return self.timers.now() < until and facts == self._facts_of(candidate)

    def _facts_of(self, candidate: Candidate) -> Hashable:
        quotas, waiter = self.cluster.quotas, candidate.waiter
        use = [quotas.used.of(level, name) for level in quotas.assign(candidate.pod).path for name in level.max]
        own = (waiter.revision, waiter.rank, waiter.drain and len(waiter.drain.slots))
        return (*own, *use, quotas.version, self.cluster.nodes.version, *self.cluster.ledger.booked)

    def _is_admissible(self, candidate: Candidate, review: Review) -> bool:
        waiter = candidate.waiter
        if not self.book.is_waiting(candidate) or waiter.wanting_slots()[1] <= 0:
            return False
        objection = self.decider.objection(waiter, Scenario(self.cluster).opening(holds_of(self.book.draining)))
        # Once its quota has room, it keeps that until it is its turn to have nodes drain.
        is_behind = sum(not it.lacks_quota for it in self._rivals(candidate.demand, review)) >= self.config.claims.max
        keeps_quota = candidate.lacks_quota and candidate.granted_at is not None and is_behind
        self.book.note_quota(candidate, lacks=objection is not None or keeps_quota)
        return _waiting_lifts(objection)

    def _choose(self, candidate: Candidate, review: Review) -> Work[None]:
        opening, view, usable = None, None, self.usable(candidate.demand, review)
        if usable.any() and self._is_admissible(candidate, review) and self.has_its_turn(candidate, review):
            others = self.book.draining
            behind = holds_of(it for it in others if it not in review.ahead or not self._compete(it, candidate))
            scenario = Scenario(self.cluster).opening(behind).for_tier(candidate.rank.tier)
            changes = self.cluster.ledger.changes
            opening, view = yield from self.outlook.find(candidate, scenario, usable)
            if changes != self.cluster.ledger.changes and not self._is_admissible(candidate, review):
                opening = None
            elif opening is None:
                review.in_vain[self._pool(candidate, review)].add(_kind(candidate))
        if self.book.candidates.get(candidate.waiter) is not candidate:
            return
        if opening and (not self.book.is_waiting(candidate) or self._is_paused(candidate, opening, review)):
            opening = None
        self._settle(candidate, opening, review)
        if opening and view:
            candidate.is_promised = self._may_promise(candidate, opening, review)
            candidate.promised_for = opening.at if candidate.is_promised else candidate.promised_for
            candidate.has_doubts = bool(candidate.waiter.unknown_cause) or any(
                doubts(shape, view.scenario) for shape in candidate.demand
            )
            review.ahead[candidate] = usable
            recall_at = self.recalls.from_drain(candidate.waiter, opening, view)
            review.watch_at = min(review.watch_at, recall_at)
            if candidate.lacks_quota and opening.in_the_way and not self.recalls.spells.exist:
                candidate.stands = (self._facts_of(candidate), self.timers.now() + self.config.claims.renew_seconds)

    def _is_paused(self, candidate: Candidate, opening: Opening, review: Review) -> bool:
        now, team, usable = self.timers.now(), self.shares.team_of(candidate.pod), self.usable(candidate.demand, review)
        holders = {self.shares.team_of(each.pod) for each in opening.in_the_way if candidate.was_there_first(each)}
        candidate.is_charged = not candidate.rank.expedited and (opening.basis is not Basis.DEADLINE or team in holders)
        is_safe = not candidate.is_charged or (candidate.is_promised and opening.basis is Basis.DEADLINE)
        if not is_safe and not self.idling.seconds_left(candidate, usable):
            candidate.paused_until, candidate.idled = self.idling.recovers_at(candidate, usable), True
        elif opening.in_the_way or candidate.waiter.ways.together:
            candidate.ready_since = None
            return False
        else:  # The scheduler may refuse a lone pod for what Gangway cannot see. A gang has its timeout for that.
            candidate.ready_since = candidate.ready_since or now
            if now < candidate.ready_since + _UNUSED_SECONDS:
                review.watch_at = min(review.watch_at, candidate.ready_since + _UNUSED_SECONDS)
                return False
            candidate.paused_until = now + max(now - candidate.since, _UNUSED_SECONDS)
        review.again_at = min(review.again_at, candidate.paused_until)
        return True

    def _may_promise(self, candidate: Candidate, opening: Opening, review: Review) -> bool:
        """Only ends that are enforced are in its way, nobody ahead wants its nodes, and it will not be paused."""
        usable, nodes = self.usable(candidate.demand, review), self.cluster.nodes
        own = nodes.rows(opening.plan.nodes)
        ahead = (theirs for it, theirs in review.ahead.items() if self._compete(it, candidate))
        is_contested = candidate.lacks_quota or any(theirs[own].any() for theirs in ahead)
        has_devices = any(nodes.allocatable[name][own].any() for name in nodes.devices)
        if (
            opening.basis is not Basis.DEADLINE
            or is_contested
            or (has_devices and self.book.yields_to_devices(candidate))
        ):
            return False
        seconds = opening.at - self.timers.now()
        return (
            candidate.is_promised or not candidate.is_charged or self.idling.covers(candidate, usable, max(seconds, 0))
        )

    def _settle(self, candidate: Candidate, opening: Opening | None, review: Review) -> None:
        ledger, waiter = self.cluster.ledger, candidate.waiter
        before, review.for_quotas, candidate.stands = ledger.openings, None, (None, 0)
        self.book.put(candidate, opening) if opening else self.book.drop(candidate)
        review.openings += ledger.openings - before
        if cause := waiter.cause:
            evidence = {key: it for key, it in cause.evidence.items() if key not in _EVIDENCE} | _evidence(candidate)
            if evidence != cause.evidence:
                waiter.cause = replace(cause, evidence=evidence)
                self.work.publish(waiter)
        self.records.publish(waiter)


def _waiting_lifts(objection: Objection | None) -> bool:
    return objection is None or objection.evictions_lift


def _kind(candidate: Candidate) -> Hashable:
    waiter, lifetimes = candidate.waiter, frozenset(pod.lifetime for pod in candidate.examples)
    return (frozenset(candidate.demand.items()), lifetimes, candidate.rank.lead, waiter.has_history and waiter)


_EVIDENCE = ("claimed", "claimedNodes", "claimPaused", "claimsAgainAt")
_IDLED = "its team's waiting has kept a fifth of these nodes idle today, so none drain for it for now"


def _evidence(candidate: Candidate | None) -> dict[str, str]:
    if candidate and candidate.slots and candidate.lacks_quota:
        return {"claimed": "the room that comes free in its quota"}
    if nodes := candidate and {slot.node for slot in candidate.slots}:
        return {"claimedNodes": some_of(nodes, 8)}
    if candidate and candidate.idled:
        return {"claimPaused": _IDLED, "claimsAgainAt": format_time(candidate.paused_until)}
    return {}
