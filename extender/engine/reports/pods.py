"""Pending pods that go one by one as plain data, each with its verdict's reason."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import Any

from extender.engine.engine import Engine
from extender.engine.reports.devices import devices_in
from extender.engine.reports.gangs import owner_of
from extender.engine.reports.starts import foresee, start_report, with_start
from extender.gangs.ids import short_id
from extender.gangs.lone import LonePods
from extender.gangs.verdict import Start
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.quantity import format_requests
from extender.objects.reasons import Code, Reason, some_of
from extender.planning.work import finish

_PODS_BETWEEN_PAUSES = 500
_MOST_DECIDED = 50  # of those that are not in the queue; the rest have the scheduler's message
_MOST_NAMED = 5


def waiting_pod_reports(engine: Engine) -> Iterator[dict[str, Any] | None]:
    """A row for each owner's equal pods, by priority and then age. None is no row, but a chance to pause."""
    parts = engine.parts
    yield from foresee(engine)
    rows: defaultdict[Hashable, list[Pod]] = defaultdict(list)
    for number, pod in enumerate(list(parts.cluster.pods.values()) if engine.active else ()):
        if not number % _PODS_BETWEEN_PAUSES:
            yield None
        if not pod.node and _goes_alone(engine, pod):
            alike = parts.lone.of(pod.uid)
            owner = pod.uid if not pod.owner or (alike and alike.is_single) else pod.owner
            rows[pod.namespace, owner, pod.requests, pod.constraints, pod.priority, pod.pvcs, pod.gates].append(pod)
    for pods in rows.values():
        pods.sort(key=attrgetter("created", "name"))
        yield None
    in_order = sorted(rows.items(), key=lambda item: (-item[1][0].priority, item[1][0].created))
    for number, (key, pods) in enumerate(in_order):
        first, alike = pods[0], parts.lone.of(pods[0].uid)
        reason = reason_of(engine, first) if alike or number < _MOST_DECIDED else None
        yield {
            "id": short_id(repr(key)),
            "namespace": first.namespace,
            "name": first.owner.name if first.owner and len(pods) > 1 else first.name,
            "owner": owner_of(first),
            "team": parts.shares.team_of(first),
            "interventions": [order.name for order in parts.cluster.interventions.over(first)],
            "pods": len(pods),
            "names": [pod.name for pod in pods[:_MOST_NAMED]],
            "priority": first.priority,
            "requests": format_requests(first.requests),
            "devices": devices_in([(first.bill(), len(pods))]),
            "waitingSeconds": round(max(0, parts.timers.now() - first.created), 1) if first.created else None,
            "reason": (with_start(engine, alike, reason, first) if alike else reason).as_json() if reason else None,
            "start": start_report(engine, alike, first) if alike else None,
            "schedulerSays": first.last_failure,
        }


def reason_of(engine: Engine, pod: Pod) -> Reason | None:
    """None if it has room. One that is no waiter is decided at once, since a change between steps would spoil that."""
    parts, subject = engine.parts, f"pod {pod}"
    if alike := parts.lone.of(pod.uid):
        return alike.cause and alike.cause.about(str(alike), subject, pod.name)
    if set(pod.gates) - {annotations.GATE}:
        return Reason(Code.SCHEDULING_GATED, f"{subject} is behind the scheduling gate {some_of(pod.gates)}")
    verdict = finish(parts.decider.decide(LonePods(parts.cluster, [pod]), parts.placer.scenario_for(pod)))
    return None if isinstance(verdict, Start) else verdict.reason


def _goes_alone(engine: Engine, pod: Pod) -> bool:
    gangs, ledger = engine.parts.gangs, engine.parts.cluster.ledger
    gang = gangs.of(pod.uid)
    return pod.pending and gangs.is_ours(pod) and (not gang or pod.uid in gang.further) and not ledger.node_of(pod.uid)
