"""Adds to a reason when the wait will end."""

from collections.abc import Sequence

from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.objects.reasons import OF_THE_START, Code, Reason
from extender.snapshot.replay import Replay

_ENDED_BY_WAITING = (Code.NO_ROOM, Code.FRAGMENTED, Code.NO_DOMAIN_FITS, Code.QUEUED, Code.ROOM_HELD, Code.DEGRADED)


def with_start(replay: Replay, reason: Reason, unit: Gang | Sequence[Pod]) -> Reason:
    """What the running service says comes first, for it alone knows how long like work has run."""
    if reason.code not in _ENDED_BY_WAITING or not (replay.snapshot.sees_room and replay.sees_queue):
        return reason
    if not isinstance(unit, Gang) and not replay.gangs.is_ours(unit[0]):
        return reason
    live = (replay.live_report(unit) or {}).get("reason") if isinstance(unit, Gang) else None
    said = {key: value for key, value in (live or {}).get("evidence", {}).items() if key in OF_THE_START}
    others = {key: value for key, value in reason.evidence.items() if key not in OF_THE_START}
    return Reason(reason.code, reason.text, others | (said or replay.start_of(unit)), reason.remedy)
