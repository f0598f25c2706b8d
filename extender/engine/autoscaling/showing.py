"""Ungates work that lacks nodes, so that an autoscaler sees it: within its quota, and some of each kind at a time.

Every pod that is shown is one more in the scheduler's queue, and a gate cannot be put back.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from extender.cluster.autoscaler_signs import pods_on_nodes_made_since
from extender.engine.env import Part
from extender.engine.writes.nominator import Nominator
from extender.gangs.lanes import roughly
from extender.gangs.lone import AlikePods
from extender.gangs.verdict import AskForNodes, PlanRequest
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.reasons import Trait
from extender.objects.shapes import Shape
from extender.quotas.limits import copies_allowed
from extender.quotas.use import Charge, Use

_LEAST_SHOWN = 100  # pods of one kind
_SHOWN_FOR_A_NEW_POD = 4  # an autoscaler that delivers sees the whole of a large sweep within a few of its rounds
_PAUSE_SECONDS_PER_WAITER = 0.002  # a review goes through them all


@dataclass(eq=False)
class Showing(Part):
    nominator: Nominator

    def __post_init__(self) -> None:
        self._asking: dict[Waiter, tuple[Hashable, PlanRequest]] = {}  # with its kind
        self._reviewed_at = 0.0
        self._seen_since: dict[Hashable, tuple[int, float]] = {}  # by kind: how many pods, and since when just those

    def reset(self) -> None:
        self._asking.clear()
        self._seen_since.clear()

    def add(self, waiter: Waiter, verdict: AskForNodes) -> None:
        request, fits_no_node = verdict.request, verdict.reason.underlying.has(Trait.LASTING)
        shapes = frozenset(shape if fits_no_node else _about(shape) for shape in request.demand)
        kind = (next(iter(request.members)).namespace, waiter.rank.tier.priority, shapes)
        self._asking[waiter] = (kind, request)
        self.review_soon()

    def remove(self, waiter: Waiter) -> None:
        if self._asking.pop(waiter, None):
            self.review_soon()

    def review_soon(self) -> None:
        if self._asking:
            when = self._reviewed_at + _PAUSE_SECONDS_PER_WAITER * (len(self._asking) - 1)
            self.timers.by("showing", max(when, self.timers.now()), self._review)

    def _review(self) -> None:
        self._reviewed_at, patience = (now := self.timers.now()), self.config.autoscaling.wait_seconds
        most = _LEAST_SHOWN + _SHOWN_FOR_A_NEW_POD * pods_on_nodes_made_since(self.cluster, now - patience)
        visible: defaultdict[Hashable, list[tuple[Pod, int]]] = defaultdict(list)
        use, hidden = self.cluster.quotas.used.what_if(), []
        for waiter, (kind, _) in self._asking.items():
            visible[kind] += self._seen(waiter)
            if isinstance(waiter.attempt.verdict, AskForNodes) and next(self._hidden(waiter), None):
                hidden.append(waiter)
        seen = {kind: sum(count for _, count in pods) for kind, pods in visible.items()}
        self._note_counts(seen)
        # No node is coming for these, so they must not use up what their quota may show of other work.
        in_vain = {kind for kind, (count, since) in self._seen_since.items() if count and since + patience <= now}
        for pod, count in (each for kind, pods in visible.items() if kind not in in_vain for each in pods):
            self._charge(use, pod, count)
        for waiter in sorted(hidden, key=lambda each: each.rank, reverse=True):
            if (kind := self._asking[waiter][0]) not in in_vain and (places := most - seen[kind]) > 0:
                for pod in self._allowed(waiter, places, use):
                    seen[kind] += 1
                    self._charge(use, pod, 1)
                    self.nominator.ungate(pod)
        self._note_counts(seen)
        ends = [since + patience for count, since in self._seen_since.values() if count and since + patience > now]
        if hidden and ends:
            self.timers.by("showing", min(ends), self._review)

    def _note_counts(self, seen: Mapping[Hashable, int]) -> None:
        before, now = self._seen_since, self.timers.now()
        self._seen_since = {
            kind: before[kind] if kind in before and before[kind][0] == count else (count, now)
            for kind, count in seen.items()
        }

    def _allowed(self, waiter: Waiter, places: int, use: Use) -> list[Pod]:
        """A gang is shown whole or not at all."""
        if isinstance(waiter, AlikePods):
            return list(islice(self._hidden(waiter), min(places, self._copies(use, waiter.head))))
        members, trial = list(self._hidden(waiter)), use.what_if()
        for pod in members:
            if not self._copies(trial, pod):
                return []
            self._charge(trial, pod, 1)
        return members

    def _seen(self, waiter: Waiter) -> list[tuple[Pod, int]]:
        if isinstance(waiter, AlikePods):
            opening = self.nominator.ungating_among(waiter.gated)
            return [(waiter.head, len(waiter) - len(waiter.gated) + opening)]
        return [(pod, 1) for pod in self._members(waiter) if not self._is_hidden(pod)]

    def _hidden(self, waiter: Waiter) -> Iterator[Pod]:
        if isinstance(waiter, AlikePods):
            return filter(self._is_hidden, waiter if waiter.gated else ())
        return filter(self._is_hidden, self._members(waiter))

    def _members(self, gang: Waiter) -> Iterator[Pod]:
        """As they are now. One that has room is charged to its quota already."""
        pods = (self.cluster.pods.get(pod.uid) for pod in self._asking[gang][1].members)
        return (pod for pod in pods if pod and pod.pending and pod.uid not in gang.assigned)

    def _is_hidden(self, pod: Pod) -> bool:
        return bool(pod.gates) and not self.nominator.is_ungating(pod)

    def _copies(self, use: Use, pod: Pod) -> int:
        quotas = self.cluster.quotas
        return copies_allowed(use, quotas.assign(pod).path if quotas.enforced else (), self._asked_by(pod))

    def _charge(self, use: Use, pod: Pod, count: int) -> None:
        if count and self.cluster.quotas.enforced:
            use.add(self.cluster.quotas.assign(pod).path, self._asked_by(pod), count)

    def _asked_by(self, pod: Pod) -> Charge:
        return self.cluster.quotas.asked_by(pod) if self.cluster.quotas.enforced else ()


def _about(shape: Shape) -> Hashable:
    """Pods that the same pools suit, as far as can be told: amounts count to a factor of two."""
    if shape.pod.pvcs or shape.constraints.terms or shape.constraints.spread or shape.topology:
        return shape
    return (roughly({shape: 1}), tuple((name, amount.bit_length()) for name, amount in shape.requests))
