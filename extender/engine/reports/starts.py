"""When waiting work will start, as plain data."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from extender.engine.calendar.start_time import StartTime, with_start_evidence
from extender.engine.engine import Engine
from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.ledger.holds import HoldKind
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Reason

STEPS_OF_A_FORECAST = 200_000
_STEPS_AT_A_TIME = 1000


def foresee(engine: Engine) -> Iterator[None]:
    """Bring the estimates up to date. The engine may work wherever this yields."""
    for _ in range(STEPS_OF_A_FORECAST // _STEPS_AT_A_TIME):
        if not engine.active or engine.parts.calendar.starts.foresee(_STEPS_AT_A_TIME):
            return
        yield None


def with_start(engine: Engine, waiter: Waiter, reason: Reason, pod: Pod | None = None) -> Reason:
    start = engine.parts.calendar.starts.of(waiter, pod)
    return with_start_evidence(reason, start.evidence()) if start else reason


def start_report(engine: Engine, waiter: Waiter, pod: Pod | None = None) -> dict[str, Any] | None:
    parts, now = engine.parts, engine.parts.timers.now()
    start, candidate = parts.calendar.starts.of(waiter, pod), parts.calendar.starts.book.candidates.get(waiter)
    if start is None or candidate is None:
        return None
    runs = parts.calendar.starts.ends.if_started(candidate.examples, at := now if start.unknown else start.at).at - at
    return {
        "basis": "unknown" if start.unknown else "by" if start.certain else "about",
        "at": None if start.unknown else format_time(start.at),
        "inSeconds": None if start.unknown else round(start.at - now, 1),
        "runsSeconds": round(max(runs, 0)) if runs < math.inf else None,
        "claimedNodes": len({slot.node for slot in candidate.slots}),
        "behind": _waiting_work_among(engine, start.unknown),
    }


def _waiting_work_among(engine: Engine, pods: Sequence[Pod]) -> str | None:
    if (pod := next((each for each in pods if not each.node), None)) is None:
        return None
    gang = engine.parts.gangs.of(pod.uid)
    return f"{pod.namespace}/{gang.key.name if gang else pod.name}"


def claimants_starts(engine: Engine) -> Iterator[tuple[str, StartTime]]:
    """The name of each gang that nodes drain for, and what it is told."""
    for each in engine.parts.calendar.starts.book.draining:
        if isinstance(each.waiter, Gang) and (start := each.start(engine.parts.timers.now())):
            yield each.waiter.key.name, start


def members_with_room(engine: Engine) -> list[Pod]:
    """Those that have a slot, and that the scheduler has yet to bring."""
    gangs = (hold.owner for hold in engine.parts.cluster.ledger.holds if hold.kind is HoldKind.STARTING)
    return [
        gang.members.all[uid] for gang in gangs if isinstance(gang, Gang) and gang.booking for uid in gang.booking.open
    ]
