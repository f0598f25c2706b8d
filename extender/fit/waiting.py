"""What new nodes would do for the work that already waits."""

from collections import defaultdict

from extender.fit.forecast import Forecast, Forecaster
from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.snapshot.replay import Replay
from extender.why.schedulers import Schedulers


def forecasts_of_waiting(replay: Replay) -> list[Forecast]:
    """For each of Gangway's gangs that has not started, and each of its other pods that has no node."""
    gangs: dict[Gang, None] = {}
    in_turn: list[Forecast] = []
    others: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in (each for each in replay.cluster.pods.values() if each.pending and replay.gangs.is_ours(each)):
        if (gang := replay.gangs.of(pod.uid)) and not gang.started:
            gangs[gang] = None
        elif (waiter := replay.waiter_of(pod)) and (slot := waiter.assigned.get(pod.uid)):
            victims = [str(victim) for victim in replay.victims_of(waiter)]
            in_turn.append(Forecast(f"pod {pod}", 1, {pod.name: slot.node}, victims))
        else:
            others[f"{pod.owner.kind} {pod.namespace}/{pod.owner.name}" if pod.owner else f"pod {pod}"].append(pod)
    forecaster = Forecaster(replay, Schedulers(replay), gangs, {})
    found = [*map(forecaster.of_gang, gangs), *in_turn]
    by_priority = sorted(others.items(), key=lambda item: (-item[1][0].priority, item[1][0].created))
    found += (forecaster.of_lone_pods(subject, pods) for subject, pods in by_priority)
    return sorted(found, key=lambda forecast: forecast.reason is not None)
