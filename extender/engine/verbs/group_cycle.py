"""What filter must know of a scheduler that places a native group's pods in one cycle.

That cycle asks about each pod in every domain of the group's topology. If the group does not fit, it asks again as a
trial, with all pods of lower priority thought away. After a yes it puts them back one by one, asks each time, and
evicts those that get a no, with no call to preempt. So a trial must get no yes, and a yes must not turn into a no.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.engine.env import Part
from extender.engine.filter_result import FilterResult
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.pods.placement import ROOM_HELD
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.ledger.holds import HoldKind, Slot
from extender.ledger.nodes import SMALLEST_SAMPLE, Mask
from extender.objects.native import NativeGroup
from extender.objects.pods import Pod
from extender.objects.quantity import without_claims
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import shape_of
from extender.policies.base import Refusal
from extender.rules.base import Rule
from extender.rules.node_resources_fit import shortages
from extender.rules.registry import LIFTED_BY_EVICTION, REPELLING, node_refusals, passing

_ONCE_MORE = Reason(Code.STARTING, "the pod has room, and is tried again in a moment")
_CYCLE_SECONDS = 2  # a longer silence about a group means that its cycle is over
_FIRST_PAUSE_SECONDS = 0.1


@dataclass(slots=True)
class _Calls:
    """Those about one group, since the last silence."""

    passed: dict[str, str] = field(default_factory=dict)  # by UID: the version of the pod that got a yes
    asked_for_all: str = ""  # the pod whose next offer follows our no to its nominated node
    doubted_since: float | None = None


@dataclass(eq=False)
class GroupCycle(Part):
    nominator: Nominator
    binder: Binder

    def __post_init__(self) -> None:
        self._calls: dict[tuple[str, NativeGroup | None], _Calls] = {}
        self.binder.on_refusal.append(self._note_refused_bind)
        self.hooks.reset.append(self._calls.clear)

    def passes_over(self, gang: Gang | None, pod: Pod, offer: CandidateNodes) -> Reason | None:
        """An offer to refuse with no further thought, since the scheduler's next one is the one that counts."""
        calls = self._calls_about(pod)
        is_of_all, calls.asked_for_all = calls.asked_for_all == pod.uid, ""
        # A nominated node is offered alone, which hides a trial. After a no it comes again, among all that pass.
        if offer.names == [pod.nominated] and not is_of_all and not self._would_get_a_sample(pod):
            calls.asked_for_all = pod.uid
            return _ONCE_MORE
        # After our own no to its nominated node, a sample without that node says nothing against it.
        if is_of_all and gang and pod.uid in gang.assigned and offer.sampled and pod.nominated not in offer:
            self._wake_soon(pod, calls)
            return _ONCE_MORE
        return self._other_domain(gang, pod, offer)

    def refusals(self, pod: Pod) -> Iterator[Refusal]:
        """For a pod with no plan behind it. The scheduler's own filters may have passed a node only in a trial."""
        scenario = self._as_the_scheduler_has_it(pod, with_siblings=True)
        yield from self._by_neighbours(pod, scenario, LIFTED_BY_EVICTION)
        yield from shortages(self.cluster.ledger.unused_room(), without_claims(pod.requests))
        yield Refusal(~scenario.room.fits(without_claims(pod.requests)), ROOM_HELD)

    def vet(self, pod: Pod, offer: CandidateNodes, result: FilterResult) -> FilterResult:
        """The answer to give in place of `result`. Bind checks it again, so a yes too many is harmless."""
        calls = self._calls_about(pod)
        has_passed = calls.passed.get(pod.uid) == pod.version
        if not (result.passed or has_passed):
            return result
        if (offer.mask & self._occupied(pod)).any() and self._may_be_a_trial(pod, calls):
            self._wake_soon(pod, calls)
        elif has_passed or not self.nominator.predates_our_word(pod):
            calls.passed[pod.uid] = pod.version
            return result if result.passed else offer.result()[0]
        else:  # the cycle began before the pod had room
            self.nominator.wake_unless_woken(self.cluster.pods.get(pod.uid, pod))
        calls.asked_for_all = pod.uid if offer.names == [pod.nominated] else ""
        return offer.refuse_all(_ONCE_MORE) if result.passed else result

    def _calls_about(self, pod: Pod) -> _Calls:
        group = (pod.namespace, pod.native_group)
        self.timers.at(("cycle", group), self.timers.now() + _CYCLE_SECONDS, lambda: self._calls.pop(group, None))
        return self._calls.setdefault(group, _Calls())

    def _may_be_a_trial(self, pod: Pod, calls: _Calls) -> bool:
        """A scheduler with the gates marks the group after its first try. Another may just count a node otherwise."""
        calls.doubted_since = calls.doubted_since or self.timers.now()
        policy = self.cluster.native_policy_of(pod)
        return bool(policy and policy.is_enforced) or self.timers.now() < calls.doubted_since + _CYCLE_SECONDS

    def _wake_soon(self, pod: Pod, calls: _Calls) -> None:
        def wake() -> None:
            known, has_passed = self.cluster.pods.get(pod.uid), calls.passed.get(pod.uid) != before
            if known and known.pending and not (has_passed or self.cluster.ledger.node_of(pod.uid)):
                self.nominator.wake(known, self.nominator.nominated.get(pod.uid, ""))

        now, before = self.timers.now(), calls.passed.get(pod.uid)
        pause = min(max(now - (calls.doubted_since or now), _FIRST_PAUSE_SECONDS), _CYCLE_SECONDS / 2)
        self.timers.by(("trial", pod.uid), now + pause, wake, pod.uid)

    def _other_domain(self, gang: Gang | None, pod: Pod, offer: CandidateNodes) -> Reason | None:
        """If the offer is of one domain, and the member's slot is in another. That says nothing against the slot."""
        slot, policy = gang.assigned.get(pod.uid) if gang else None, self.cluster.native_policy_of(pod)
        if not (slot and policy and policy.topology and offer.names):
            return None
        nodes = self.cluster.nodes
        row, offered = nodes.index.get(slot.node), nodes.domains(policy.topology).spread(offer.rows[:1])
        if row is None or offered[row] or (offer.mask & ~offered).any():
            return None
        return Reason(Code.SLOT_NOT_OFFERED, f"{gang} has room in another domain of {policy.topology}")

    def _would_get_a_sample(self, pod: Pod) -> bool:
        """Then the nomination is needed. And with so many nodes free, the cycle fails only by a no of ours."""
        nodes = self.cluster.nodes
        if not nodes.sampled:
            return False
        suitable = passing(nodes, node_refusals(shape_of(pod, self.cluster.volumes.needs(pod)), self.cluster))
        return bool(np.count_nonzero(suitable & ~self._occupied(pod)) >= SMALLEST_SAMPLE)

    def _occupied(self, pod: Pod) -> Mask:
        """The nodes that the scheduler cannot offer with their pods in place, wherever it has put the siblings."""
        scenario = self._as_the_scheduler_has_it(pod, with_siblings=False)
        allowed = passing(self.cluster.nodes, self._by_neighbours(pod, scenario, REPELLING))
        return ~(allowed & scenario.room.fits(without_claims(pod.requests)))

    def _by_neighbours(self, pod: Pod, scenario: Scenario, rules: Iterable[Rule]) -> Iterator[Refusal]:
        shape = Shaper(self.cluster, [pod]).shape(pod)
        for rule in rules:
            yield from rule.refusals(shape, scenario, {shape: 1})

    def _as_the_scheduler_has_it(self, pod: Pod, *, with_siblings: bool) -> Scenario:
        """Of the held room it knows only the slots whose pods filter has passed."""

        def counts(slot: Slot) -> bool:
            other = slot.shape.pod
            is_sibling = (other.namespace, other.native_group) == (pod.namespace, pod.native_group)
            return other.uid != pod.uid and (with_siblings or not is_sibling)

        slots: list[Slot] = []
        for hold in self.cluster.ledger.holds:
            booking = hold.owner.booking if isinstance(hold.owner, Gang) else None
            if booking and booking.hold is hold and hold.owner is not self.gangs.of(pod.uid):
                slots += (slot for uid, slot in booking.assigned.items() if uid not in booking.open)
            elif hold.kind is HoldKind.PICKED:
                slots += hold.slots
        return (
            Scenario(self.cluster).opening(self.cluster.ledger.holds).with_(it.placement for it in slots if counts(it))
        )

    def _note_refused_bind(self, uid: str) -> None:
        if (pod := self.cluster.pods.get(uid)) and (calls := self._calls.get((pod.namespace, pod.native_group))):
            calls.passed.pop(uid, None)
