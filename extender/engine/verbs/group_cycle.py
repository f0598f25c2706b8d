"""What filter must know of a scheduler that places a native group's pods in one cycle.

That cycle asks about each pod in every domain of the group's topology. If the group does not fit, it asks again as a
trial, with all pods of lower priority thought away. After a yes it puts them back one by one, asks each time, and
evicts those that get a no, with no call to preempt. So a trial must never get a yes.
"""

from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.engine.env import Part
from extender.engine.filter_result import FilterResult
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.objects.quantity import without_claims
from extender.objects.reasons import Code, Reason
from extender.rules.registry import STOCK_RULES, passing, refusals

_ONCE_MORE = Reason(Code.STARTING, "the pod has room, and is tried again in a moment")


@dataclass(eq=False)
class GroupCycle(Part):
    nominator: Nominator

    def __post_init__(self) -> None:
        self._asked_again: set[str] = set()  # pods that we woke because an offer looked like a trial
        self.hooks.reset.append(self._asked_again.clear)
        self.hooks.pod_changed.append(self._pod_changed)

    def other_domain(self, gang: Gang | None, pod: Pod, offer: CandidateNodes) -> Reason | None:
        """If the offer is of one domain, and the member's slot is in another. That says nothing against the slot."""
        slot = gang.assigned.get(pod.uid) if gang else None
        policy = pod.native_group and self.cluster.native_policy(pod.namespace, pod.native_group)
        if not (slot and policy and policy.topology and offer.names):
            return None
        nodes = self.cluster.nodes
        row, domains = nodes.index.get(slot.node), nodes.domains(policy.topology)
        offered = domains.spread(offer.rows[:1])
        if row is None or offered[row] or (offer.mask & ~offered).any():
            return None
        return Reason(Code.SLOT_NOT_OFFERED, f"{gang} has room in another domain of {policy.topology}")

    def vet(self, pod: Pod, known: Pod, offer: CandidateNodes, result: FilterResult) -> FilterResult:
        """Turn a yes into a no if this may be a trial. The pod is then tried again in a cycle of its own."""
        if not result.passed:
            self._asked_again.discard(pod.uid)
            return result
        if self.nominator.predates_our_word(pod):  # so the cycle began before the pod had room
            self.nominator.wake_unless_woken(known)
        elif pod.uid not in self._asked_again and self._has_an_occupied_node(pod, offer):
            # Only once, since the scheduler may simply count that node otherwise.
            self._asked_again.add(pod.uid)
            self.nominator.wake(max(known, pod, key=lambda each: (len(each.version), each.version)))
        else:
            return result
        return offer.refuse_all(_ONCE_MORE)

    def _has_an_occupied_node(self, pod: Pod, offer: CandidateNodes) -> bool:
        """One that the scheduler could not have offered with its pods in place."""
        scenario, shape = Scenario(self.cluster).without_holds(), Shaper(self.cluster, [pod]).shape(pod)
        possible = passing(self.cluster.nodes, refusals(shape, scenario, {shape: 1}, STOCK_RULES))
        return bool((offer.mask & ~(possible & scenario.room.fits(without_claims(pod.requests)))).any())

    def _pod_changed(self, old: Pod | None, new: Pod | None, gang: Gang | None) -> None:
        if old and not (new and new.pending):
            self._asked_again.discard(old.uid)
