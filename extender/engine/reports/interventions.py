"""The administrators' orders that are in force, and the work that each is about. It only reads."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from extender.engine.engine import Engine
from extender.gangs.ids import gang_id
from extender.objects.interventions import Action, Intervention

_PODS_BETWEEN_PAUSES = 500


def intervention_reports(engine: Engine) -> Iterator[dict[str, Any] | None]:
    """Holds first. None is no row, but a chance to pause."""
    parts, interventions = engine.parts, engine.parts.cluster.interventions
    orders = interventions.in_force if engine.active else frozenset()
    waiting, running = Counter[Intervention](), Counter[Intervention]()
    gangs = defaultdict(set)
    for number, pod in enumerate(list(parts.cluster.pods.values()) if orders else ()):
        if not number % _PODS_BETWEEN_PAUSES:
            yield None
        if pod.finished or pod.terminating or not (interventions.concern(pod.namespace) and parts.gangs.is_ours(pod)):
            continue
        gang = parts.gangs.of(pod.uid)
        for order in interventions.over(pod, gang.key.name if gang else ""):
            (waiting if pod.pending else running)[order] += 1
            if gang:
                gangs[order].add(gang.key)
    for order in sorted(orders, key=lambda each: (each.action is not Action.HOLD, each.namespace, each.name)):
        yield {
            "namespace": order.namespace,
            "name": order.name,
            **order.as_json(),
            "howToEndIt": order.how_to_end_it,
            "waitingPods": waiting[order],
            "runningPods": running[order],
            "gangs": sorted(map(gang_id, gangs[order])),
        }
