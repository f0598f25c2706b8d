"""Pending pods outside gangs as plain data, with the reason where the service can tell it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import Any

from extender.cluster.shaper import Shaper
from extender.engine.engine import Engine
from extender.engine.pods.placement import ROOM_HELD
from extender.engine.reports.devices import devices_in
from extender.engine.reports.gangs import owner_of
from extender.engine.reports.starts import foresee, start_report, with_start
from extender.gangs.ids import short_id
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.quantity import format_requests
from extender.objects.reasons import Code, Reason, some_of
from extender.planning.diagnosis import diagnose
from extender.planning.planner import plan
from extender.planning.victim_rights import quota_outlook
from extender.planning.view import Plan, View
from extender.planning.work import finish

_PODS_BETWEEN_PAUSES = 500
_MOST_DIAGNOSED = 50  # each takes several plans; the rest have the scheduler's message
_MOST_NAMED = 5


def waiting_pod_reports(engine: Engine) -> Iterator[dict[str, Any] | None]:
    """A row for each owner's equal pods, by priority and then age. None is no row, but a chance to pause."""
    parts = engine.parts
    yield from foresee(engine)
    alike: defaultdict[Hashable, list[Pod]] = defaultdict(list)
    for number, pod in enumerate(list(parts.cluster.pods.values()) if engine.active else ()):
        if not number % _PODS_BETWEEN_PAUSES:
            yield None
        if not pod.node and _waits_alone(engine, pod):
            owner = pod.owner or pod.uid
            alike[pod.namespace, owner, pod.requests, pod.constraints, pod.priority, pod.pvcs, pod.gates].append(pod)
    for pods in alike.values():
        pods.sort(key=attrgetter("created", "name"))
        yield None
    in_order = sorted(alike.items(), key=lambda item: (-item[1][0].priority, item[1][0].created))
    for number, (likeness, pods) in enumerate(in_order):
        first = pods[0]
        reason = parts.lone_preemption.explain(first, _reason(engine, first) if number < _MOST_DIAGNOSED else None)
        yield {
            "id": short_id(repr(likeness)),
            "namespace": first.namespace,
            "name": first.owner.name if first.owner and len(pods) > 1 else first.name,
            "owner": owner_of(first),
            "pods": len(pods),
            "names": [pod.name for pod in pods[:_MOST_NAMED]],
            "priority": first.priority,
            "requests": format_requests(first.requests),
            "devices": devices_in([(first.requests, len(pods))]),
            "waitingSeconds": round(max(0, parts.timers.now() - first.created), 1) if first.created else None,
            "reason": with_start(engine, first, reason).as_json() if reason else None,
            "start": start_report(engine, first),
            "schedulerSays": first.last_failure,
        }


def _waits_alone(engine: Engine, pod: Pod) -> bool:
    gangs, ledger = engine.parts.gangs, engine.parts.cluster.ledger
    return pod.pending and gangs.is_ours(pod) and not gangs.of(pod.uid) and not ledger.node_of(pod.uid)


def _reason(engine: Engine, pod: Pod) -> Reason | None:
    """None if Gangway sees room for it. The work is done at once, because a change between two steps would spoil it."""
    parts, subject = engine.parts, f"pod {pod}"
    if set(pod.gates) - {annotations.GATE}:
        return Reason(Code.SCHEDULING_GATED, f"{subject} is behind the scheduling gate {some_of(pod.gates)}")
    if problem := parts.cluster.problem_of(pod):
        return problem
    if parts.cluster.quotas.enforced and (objection := parts.quota_check.of_lone_pod(pod)):
        return objection
    shape, scenario = Shaper(parts.cluster, [pod]).shape(pod), parts.lone.scenario_for(pod)
    barred = {shape: list(parts.policies.refusals(pod, scenario, in_gang=False))}
    demand, view = (
        Counter([shape]),
        View(scenario.for_tier(parts.cluster.rank_of(pod).tier), parts.policies, barred=barred),
    )
    found = finish(plan(demand, view))
    if isinstance(found, Plan):
        return None
    if isinstance(finish(plan(demand, view.of(scenario.without_holds()))), Plan):
        return ROOM_HELD
    return finish(diagnose(subject, demand, view, found)).noting(**quota_outlook(demand, scenario))
