"""Room for pods that go one by one, and what an autoscaler would make of a lack of it."""

from collections import Counter
from collections.abc import Sequence

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.config import Config
from extender.gangs.gang import Gang
from extender.gangs.selection import easiest_members
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.shapes import Demand, Shape
from extender.planning.diagnosis import diagnose, intended_nodes
from extender.planning.diagnosis.more_nodes import more_nodes_would_help
from extender.planning.planner import plan
from extender.planning.view import Plan, View
from extender.planning.work import finish
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from extender.rules.registry import STOCK_RULES, doubts
from extender.snapshot.replay import Replay
from extender.why.in_the_way import in_the_way

_OF_QUOTAS = (Code.OVER_QUOTA, Code.CANNOT_BORROW, Code.NEVER_FITS_QUOTA)
_PODS_IN_THE_WAY = (Code.NO_ROOM, Code.FRAGMENTED, Code.NO_DOMAIN_FITS)


def shapes_of(replay: Replay, pods: Sequence[Pod]) -> list[Shape]:
    return list(map(Shaper(replay.cluster, pods).shape, pods))


def view_for(replay: Replay, demand: Demand, scenario: Scenario) -> View:
    """Another scheduler knows neither our holds nor our policies."""
    pod = next(iter(demand)).pod
    if not replay.gangs.is_ours(pod):
        return _stock_view(replay, scenario)
    barred = {shape: list(replay.policies.refusals(shape.pod, scenario, in_gang=False)) for shape in demand}
    return View(scenario.for_tier(replay.cluster.rank_of(pod).tier), replay.policies, barred=barred)


def find_room(
    replay: Replay, subject: str, pods: Sequence[Pod], scenario: Scenario, *, brief: bool = False
) -> Plan | Reason:
    demand = Counter(shapes_of(replay, pods))
    scenario = scenario.without(slot for pod in pods for slot in replay.own_slots(pod))
    view = view_for(replay, demand, scenario)
    found = finish(plan(demand, view))
    if isinstance(found, Plan):
        return found
    unheld = finish(plan(demand, view.of(scenario.without_holds())))
    if not isinstance(unheld, Plan):
        reason = finish(diagnose(subject, demand, view, found))
        if brief or reason.code not in _PODS_IN_THE_WAY:
            return reason
        return reason.noting(**in_the_way(replay, demand, view, fragmented=reason.code is Code.FRAGMENTED))
    owners = {slot.hold.owner for node in unheld.nodes for slot in scenario.slots(replay.cluster.ledger.slots_on(node))}
    behind = some_of(str(owner) if isinstance(owner, Gang) else f"pod {owner}" for owner in owners)
    helps = finish(more_nodes_would_help(demand, view, finish(intended_nodes(demand, view))))
    return Reason(
        Code.ROOM_HELD,
        f"{subject}: the free room is held for {behind}",
        {"behind": behind, "moreNodesWouldHelp": helps},
        f"Wait, {'add nodes, ' * helps}or raise the pod's priority.",
    )


def with_pods_in_the_way(replay: Replay, reason: Reason, pods: Sequence[Pod]) -> Reason:
    """For a gang's reason, which comes from the engine. `find_room` has named them for pods that go one by one."""
    gang = replay.gangs.of(pods[0].uid) if pods and replay.snapshot.sees_room else None
    if not gang or not replay.is_queued(gang) or "inTheWay" in reason.evidence:
        return reason
    if reason.evidence.get("cause", reason.code) not in _PODS_IN_THE_WAY:
        return reason
    own = (slot for hold in gang.holds_ahead for slot in hold.slots)
    scenario = Scenario(replay.cluster).without(own).for_tier(gang.rank.tier)
    view = replay.engine.parts.booker.planner.view(gang, scenario, gang.demand(pods))
    missing = max(gang.quorum.missing(gang.assigned), 1)
    members = finish(easiest_members(gang, pods, missing, view.of(scenario.emptied())))
    fragmented = reason.evidence.get("cause", reason.code) == Code.FRAGMENTED
    return reason.noting(**in_the_way(replay, gang.demand(members), view, fragmented=fragmented))


def with_nodes_kept_in_vain(replay: Replay, reason: Reason, pods: Sequence[Pod]) -> Reason:
    """An autoscaler knows nothing of quotas."""
    in_a_cloud = replay.config.autoscaling.mode != "off" or replay.snapshot.survey.autoscalers
    if reason.code not in _OF_QUOTAS or not in_a_cloud or all(pod.gates for pod in pods):
        return reason
    return reason.noting(
        autoscaler=f"it keeps or adds nodes for these pods, which the gate {annotations.GATE} would hide"
    )


def with_autoscaler_note(replay: Replay, reason: Reason, pods: Sequence[Pod]) -> Reason:
    """An autoscaler tries pending pods on today's nodes by the stock rules, and buys nodes only for those left over."""
    reason = with_pods_in_the_way(replay, reason, pods)
    if not pods or not reason.evidence.get("moreNodesWouldHelp") or "autoscaler" in reason.evidence:
        return reason
    if all(annotations.GATE in pod.gates for pod in pods):
        return reason.noting(autoscaler="it will add no node, because it does not look at gated pods")
    stock = _stock_view(replay, Scenario(replay.cluster))
    if replay.snapshot.sees_room and isinstance(finish(plan(Counter(shapes_of(replay, pods)), stock)), Plan):
        return reason.noting(autoscaler="it will add no node, because by the stock rules each pod seems to fit")
    return reason


def _stock_view(replay: Replay, scenario: Scenario) -> View:
    policies = (
        PolicySet(Handle(Config(), replay.cluster, lambda: replay.now)) if replay.policies.optional else replay.policies
    )
    return View(scenario.without_holds(), policies, rules=STOCK_RULES)


def not_modelled(replay: Replay, pod: Pod) -> list[str]:
    """What only the scheduler can judge of the pod."""
    return doubts(shapes_of(replay, [pod])[0], Scenario(replay.cluster))
