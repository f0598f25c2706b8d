"""Adds to a reason when the wait will end."""

from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.reasons import OF_THE_START, Reason, Trait
from extender.snapshot.replay import Replay

_ENDED_BY_WAITING = Trait.PODS_IN_THE_WAY | Trait.BEHIND | Trait.DEGRADED | Trait.EVICTIONS_LIFT


def with_start(replay: Replay, reason: Reason, waiter: Waiter, pod: Pod | None = None) -> Reason:
    """What the running service says comes first, for it alone knows how long like work has run."""
    if not reason.has(_ENDED_BY_WAITING) or not (replay.snapshot.sees_room and replay.sees_queue):
        return reason
    if isinstance(waiter, LonePods) and not replay.gangs.is_ours(waiter.head):
        return reason
    live = (replay.live_report(waiter) or {}).get("reason") if isinstance(waiter, Gang) else None
    said = {key: value for key, value in (live or {}).get("evidence", {}).items() if key in OF_THE_START}
    return replay.with_start(reason, said or replay.start_of(waiter, pod))
