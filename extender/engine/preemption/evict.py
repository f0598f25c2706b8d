"""Carries an eviction out: holds the room, has the victims evicted, and waits until they have left."""

from dataclasses import dataclass
from functools import partial

from extender.cluster.scenario import Scenario
from extender.engine.admit.turns import Turns
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.holds.revoke import Revoker
from extender.engine.preemption.evictions import Evictions
from extender.engine.preemption.hearing import Hearing
from extender.engine.preemption.preempt import RETRY_SECONDS
from extender.engine.preemption.rollouts import Rollouts
from extender.engine.preemption.victims import Victims
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.phases import Preempting, Reserved
from extender.gangs.round import Round
from extender.gangs.verdict import Evict, Search
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Rank
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.planning.planner import still_fits
from extender.planning.rights import RECLAIM, RIGHTS
from extender.planning.victim_rights import RECLAIMING
from extender.planning.victims import Eviction
from extender.planning.view import Plan
from extender.planning.work import finish_within
from extender.quotas.reasons import who_borrows

_STEPS_OF_A_CHECK = 20_000


@dataclass(eq=False)
class Evictor(Part):
    booker: Booker
    revoker: Revoker
    turns: Turns
    victims: Victims
    evictions: Evictions
    rollouts: Rollouts
    hearing: Hearing

    def __post_init__(self) -> None:
        self._rounds: dict[Waiter, Round] = {}  # whose room is not clear yet
        self.hooks.room_opened.append(self._room_opened)
        self.hooks.reset.append(self._rounds.clear)

    def begin(self, waiter: Waiter, verdict: Evict) -> None:
        eviction, seconds = verdict.eviction, self.config.preemption.victim_wait_seconds
        if eviction.victims and self.hearing.defers(waiter, verdict.request):
            return
        self.make_way(eviction.plan, waiter.owner, waiter.rank)
        self.booker.drop_drain(waiter)
        if isinstance(waiter, AlikePods):
            waiter = self.turns.waiters.single_out(waiter.head)
            waiter.attempt.verdict = verdict
        current = Round(
            waiter.owner,
            {pod.uid: pod for pod in eviction.victims},
            f"to make room for {waiter}" + ", with room kept on another node" * bool(eviction.moves),
            right=verdict.right,
            past_budgets=verdict.past_budgets,
            grounds=eviction.grounds,
            awaited=self._awaited_for(eviction),
        )
        if isinstance(waiter, AlikePods):
            hold = self._hold(waiter, verdict, current)
        else:
            assert isinstance(waiter, Gang)
            hold = self._book(waiter, verdict, current)
        self._rounds[waiter], self.cluster.ledger.cleared[hold] = current, None
        for pod, node in eviction.moves.items():
            self.rollouts.keep_for_successor(pod, node, hold.rank.of_a_drain, seconds, current.is_wanted)
        if current.victims and (target := waiter.status_target()):
            recorded = partial(self._recorded, waiter, current, self.timers.now())
            helps = partial(self._would_still_help, waiter, hold, eviction.plan)
            preemptor, priority = next(iter(verdict.request.members)), hold.rank.tier.priority
            self.evictions.preempt(current, target, preemptor, priority, helps, recorded)
        current.changed()

    def make_way(self, found: Plan, owner: object, rank: Rank) -> None:
        """A lower tier would commit into the room that the plan counts on, and more pods would have to go."""
        for slot in [slot for node in found.nodes for slot in self.cluster.ledger.slots_on(node)]:
            hold = slot.hold
            if hold.rank.tier < rank.tier and hold.owner is not owner and not hold.kind.ahead_of_room:
                self.revoker.take(slot, "a higher priority is clearing it")

    def victims_of(self, waiter: Waiter) -> list[Pod]:
        current = self._rounds.get(waiter)
        return list(current.victims.values()) if current and current.is_wanted() else []

    def is_ending(self, gang: Gang) -> bool:
        return self.victims.is_ending(gang)

    def tend_gang(self, gang: Gang, phase: Preempting) -> None:
        """When the room is free, the permit clock starts."""
        if self._has_cleared(gang, phase.booking.hold, phase.round):
            assert gang.spec
            phase.booking.restart(self.timers.now(), gang.spec.timeout)
            gang.enter(Reserved(phase.booking), gang.cause)
            self.work.reconcile(gang)

    def _book(self, gang: Gang, verdict: Evict, current: Round) -> Hold:
        if current.reclaims:
            gang.rank = gang.rank.reclaiming
            gang.standing = gang.rank.tier.standing
        phase = Preempting(self.booker.new_booking(gang, self.config.preemption.victim_wait_seconds), current)
        current.is_wanted, current.changed = lambda: gang.phase is phase, lambda: self.work.reconcile(gang)
        gang.enter(phase, gang.cause)
        self.booker.book(gang, verdict.request, verdict.eviction.plan)
        return phase.booking.hold

    def _hold(self, single: AlikePods, verdict: Evict, current: Round) -> Hold:
        node, seconds = verdict.eviction.plan.placements[0].node, self.config.preemption.victim_wait_seconds
        hold = self.turns.placer.hold(single.head, node, HoldKind.PREEMPTING, seconds)
        if current.reclaims:
            self.cluster.ledger.regrade(hold, hold.kind, hold.rank.reclaiming)
        current.is_wanted, current.changed = lambda: bool(hold.slots), lambda: self._tend_pod(single, hold, current)
        return hold

    def _tend_pod(self, single: AlikePods, hold: Hold, current: Round) -> None:
        """When the room is free, the pod is woken, and has as long to come as a gang has."""

        def missed() -> None:
            if hold.slots:
                # If it had the room and did not start, more victims would not help either.
                had_room = not self.cluster.ledger.shortages(node, hold.slots)
                single.attempt.preemption.futile = had_room and bool(current.victims)
                self.turns.placer.let_go(single.head.uid)

        if hold.slots and self._rounds.get(single) is current and self._has_cleared(single, hold, current):
            node, single.cause = next(iter(hold.slots)).node, None
            if self.cluster.ledger.shortages(node, hold.slots):
                self._give_up(single, "")  # another scheduler's pod has taken the room
                return
            hold.has_cleared = True
            self.turns.invite(single.head, node)
            when = min(self.timers.now() + self.config.gangs.timeout_seconds, hold.deadline)
            self.timers.at(("hold", single.head.uid), when, missed, single)

    def _has_cleared(self, waiter: Waiter, hold: Hold, current: Round) -> bool:
        """If not, the waiter is told whom it waits for, or loses the room if they will not leave."""
        pods, doomed = self.cluster.pods, self.victims.doomed()
        current.awaited = awaited = {uid for uid in current.awaited if self.cluster.ledger.node_of(uid)}
        if not current.unconfirmed and (not (awaited or self._claims_linger(hold)) or self._fits_already(waiter, hold)):
            self._rounds.pop(waiter, None)
            return True
        # One that is neither was the victim of someone else, who has gone.
        if not all(uid in doomed or pods[uid].terminating for uid in awaited):
            self._give_up(waiter, f"{waiter} counted on a pod that is no longer leaving")
            return False
        waiter.cause = Reason(
            Code.PREEMPTING,
            f"{waiter} is waiting for pods to leave the room that is kept for it",
            {"leaving": some_of((str(pods[uid]) for uid in awaited), 10), **NODES_WOULD_NOT_HELP}
            | ({"evictionRefused": current.objection} if current.objection else {})
            | self._reclaim_evidence(current),
            "Wait for their grace periods to end.",
        )
        return False

    def _give_up(self, waiter: Waiter, why: str) -> None:
        if isinstance(waiter, Gang):
            self.booker.release(waiter, Reason(Code.QUEUED, why))
        elif isinstance(waiter, AlikePods):
            waiter.attempt.backoff.note_release(self.timers.now(), at_least=0)
            self.turns.placer.let_go(waiter.head.uid)

    def _room_opened(self) -> None:
        for waiter, current in list(self._rounds.items()):
            if current.is_wanted():
                current.changed()
            else:
                del self._rounds[waiter]

    def _recorded(self, waiter: Waiter, current: Round, at: float, objection: str) -> None:
        memory = waiter.attempt.preemption
        if not objection:
            memory.evicted, memory.rounds = (at, set(current.victims)), memory.rounds + 1
            return
        failed = Search(0, self.timers.now() + RETRY_SECONDS, {current.right.key: objection})
        memory.searches = {right.key: failed for right in RIGHTS}
        self._give_up(waiter, f"{waiter} has evicted nobody yet, and will try again")

    def _awaited_for(self, eviction: Eviction) -> set[str]:
        """Besides the victims, the plan counts on pods that were leaving already."""
        doomed = self.victims.doomed()
        residents = (pod for node in eviction.plan.nodes for pod in self.cluster.ledger.residents(node).values())
        going = (pod for pod in residents if self.victims.is_going(pod) or pod.uid in doomed)
        return {pod.uid for pod in (*eviction.victims, *eviction.leaving, *going)}

    def _reclaim_evidence(self, current: Round) -> dict[str, str]:
        if not (current.reclaims and current.grounds):
            return {}
        borrowers = who_borrows(self.cluster.quotas, current.grounds.contested)
        return {"quota": current.grounds.quota, **borrowers, RECLAIM.key: RECLAIMING}

    def _claims_linger(self, hold: Hold) -> bool:
        """A controller frees a resource claim some time after its last pod has gone."""
        ledger = self.cluster.ledger
        nodes = {slot.node for slot in hold.slots} if ledger.devices.grants else ()
        grants = (grant for node in nodes for grant in ledger.devices.grants_on(node))
        return any(grant.users and not any(map(self.cluster.dra.keys_of, grant.users)) for grant in grants)

    def _would_still_help(self, waiter: Waiter, hold: Hold, found: Plan) -> bool:
        """During the dry runs the work may have gone, or another scheduler's pod may have taken its other room."""
        if len(hold.slots) < len(found.placements) or (isinstance(waiter, Gang) and not waiter.members.waiting):
            return False
        if waiter.unknown_cause:
            return False
        held = (slot for each in self.cluster.ledger.holds for slot in each.slots)
        view = self.booker.planner.view(waiter, Scenario(self.cluster).without([*held, *self.victims.leaving()]), ())
        fits = finish_within(still_fits(found.placements, view), _STEPS_OF_A_CHECK)
        return fits is not False

    def _fits_already(self, waiter: Waiter, hold: Hold) -> bool:
        """Whether the plan holds beside what others hold, although some pods have yet to leave."""
        slots, ledger = list(hold.slots), self.cluster.ledger
        if any(ledger.shortages(slot.node, [slot]) for slot in slots):
            return False
        view = self.booker.planner.view(waiter, Scenario(self.cluster).without(slots).for_tier(hold.rank.tier), ())
        return bool(finish_within(still_fits([slot.placement for slot in slots], view), _STEPS_OF_A_CHECK))
