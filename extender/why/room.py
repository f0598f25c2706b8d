"""Evidence that the commands add to a lack of room: the pods in the way, and what an autoscaler would make of it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from weakref import WeakKeyDictionary

from extender.cluster.autoscaler_signs import has_left_marks
from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.gangs.lone import likeness
from extender.gangs.selection import easiest_members
from extender.gangs.waiter import Waiter
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Reason, Trait
from extender.planning.planner import plan
from extender.planning.view import Plan
from extender.planning.work import finish
from extender.rules.registry import doubts
from extender.snapshot.replay import Replay
from extender.why.in_the_way import in_the_way


def with_pods_in_the_way(replay: Replay, reason: Reason, waiter: Waiter, scenario: Scenario) -> Reason:
    cause, (pods, _) = reason.underlying, waiter.wanting_slots()
    if not (pods and replay.snapshot.sees_room and cause.has(Trait.PODS_IN_THE_WAY)) or "inTheWay" in reason.evidence:
        return reason
    view, missing = replay.view_of(waiter, scenario), max(waiter.quorum.missing(waiter.assigned), 1)
    members = finish(easiest_members(waiter, pods, missing, view.of(view.scenario.emptied())))
    return reason.noting(**in_the_way(replay, waiter.demand(members), view, fragmented=cause.has(Trait.FRAGMENTED)))


def with_autoscaler_note(replay: Replay, reason: Reason, pods: Sequence[Pod]) -> Reason:
    """An autoscaler tries pending pods on today's nodes by the stock rules, and buys nodes only for those left over."""
    if not pods or "autoscaler" in reason.evidence:
        return reason
    gated = all(annotations.GATE in pod.gates for pod in pods)
    is_asked = replay.config.autoscaling.mode in ("pods", "request") or has_left_marks(replay.cluster.nodes)
    if not (is_asked or replay.snapshot.survey.autoscalers):
        return reason
    if reason.has(Trait.OF_A_QUOTA):
        note = f"it keeps or adds nodes for these pods, which the gate {annotations.GATE} would hide"
        return reason if all(pod.gates for pod in pods) else reason.noting(autoscaler=note)
    if not reason.more_nodes_would_help:
        return reason
    if gated:
        return reason.noting(autoscaler="it will add no node, because it does not look at gated pods")
    if replay.snapshot.sees_room and _seem_to_fit(replay, pods):
        return reason.noting(autoscaler="it will add no node, because by the stock rules each pod seems to fit")
    return reason


def not_modelled(replay: Replay, pod: Pod) -> list[str]:
    """What only the scheduler can judge of the pod."""
    return doubts(Shaper(replay.cluster, [pod]).shape(pod), Scenario(replay.cluster))


_SEEM_TO_FIT: WeakKeyDictionary[Replay, dict[Hashable, bool]] = WeakKeyDictionary()


def _seem_to_fit(replay: Replay, pods: Sequence[Pod]) -> bool:
    """Thousands of like gangs may wait, so each kind is planned once."""
    known, key = _SEEM_TO_FIT.setdefault(replay, {}), tuple(likeness(pod, replay.cluster).asks for pod in pods)
    if key not in known:
        demand = Counter(map(Shaper(replay.cluster, pods).shape, pods))
        known[key] = isinstance(finish(plan(demand, replay.stock_view())), Plan)
    return known[key]
