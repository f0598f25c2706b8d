"""Chooses for whom nodes drain, and which, in the order of precedence."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster.scenario import Scenario
from extender.engine.admit.decide import Decider
from extender.engine.calendar.book import OVERDUE_SECONDS, Candidate, DrainBook, holds_of
from extender.engine.calendar.idling import Idling
from extender.engine.calendar.outlook import Outlook
from extender.engine.calendar.recall import Recalls
from extender.engine.calendar.records import DrainRecords
from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.stepper import Job, spending
from extender.gangs.verdict import Drain, Objection, Verdict, Wait, waiting_fields
from extender.ledger.holds import Standing
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis
from extender.objects.pods import format_time
from extender.objects.reasons import Trait, some_of
from extender.planning.drain import Opening, usable_nodes
from extender.planning.work import Work, cost_of_pass
from extender.rules.registry import doubts

_MOST_OF_A_TEAM = 32
_WAITERS_AT_A_TIME = 500
_MOST_IN_VAIN = 16  # kinds of one team's work in one pool, in one review, for which no nodes can drain
_UNUSED_SECONDS = 60  # for a lone pod to take the room that has drained for it


@dataclass(slots=True)
class Review:
    """What has been settled so far."""

    layout: int  # of the table of nodes, to which the masks belong
    due: list[Candidate] = field(default_factory=list)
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
        return max(candidate.since + self.config.claims.after_seconds, candidate.paused_until)

    def jobs(self, review: Review) -> Iterator[Job]:
        yield Job(None, self._sort(review))
        for number, candidate in enumerate(review.due, 1):
            if not number % _WAITERS_AT_A_TIME:
                yield Job(None, spending(10 * _WAITERS_AT_A_TIME))
            if self.has_its_turn(candidate, review):
                yield Job(candidate.waiter, self._choose(candidate, review))
            elif candidate.granted_at is not None:
                self._settle(candidate, None, review)

    def has_its_turn(self, candidate: Candidate, review: Review) -> bool:
        if sum(self._compete(it, candidate) for it in self._rivals(candidate, review)) >= self.config.claims.max:
            return False
        if candidate.slots:
            return True
        team, in_vain = self.shares.team_of(candidate.pod), review.in_vain.get(self._pool(candidate, review), ())
        is_tried = len(in_vain) >= _MOST_IN_VAIN or _kind(candidate) in in_vain
        return not is_tried and sum(self.shares.team_of(it.pod) == team for it in review.ahead) < _MOST_OF_A_TEAM

    def _rivals(self, candidate: Candidate, review: Review) -> list[Candidate]:
        """A drain is in its way only if it could take any of its nodes, and none is for longer than a day."""
        usable, since = self.usable(candidate, review), self.timers.now() - OVERDUE_SECONDS
        return [it for it, theirs in review.ahead.items() if (it.granted_at or 0) > since and theirs[usable].all()]

    def _compete(self, one: Candidate, other: Candidate) -> bool:
        return not (one.lacks_quota or other.lacks_quota) or self.book.share_a_max(one.pod, other.pod)

    def usable(self, candidate: Candidate, review: Review) -> Mask:
        if (kind := tuple(candidate.demand)) not in review.usable:
            review.usable[kind] = usable_nodes(candidate.demand, Scenario(self.cluster))
        return review.usable[kind]

    def _pool(self, candidate: Candidate, review: Review) -> Hashable:
        return (self.shares.team_of(candidate.pod), self.usable(candidate, review).tobytes())

    def _sort(self, review: Review) -> Work[None]:
        keys, now = {}, self.timers.now()
        for waiter, candidate in list(self.book.candidates.items()):
            if self.book.candidates.get(waiter) is not candidate:
                continue
            if waiter.attempt.waiting_since != candidate.since:
                self.book.remove(waiter)
            elif waiter not in self.queue:
                self.book.drop(candidate)
            elif not self.config.claims.enabled:
                pass
            elif (due := self.due_at(candidate)) > now:
                review.again_at = min(review.again_at, due)
            elif candidate.slots or waiter.revision == candidate.revision:
                keys[candidate] = self.book.precedence(candidate)
                if tuple(candidate.demand) not in review.usable:
                    self.usable(candidate, review)
                    yield 8 * len(candidate.demand) * cost_of_pass(self.cluster.nodes)
            else:  # it has changed and has no slot left; it is noted again when the queue comes to it
                self.book.drop(candidate)
            yield 15
        if self.cluster.quotas.enforced:
            yield from self._demote_the_younger(keys)
        review.due = sorted(keys, key=keys.__getitem__, reverse=True)

    def _demote_the_younger(self, keys: dict[Candidate, Any]) -> Work[None]:
        """Its min gives no waiter a drain before an older one of its own quota."""
        oldest: dict[str, Candidate] = {}
        for candidate in sorted(keys, key=lambda it: (-it.rank.tier.priority, it.since)):
            tier, quota = candidate.rank.tier, self.cluster.quotas.of(candidate.pod)
            if quota and tier.standing is Standing.ORDINARY:
                oldest.setdefault(quota.name, candidate)
            elif quota and quota.name in oldest and tier.standing is Standing.ENTITLED and not candidate.is_promised:
                keys[candidate] = self.book.precedence(candidate, candidate.rank.standing(Standing.ORDINARY))
            yield 5

    def _is_admissible(self, candidate: Candidate, review: Review) -> bool:
        waiter = candidate.waiter
        if not self.book.is_waiting(candidate) or waiter.wanting_slots()[1] <= 0:
            return False
        objection = self.decider.objection(waiter, Scenario(self.cluster).opening(holds_of(self.book.draining)))
        # Once its quota has room, it keeps that until it is its turn to have nodes drain.
        is_behind = sum(not it.lacks_quota for it in self._rivals(candidate, review)) >= self.config.claims.max
        keeps_quota = candidate.lacks_quota and bool(candidate.slots) and is_behind
        self.book.note_quota(candidate, lacks=objection is not None or keeps_quota)
        return _waiting_lifts(objection)

    def _choose(self, candidate: Candidate, review: Review) -> Work[None]:
        opening, view, usable = None, None, self.usable(candidate, review)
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
            candidate.has_doubts = any(doubts(shape, view.scenario) for shape in candidate.demand)
            review.ahead[candidate] = usable
            review.watch_at = min(review.watch_at, self.recalls.from_drain(candidate.waiter, opening, view))

    def _is_paused(self, candidate: Candidate, opening: Opening, review: Review) -> bool:
        now, team, usable = self.timers.now(), self.shares.team_of(candidate.pod), self.usable(candidate, review)
        holders = {self.shares.team_of(each.pod) for each in opening.in_the_way if candidate.was_there_first(each)}
        candidate.is_charged = opening.basis is not Basis.DEADLINE or team in holders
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
        usable, nodes = self.usable(candidate, review), self.cluster.nodes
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
        before = ledger.openings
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
    return (frozenset(candidate.demand.items()), lifetimes, candidate.rank.tier, waiter.has_history and waiter)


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
