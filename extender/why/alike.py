"""Pods that would get the same answer about room. It is worked out once, for thousands may wait."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.reasons import Reason
from extender.quotas.charges import is_protected
from extender.snapshot.replay import Replay
from extender.why.room import find_room, with_autoscaler_note, with_pods_in_the_way


class Alike:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._rooms: dict[Hashable, tuple[Pod, str | Reason]] = {}
        self._notes: dict[Hashable, Any] = {}
        self._in_the_way: dict[Hashable, Any] = {}
        rules = [
            rule
            for raw in replay.snapshot.of(kinds.PODS)
            for spec in [raw["spec"]]
            for rule in (*map(spec.get("affinity", {}).get, _BETWEEN_PODS), spec.get("topologySpreadConstraints"))
            if rule
        ]
        self._any_rule = bool(rules)
        self._selected_keys = frozenset(_label_keys(rules))

    def likeness(self, pod: Pod) -> Hashable:
        """Labels and the namespace count only as far as some pod's rule, or a policy, may look at them."""
        labels = pod.labels.keys() if self._replay.policies.optional else pod.labels.keys() & self._selected_keys
        where = pod.namespace if self._any_rule or pod.pvcs or self._replay.policies.optional else ""
        asks = (pod.scheduler, pod.priority, pod.may_preempt, pod.requests, pod.constraints, pod.pvcs, pod.gates)
        seen = (where, frozenset((key, pod.labels[key]) for key in labels), pod.facts)
        quotas = self._replay.cluster.quotas
        charged = (quotas.tenancy(pod), is_protected(pod)) if quotas.active else ()
        return (*asks, *seen, *charged, pod.annotations.get(annotations.STRATEGY), pod.nominated)

    def room(self, pod: Pod, *, brief: bool) -> str | Reason:
        """A node that has room for the pod, or why none has: if `brief`, without the pods in the way."""
        key = (brief, self.likeness(pod), frozenset(self._replay.own_slots(pod)))
        if key not in self._rooms:
            found = find_room(self._replay, f"pod {pod}", [pod], Scenario(self._replay.cluster), brief=brief)
            answer = self.with_autoscaler_note(found, [pod]) if isinstance(found, Reason) else found.placements[0].node
            self._rooms[key] = (pod, answer)
        first, answer = self._rooms[key]
        if isinstance(answer, str) or first is pod:
            return answer
        answer = replace(answer, text=answer.text.replace(f"pod {first}", f"pod {pod}", 1))
        return answer.noting(member=pod.name) if "member" in answer.evidence else answer

    def with_pods_in_the_way(self, reason: Reason, gang: Gang) -> Reason:
        pods = gang.placeable()
        if gang.members.bound or gang.holds_ahead or gang.booking:
            return with_pods_in_the_way(self._replay, reason, pods)
        key = (reason.code, gang.spec, *map(gang.shape, pods), *map(self.likeness, pods))
        if key not in self._in_the_way:
            evidence = with_pods_in_the_way(self._replay, reason, pods).evidence
            self._in_the_way[key] = {name: evidence[name] for name in ("inTheWay", "couldMove") if name in evidence}
        return reason.noting(**self._in_the_way[key])

    def with_autoscaler_note(self, reason: Reason, pods: Sequence[Pod]) -> Reason:
        if not reason.evidence.get("moreNodesWouldHelp") or "autoscaler" in reason.evidence:
            return reason
        key = tuple(map(self.likeness, pods))
        if key not in self._notes:
            self._notes[key] = with_autoscaler_note(self._replay, reason, pods).evidence.get("autoscaler")
        return reason.noting(autoscaler=self._notes[key]) if self._notes[key] else reason


_BETWEEN_PODS = ("podAffinity", "podAntiAffinity")


def _label_keys(value: Any) -> Iterator[str]:
    """Every label that a selector anywhere in these rules names."""
    if isinstance(value, list):
        for item in value:
            yield from _label_keys(item)
    elif isinstance(value, dict):
        for field, item in value.items():
            if field in ("matchLabels", "matchLabelKeys", "mismatchLabelKeys"):
                yield from item
            elif field == "key":
                yield item
            else:
                yield from _label_keys(item)
