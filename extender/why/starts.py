"""Adds to a reason when the wait will end."""

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods
from extender.gangs.waiter import Waiter
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.objects.reasons import OF_THE_START, Reason, Trait, some_of
from extender.planning.planner import plan
from extender.planning.view import NoFit
from extender.planning.work import finish
from extender.snapshot.replay import Replay

_ENDED_BY_WAITING = Trait.PODS_IN_THE_WAY | Trait.BEHIND | Trait.DEGRADED | Trait.EVICTIONS_LIFT


def with_start(replay: Replay, reason: Reason, waiter: Waiter, pod: Pod | None = None) -> Reason:
    """What the running service says comes first, for it alone knows how long like work has run."""
    if not reason.has(_ENDED_BY_WAITING) or not replay.snapshot.sees_room:
        return reason
    if not replay.sees_queue or (isinstance(waiter, LonePods) and not replay.gangs.is_ours(waiter.head)):
        endless = _endless_in_the_way(replay, reason, waiter)
        return replay.with_start(reason, endless) if endless else reason
    live = (replay.live_report(waiter) or {}).get("reason") if isinstance(waiter, Gang) else None
    said = {key: value for key, value in (live or {}).get("evidence", {}).items() if key in OF_THE_START}
    return replay.with_start(
        reason, said or replay.start_of(waiter, pod) or _endless_in_the_way(replay, reason, waiter)
    )


def _endless_in_the_way(replay: Replay, reason: Reason, waiter: Waiter) -> dict[str, str]:
    """For work that the forecast does not reach: whether it would fit once all that ends has ended."""
    rows, cluster, ends = reason.evidence.get("inTheWay"), replay.cluster, replay.engine.parts.calendar.starts.ends
    names = [str(row.get("pod")) for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    named = filter(None, (cluster.pod_named(name.partition("/")[0], name.partition("/")[2]) for name in names))
    if not (endless := [pod for pod in named if ends.of_running(pod, replay.now).basis is Basis.NEVER]):
        return {}
    running = (pod for pod in cluster.pods.values() if pod.node and not pod.finished and pod.uid not in waiter.siblings)
    ending = [pod for pod in running if ends.of_running(pod, replay.now).basis is not Basis.NEVER]
    pods, needed = waiter.wanting_slots()
    view = replay.view_of(waiter, Scenario(cluster).without(ending))
    found = finish(plan(waiter.demand(pods[:needed]), view.of(view.scenario.without_holds())))
    return {"neverEnds": some_of(map(str, endless), 8)} if isinstance(found, NoFit) else {}
