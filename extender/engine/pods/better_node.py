"""Sends a lone pod to a node outside the scheduler's sample, where the sample has none that is nearly as good.

A small sample is cheap for the scheduler. But it is a run of neighbouring nodes, and so often all of one pool.
Reaching another node costs a refusal and a nomination, so it is done once for a pod, and only for a clear gain.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from extender.cluster.shaper import Shaper
from extender.engine.env import Part
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.pods.placement import TURN_SECONDS, Placer
from extender.engine.writes.nominator import Nominator
from extender.ledger.holds import HoldKind
from extender.ledger.nodes import Ints, Mask
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.planning.greedy import most_preferred
from extender.policies.base import ScoreRequest
from extender.policies.whole_domains import is_work
from extender.rules.registry import doubts

# In the room of one typical pod. Breaking up a common node costs less than this, and a scarce one more.
_TOLERATED_LOSS = 0.1
_PODS_PER_VERDICT = 128
_PAUSE_SECONDS = 60

BETTER_ELSEWHERE = Reason(
    Code.SLOT_NOT_OFFERED,
    "a node outside the scheduler's sample suits this pod better; it is tried there next",
    NODES_WOULD_NOT_HELP,
)


@dataclass(eq=False)
class BetterNodeSearch(Part):
    nominator: Nominator
    placer: Placer

    def __post_init__(self) -> None:
        self._on = self.config.scoring.pick_node and not self.config.by_hand
        self._good_enough: set[Hashable] = set()  # a pod's requests, with the room of the node that was picked
        self._pods_seen = 0
        self._paused_until = 0.0

    def is_early(self, pod: Pod, offer: CandidateNodes) -> bool:
        """From 1.33 on, an idle scheduler can try a refused pod again before its nomination has landed."""
        slot = self.placer.slot_of(pod.uid)
        sent = slot is not None and slot.hold.kind is HoldKind.TURN and slot.node not in offer
        return sent and self.nominator.is_on_its_way(pod)

    def redirect(self, pod: Pod, passed: list[str]) -> bool:
        """Whether the pod is now nominated elsewhere. `passed` is what filter has left of a sample."""
        if pod.nominated_by_us:
            # A sample follows only if the scheduler refused that node. It may refuse it for the next pod too.
            self._paused_until = self.timers.now() + _PAUSE_SECONDS
        if not self._may_redirect(pod):
            return False
        rows = self.cluster.nodes.offered_rows(passed)
        if not (self._lacks_preferred(pod, rows) or self._breaks_a_rack(pod, rows) or self._may_waste_room(pod, rows)):
            return False
        better = self._better_nodes(pod, rows)
        if better is None or (node := self.placer.best_node(pod, better)) is None or node in passed:
            return False
        self.placer.hold(pod, node, HoldKind.TURN, TURN_SECONDS)
        self.nominator.wake(pod, node)
        return True

    def _may_redirect(self, pod: Pod) -> bool:
        first_try = pod.last_failure is None and not pod.nominated and pod.uid not in self.nominator.nominated
        # The scheduler counts nominated pods in its spreading, and does not weigh a pod's wishes on a nominated node.
        needs_a_choice = pod.constraints.spread or pod.constraints.soft_terms or pod.native_group
        return self._on and first_try and not needs_a_choice and self.timers.now() >= self._paused_until

    def _lacks_preferred(self, pod: Pod, rows: Ints) -> bool:
        nodes, constraints = self.cluster.nodes, pod.constraints
        if self.policies.wariness(pod) is not None:  # that differs from pod to pod
            return not most_preferred(nodes, self.policies, pod, nodes.live)[rows].any()
        key = ("preferred", constraints.preferred_nodes, constraints.tolerations, self.policies.avoided(pod) is None)
        return not nodes.derived(key, lambda: most_preferred(nodes, self.policies, pod, nodes.live))[rows].any()

    def _breaks_a_rack(self, pod: Pod, rows: Ints) -> bool:
        room = self.cluster.ledger.unused_room()  # its own pick is held already
        if len(rows) > 1 or (whole := self.policies.kept_whole(pod, room)) is None or not whole[rows[0]]:
            return False
        return pod.wants_devices or bool(is_work(room, dict(pod.requests).get("cpu", 0))[rows[0]])

    def _may_waste_room(self, pod: Pod, rows: Ints) -> bool:
        """Like pods meet like nodes again and again, so one look at the whole cluster answers for many."""
        device_nodes = self.policies.avoided(pod)
        if len(rows) > 1 or self.policies.optional or (device_nodes is not None and not device_nodes[rows[0]]):
            return False
        self._pods_seen += 1
        if self._pods_seen % _PODS_PER_VERDICT == 0:
            self._good_enough.clear()
        return self._case(pod, rows[0]) not in self._good_enough

    def _case(self, pod: Pod, row: int) -> Hashable:
        used, node = self.cluster.ledger.used, self.cluster.nodes.records[row]
        return (
            pod.requests,
            pod.constraints,
            node and node.allocatable,
            *(used[name][row] for name, _ in pod.requests),
            node and pod.resource_claims and self.cluster.ledger.devices.taken(node.name),
        )

    def _better_nodes(self, pod: Pod, rows: Ints) -> Mask | None:
        scenario = self.placer.scenario_for(pod)
        free = self.placer.usable(pod) & scenario.room.fits(pod.requests)
        if not free.any() or doubts(Shaper(self.cluster, [pod]).shape(pod), scenario):
            return None
        best = most_preferred(self.cluster.nodes, self.policies, pod, free)
        if choices := scenario.room.choices(pod.requests):
            best = best & (choices[0] == choices[0][best].min())
        if (whole := self.policies.kept_whole(pod, scenario.room)) is not None and (best & ~whole).any():
            best = best & ~whole
        if not best[rows].any():
            return best
        if len(rows) > 1 or self.policies.optional:
            return None

        def loss(among: Ints) -> float:
            question = ScoreRequest(pod, pod.requests, among, scenario.room, scenario)
            return self.policies.strategy_of(pod).least_loss(question)

        if loss(rows) - loss(np.flatnonzero(best)) > _TOLERATED_LOSS:
            return best
        self._good_enough.add(self._case(pod, rows[0]))
        return None
