"""Pods that are placed one by one: those outside gangs, and further members of a gang that has started."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.dra.pod_requests import MATCHING
from extender.engine.effects import Outcome, Result
from extender.engine.env import Part
from extender.engine.filter_result import FilterResult
from extender.engine.pods.candidate_nodes import CandidateNodes, narrowed, narrowed_to
from extender.engine.writes.binder import Binder
from extender.gangs.placeholders import consume
from extender.gangs.protection import protection
from extender.ledger.holds import Hold, HoldKind, Slot, Tier
from extender.ledger.nodes import Floats, Ints, Mask
from extender.objects.pods import Pod
from extender.objects.quantity import without_claims
from extender.objects.reasons import Code, Reason
from extender.objects.reservations import Reservation
from extender.objects.shapes import Placement, shape_of
from extender.policies.base import Refusal, ScoreRequest
from extender.rules.node_resources_fit import shortages
from extender.rules.quota_limits import QUOTA_LIMITS
from extender.rules.registry import AFTER_THE_SCHEDULER, RULES, node_refusals, passing, refusals

TURN_SECONDS = 10  # for a pod that has been woken to come through the scheduler's backoff and queue
_PICK_SECONDS = 2  # from filter to bind takes milliseconds, unless a volume is being provisioned
_DOUBT_SECONDS = 30  # for the watch to show whether a Binding with a lost reply was applied

ROOM_HELD = Reason(
    Code.ROOM_HELD,
    "the free room is held for a gang or pod of equal or higher priority",
    remedy="Wait; `gangway gangs` shows who holds it.",
)

_CLEARED_ELSEWHERE = Reason(Code.PREEMPTING, "pods are leaving another node for this one", remedy="Wait.")


@dataclass(eq=False)
class Placer(Part):
    binder: Binder

    def __post_init__(self) -> None:
        self._by_hand = self.config.by_hand
        self._holds: dict[str, Hold] = {}
        self.denied: dict[str, str] = {}  # pending pods whose latest Binding the API server refused, and why
        self.hooks.reset.append(self.denied.clear)

    def filter(self, pod: Pod, offer: CandidateNodes, further: Iterable[Refusal] = ()) -> FilterResult:
        """This only advises. The next filter call can overtake a bind, so bind checks again."""
        scenario = self.scenario_for(pod)
        result, rows = offer.result(chain(self._refusals(pod, scenario), further))
        if not len(rows) or not self._may_pick(pod, rows):
            return self._without_suspects(pod, result, rows, scenario)
        node = self.cluster.nodes.names[rows[self.scores(pod, rows, scenario).argmax() if len(rows) > 1 else 0]]
        cleared = self._cleared_for(pod)
        if cleared != node and not (cleared and self._holds[pod.uid].kind is HoldKind.NOMINATED):
            self.hold(pod, node, HoldKind.PICKED, _PICK_SECONDS, self.lenders(pod, node))
        return narrowed(result, node)

    def usable(self, pod: Pod, *, every_rule: bool = True) -> Mask:
        """Without `every_rule`, the nodes that filter would pass if the scheduler offered them."""
        scenario = self.scenario_for(pod)
        usable = passing(self.cluster.nodes, self._refusals(pod, scenario, every_rule=every_rule))
        if every_rule and usable.any():  # also those that depend on its neighbours
            shape = Shaper(self.cluster, [pod]).shape(pod)
            usable &= passing(self.cluster.nodes, refusals(shape, scenario, {shape: 1}))
        return usable

    def best_node(self, pod: Pod, among: Mask) -> str | None:
        rows = np.flatnonzero(among)
        return self.cluster.nodes.names[rows[self.scores(pod, rows).argmax()]] if len(rows) else None

    def bind(self, pod: Pod, node: str) -> None:
        row, objections = self.cluster.nodes.index[node], self._refusals(pod, self.scenario_for(pod))
        if reason := next((reason for refused, reason in objections if refused[row]), None):
            self.let_go(pod.uid)
            self.binder.refuse(pod.uid, reason)
            return

        gang, lenders = self.gangs.of(pod.uid), self.lenders(pod, node)

        def finish(outcome: Outcome, failure: Reason | None) -> None:
            current = self.cluster.pods.get(pod.uid)
            if failure and outcome.result is Result.UNKNOWN and current and current.pending and self.work.active:
                self.hold(current, node, HoldKind.PICKED, _DOUBT_SECONDS, lenders)
            if failure and outcome.result is Result.REFUSED and current and current.pending:
                self.denied[pod.uid] = outcome.message
            self._room_changed(pod.uid)
            if gang:
                gang.writing.discard(pod.uid)
                self.work.reconcile(gang)

        self.binder.write(pod, node, finish, protection(self.config, gang, pod), lenders=lenders)
        self.let_go(pod.uid, filled_on=node)
        self._room_changed(pod.uid)
        if gang:
            if kept := gang.kept_for(pod):
                consume(self.cluster.ledger, kept, pod.requests, node)
            gang.writing.add(pod.uid)

    def hold(self, pod: Pod, node: str, kind: HoldKind, seconds: float, lenders: Sequence[Hold] = ()) -> Hold:
        rank = self.cluster.rank_of(pod)
        self.let_go(pod.uid, filled_on=node)
        hold = self._holds[pod.uid] = Hold(pod, kind, rank, self.timers.now() + seconds, lenders=lenders)
        self.cluster.ledger.book(Slot(hold, Placement(shape_of(pod), node)))
        self.timers.at(("hold", pod.uid), hold.deadline, lambda: self.let_go(pod.uid), pod.uid)
        self._room_changed(pod.uid)
        return hold

    def let_go(self, uid: str, filled_on: str = "") -> None:
        if hold := self._holds.pop(uid, None):
            self.timers.cancel(("hold", uid))
            for slot in list(hold.slots):
                self.cluster.ledger.cancel(slot, filled=slot.node == filled_on)
            self._room_changed(uid)

    def reset(self) -> None:
        for uid in list(self._holds):
            self.let_go(uid)

    def forget_holds(self) -> None:
        """The ledger has been rebuilt without them."""
        self._holds.clear()

    def scenario_for(self, pod: Pod, *, at_once: bool = True) -> Scenario:
        """The room that is held for this very pod is free to it, and if it starts at once, what drains lend it."""
        return Scenario(self.cluster).opening(self.open_holds(pod, at_once=at_once))

    def slot_of(self, uid: str) -> Slot | None:
        return next(iter(self._holds[uid].slots), None) if uid in self._holds else None

    def open_holds(self, pod: Pod, *, at_once: bool = True) -> list[Hold]:
        gang, alike = self.gangs.of(pod.uid), self.lone.of(pod.uid)
        holds = [self._holds.get(pod.uid), gang and gang.kept_for(pod), alike and alike.drain]
        holds += self.hooks.open_to(pod, None)
        holds += self.hooks.lent_to(pod, None) if at_once else ()
        return [hold for hold in holds if hold]

    def lenders(self, pod: Pod, node: str) -> Sequence[Hold]:
        """The drains and spares whose room it takes there. One that came after it got the node has lent it nothing."""
        if (slot := self.slot_of(pod.uid)) and slot.node == node:
            return slot.hold.lenders
        ledger = self.cluster.ledger
        return self.hooks.lent_to(pod, None, [node]) if ledger.drains or ledger.spares else ()

    def _room_changed(self, uid: str) -> None:
        """A pod is in the queue only while it has no room."""
        if (alike := self.lone.of(uid)) and alike.head.uid == uid:
            self.queue.discard(alike)
            self.work.reconcile(alike)

    def _refusals(self, pod: Pod, scenario: Scenario, *, every_rule: bool = False) -> Iterator[Refusal]:
        ledger = self.cluster.ledger
        rules = RULES if every_rule or self._by_hand else AFTER_THE_SCHEDULER
        yield from node_refusals(shape_of(pod, self.cluster.volumes.needs(pod)), self.cluster, rules)
        if (hold := self._holds.get(pod.uid)) in ledger.cleared and hold:
            # Whoever evicts takes its victims' room, whatever else its new rank would let it have.
            elsewhere = self.cluster.nodes.live.copy()
            elsewhere[self.cluster.nodes.rows(slot.node for slot in hold.slots)] = False
            yield Refusal(elsewhere, _CLEARED_ELSEWHERE)
        if pod.constraints.devices.problem is MATCHING:
            yield Refusal(self.cluster.nodes.live, MATCHING)
        # The scheduler never gives a claim's device twice, so our count overrules it only where we hold room.
        trusted = bool(pod.constraints.devices.claims) and rules is AFTER_THE_SCHEDULER
        unused = ledger.unused_room()
        yield from shortages(unused, without_claims(pod.requests) if trusted else pod.requests)
        if len(ledger.holds) > (self._holds.get(pod.uid) in ledger.holds):  # at bind, mostly there is only its own
            tier = self.cluster.rank_of(pod).tier
            room = scenario.for_tier(tier).room
            held = ~room.fits(pod.requests)
            if trusted:
                held &= room.free("pods") < unused.free("pods")
            own = self.slot_of(pod.uid)
            if own and not own.hold.lenders and (row := self.cluster.nodes.index.get(own.node)) is not None:
                # The room is its own, even if a drain has come to wait for it. Only a higher priority may take it.
                equals = [it for it in ledger.drains if it.is_raised and it.rank.tier.priority <= tier.priority]
                beside_higher = scenario.opening(equals).for_tier(tier._replace(below_minimum=True))
                held[row] = not beside_higher.room.fits(pod.requests)[row]
            for hold, kept in ledger.booked.items():
                if hold not in scenario.lifted and isinstance(hold.owner, Reservation):
                    yield Refusal(held & (kept["pods"] > 0), hold.owner.refusal("the pod", self.timers.now()))
            yield Refusal(held, ROOM_HELD)
            yield from self._cleared_for_others(pod, tier)
        if (quotas := self.cluster.quotas).enforced and (quotas.tree.models or quotas.tree.kept):
            # The scheduler may have allocated its devices.
            before = scenario.without([pod]) if pod.device_costs.fixed else scenario
            yield from QUOTA_LIMITS.refusals(shape_of(pod), before.for_tier(self.cluster.rank_of(pod).tier), {})
        yield from self.policies.refusals(pod, scenario, in_gang=self.gangs.of(pod.uid) is not None)

    def _cleared_for(self, pod: Pod) -> str:
        """The node that pods were evicted from for it, if any."""
        slot = self.slot_of(pod.uid)
        return slot.node if slot and slot.hold.kind in (HoldKind.PREEMPTING, HoldKind.NOMINATED) else ""

    def _cleared_for_others(self, pod: Pod, tier: Tier) -> Iterator[Refusal]:
        """A victim's replacement must not take back the port, or the place in a domain, that it was evicted from."""
        nodes = self.cluster.nodes
        if pod.resource_claims and self._would_keep_cleared_devices(pod, tier):
            yield Refusal(nodes.live, ROOM_HELD)
        for hold in (each for each in self.cluster.ledger.cleared if each is not self._holds.get(pod.uid)):
            for shape in {slot.shape for slot in hold.slots} if hold.rank.tier >= tier else ():
                for key in {key for rule in RULES for key in rule.clashes(shape, pod, self.cluster)}:
                    rows = nodes.rows(slot.node for slot in hold.slots if slot.shape == shape)
                    yield Refusal(nodes.domains(key).spread(rows[rows >= 0]), ROOM_HELD)

    def _would_keep_cleared_devices(self, pod: Pod, tier: Tier) -> bool:
        """A claim that it shares with victims is freed only if nobody joins it before the last has gone."""
        cluster = self.cluster
        cleared = {slot.node for hold in cluster.ledger.cleared if hold.rank.tier > tier for slot in hold.slots}
        for claim in filter(None, map(cluster.dra.claims.get, cluster.dra.keys_of(pod.uid))) if cleared else ():
            users = [cluster.dra.departed.get(uid) or cluster.pods.get(uid) for uid in claim.reserved_for]
            going = [it for it in users if it and (it.terminating or it.uid in cluster.dra.departed)]
            if going and len(going) == len(users) and going[0].node in cleared:
                return True
        return False

    def scores(self, pod: Pod, rows: Ints, scenario: Scenario | None = None) -> Floats:
        scenario = scenario or self.scenario_for(pod)
        room = scenario.room
        fits = room.fits(pod.requests)[rows]
        if (preferred := self.hooks.preferred_by(pod)) is not None and (fits & preferred[rows]).any():
            fits &= preferred[rows]
        if fits.all() or not fits.any():
            return self.policies.score(ScoreRequest(pod, pod.requests, rows, room, scenario))
        # A second choice, such as room that a lower tier holds, comes a step below the worst of the rest.
        fitting = self.policies.score(ScoreRequest(pod, pod.requests, rows[fits], room, scenario))
        scores = np.full(len(rows), fitting.min() - (np.ptp(fitting) / 9 or 1))
        scores[fits] = fitting
        return scores

    def _without_suspects(self, pod: Pod, result: FilterResult, rows: Ints, scenario: Scenario) -> FilterResult:
        """The scheduler's own scores could outweigh ours, so it is not shown nodes that come last."""
        if len(rows) < 2 or (wariness := self.policies.wariness(pod)) is None:
            return result
        is_kept = wariness[rows] <= wariness[rows[self.scores(pod, rows, scenario).argmax()]]
        return narrowed_to(result, is_kept.tolist())

    def _may_pick(self, pod: Pod, rows: Ints) -> bool:
        """One node spares the scheduler its scoring, but also denies it the pod's soft preferences."""
        if not self.config.scoring.pick_node or pod.constraints.weighed_by_scheduler:
            return False
        discouraging = self.cluster.nodes.untolerated(pod.constraints.tolerations, soft=True).values()
        return not any(tainted[rows].any() for tainted in discouraging)
