"""Filter and prioritize: a member gets the node of its slot, and a lone pod the nodes that have room for it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from extender.cluster.discretion import told_in
from extender.engine.admit.turns import Turns
from extender.engine.env import Part
from extender.engine.filter_result import FilterResult
from extender.engine.informer import Informer
from extender.engine.pods.better_node import BETTER_ELSEWHERE, BetterNodeSearch
from extender.engine.pods.candidate_nodes import CandidateNodes, narrowed
from extender.engine.pods.nominations import Nominations
from extender.engine.pods.placement import Placer
from extender.engine.pods.stranded_claims import StrandedClaims
from extender.engine.verbs.group_cycle import GroupCycle
from extender.engine.verbs.members import MemberCalls
from extender.engine.writes.binder import bound_elsewhere, gone
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.objects.kinds import Raw
from extender.objects.pods import Pod

_HIGHEST_SCORE = 10


@dataclass(eq=False)
class FilterVerb(Part):
    nominator: Nominator
    nominations: Nominations
    group_cycle: GroupCycle
    placer: Placer
    better_node: BetterNodeSearch
    turns: Turns
    stranded_claims: StrandedClaims
    informer: Informer
    member_calls: MemberCalls

    def filter(self, raw: Raw, names: list[str]) -> FilterResult:
        pod, known = self.informer.offered(raw)
        gang = self.member_calls.settled_gang(known) if known else None
        offer = CandidateNodes(self.cluster.nodes, names, partial(told_in, self.cluster, pod.namespace))
        if not names:
            return offer.result()[0]
        if node := self.cluster.ledger.node_of(pod.uid):
            # A Binding's reply was lost. The bind call that follows confirms it.
            taken = bound_elsewhere(pod, node)
            return narrowed(offer.result()[0], node, taken.code) if node in offer else offer.refuse_all(taken)
        if pod.native_group and (aside := self.group_cycle.passes_over(gang, pod, offer)):
            return offer.refuse_all(aside)

        result = self._answer(pod, known, gang, offer) if known and known.pending else offer.refuse_all(gone(pod))
        return self.group_cycle.vet(pod, offer, result) if pod.native_group else result

    def _answer(self, pod: Pod, known: Pod, gang: Gang | None, offer: CandidateNodes) -> FilterResult:
        self.nominations.note_offer(pod)
        self.nominator.note_offer(pod)
        outcome = self.member_calls.route(gang, pod, offer)
        if isinstance(outcome, str):
            return narrowed(offer.result()[0], outcome)
        if not outcome and self.better_node.is_early(pod, offer):
            outcome = BETTER_ELSEWHERE
        further = self.group_cycle.refusals(pod) if pod.native_group else ()
        result = offer.refuse_all(outcome) if outcome else self.placer.filter(pod, offer, further)
        if result.passed and offer.sampled and not gang and self.better_node.redirect(pod, result.passed):
            self.nominator.note_refusal(pod, BETTER_ELSEWHERE)
            return offer.refuse_all(BETTER_ELSEWHERE)
        if result.passed:
            return result
        if offer.names and self.stranded_claims.is_reserved_for(pod):
            # The scheduler takes its reservation back only when a bind fails, so the refusal is left to bind.
            return offer.result()[0]
        self.nominator.note_refusal(pod, outcome or offer.last_refusal)
        if outcome is not BETTER_ELSEWHERE:
            self.turns.note_refusal(known, offer)
        return result

    def prioritize(self, raw: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        offer = CandidateNodes(self.cluster.nodes, names)
        if not offer.names:
            return [], []
        scores = self.placer.scores(self.informer.read(raw), offer.rows)
        # Stretched over the whole scale, so that the best node wins outright however close the others are.
        above_worst = scores - scores.min()
        steps = np.floor(above_worst / (above_worst.max() or 1) * _HIGHEST_SCORE + 1e-9)
        return offer.names, steps.astype(np.int64).tolist()
