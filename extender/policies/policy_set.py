"""The one ranking of nodes. Filter, prioritize and the planner all use it, so they cannot disagree."""

from collections.abc import Callable, Iterator

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.pods import Pod, parse_pod
from extender.objects.quantity import is_device
from extender.objects.reasons import Reason
from extender.policies.base import Handle, Policy, Refusal, ScoreRequest
from extender.policies.catalogue import STRATEGIES, optional_policies
from extender.policies.whole_domains import on_whole_domains


class PolicySet:
    def __init__(self, handle: Handle) -> None:
        self._scoring = handle.config.scoring
        self._nodes, self._levels = handle.cluster.nodes, handle.config.topology.levels
        self.strategies = {strategy.name: strategy(handle) for strategy in STRATEGIES}
        self.optional = optional_policies(handle)
        self.wariness: Callable[[Pod], Ints | None] = lambda pod: (
            None
        )  # of each node, by row. It comes before any score.
        self._observers = [
            policy
            for policy in (*self.strategies.values(), *self.optional)
            if type(policy).pod_changed is not Policy.pod_changed
        ]

    def parse_pod(self, raw: Raw) -> Pod:
        pod = parse_pod(raw)
        if self.optional:
            facts = ((policy.name, policy.read_pod(raw)) for policy in self.optional)
            pod.facts = tuple((name, fact) for name, fact in facts if fact is not None)
        return pod

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for policy in self._observers:
            policy.pod_changed(old, new)

    def strategy_of(self, pod: Pod) -> Policy:
        """An annotation that names no strategy is no reason to strand a pod; the default serves."""
        return self.strategies.get(_asked_for(pod)) or self.strategies[self._scoring.strategy]

    def complaint(self, pod: Pod) -> str | None:
        """What to tell the owner of a pod that asks for a strategy that does not exist."""
        if (asked := _asked_for(pod)) and asked not in self.strategies:
            known = ", ".join(self.strategies)
            return (
                f"{annotations.STRATEGY} is {asked!r:.60}, which is none of {known}; {self._scoring.strategy} is used"
            )
        return None

    def refusals(self, pod: Pod, scenario: Scenario, *, in_gang: bool) -> Iterator[Refusal]:
        for policy in self.optional:
            yield from policy.refuse(pod, scenario, in_gang=in_gang)

    def notes(self, pod: Pod | None = None) -> list[Reason]:
        return [note for policy in self.optional for note in policy.notes(pod)]

    def score(self, question: ScoreRequest) -> Floats:
        """From 0 to 100 for each row asked about; there must be at least one."""
        strategy = self.strategy_of(question.pod)
        scores, weights = np.zeros(len(question.rows)), 0.0
        for policy in (strategy, *self.optional):
            score = policy.score(question) if policy.weight else None
            # A policy that ties all nodes would only squeeze the others' scores into fewer steps.
            if score is not None and (policy is strategy or score.min() < score.max()):
                scores += policy.weight * score
                weights += policy.weight
        scores /= weights or 1
        for last in (self.kept_whole(question.pod, question.room), self.avoided(question.pod)):
            if last is not None:  # the two ranges lie well apart, so that the order survives the cut to eleven steps
                scores = 0.4 * scores + np.where(last[question.rows], 0, 60)
        if choices := question.room.choices(question.requests):
            scores = _by_choice(scores, choices[0][question.rows])
        if (wariness := self.wariness(question.pod)) is not None:
            scores = _by_choice(scores, wariness[question.rows])
        return scores

    def kept_whole(self, pod: Pod, room: Room) -> Mask | None:
        """The nodes of the racks that are still whole, for a pod that is packed."""
        is_packed = not self.optional and self.strategy_of(pod).name not in ("spread", "least-allocated")
        return on_whole_domains(room, self._levels) if is_packed else None

    def avoided(self, pod: Pod) -> Mask | None:
        """The device nodes, for a pod that asks for no device."""
        if not self._scoring.keep_off_device_nodes or self.strategy_of(pod).weighted_devices(pod.requests):
            return None
        return self._nodes.derived(self, self._device_nodes)

    def _device_nodes(self) -> Mask:
        mask = np.zeros(self._nodes.size, np.bool_)
        for resource in self._nodes.capacity:
            if is_device(resource) and self._scoring.weights.get(resource, 1):
                mask |= self._nodes.capacity[resource] > 0
        return mask


def _by_choice(scores: Floats, passed_over: Ints) -> Floats:
    """An earlier choice comes before any score, and the earliest has a range well above the rest."""
    later = passed_over - passed_over.min()
    if not (worst := later.max()):
        return scores
    return np.where(later, (0.39 * scores + 40 * (worst - later)) / worst, 0.4 * scores + 60)


def _asked_for(pod: Pod) -> str:
    return pod.annotations.get(annotations.STRATEGY, "").strip().lower()
