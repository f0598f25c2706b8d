"""All that is on the calendar, as plain data."""

import math
from collections import Counter
from typing import Any

from extender.engine.calendar.book import Candidate
from extender.engine.calendar.booked_room import BookedRoom
from extender.engine.calendar.start_time import LATEST
from extender.engine.engine import Engine
from extender.engine.reports.devices import devices_in
from extender.objects.lifetimes import Basis
from extender.objects.pods import format_time

_MOST_PODS = 100


def calendar_report(engine: Engine) -> list[dict[str, Any]]:
    """Waiters without a drain are in it if they are paused, or if `foresee` has found pods of no end in their way."""
    claims = (_of_claim(engine, each) for each in list(engine.parts.calendar.starts.book.candidates.values()))
    return [*booking_reports(engine), *filter(None, claims)]


def booking_reports(engine: Engine) -> list[dict[str, Any]]:
    """Reservations and maintenance, by their start."""
    booked, now = engine.parts.calendar.reservations.booked.values(), engine.parts.timers.now()
    in_order = sorted(booked, key=lambda it: (it.reservation.start, it.reservation.name))
    return [_of_reservation(room, now) for room in in_order]


def _of_reservation(room: BookedRoom, now: float) -> dict[str, Any]:
    reservation = room.reservation
    return {
        "kind": reservation.kind,
        "name": reservation.name,
        "start": _time(reservation.start),
        "end": _time(reservation.end),
        "nodes": sorted(room.nodes),
        "devices": devices_in(Counter(room.nodes.values()).items()),
        "phase": reservation.phase(now),
        "teams": list(reservation.teams),
        "reason": reservation.reason,
        "source": "Reservation" if reservation.ref else "node",
        "kept": room.kept,
        "message": room.message,
        "inTheWay": [
            {
                "namespace": pod.namespace,
                "name": pod.name,
                "node": pod.node,
                "endsAt": _time(end.at) if end.basis is Basis.DEADLINE else None,
            }
            for pod, end in room.in_the_way[:_MOST_PODS]
        ],
        "inTheWayCount": len(room.in_the_way),
    }


def _of_claim(engine: Engine, candidate: Candidate) -> dict[str, Any] | None:
    parts, slots = engine.parts, list(candidate.slots)
    start = parts.calendar.starts.of(candidate.waiter)
    if not (slots or candidate.idled or (start and start.never)):
        return None
    at = start.at if start else math.inf
    return {
        "kind": "claim",
        "name": str(candidate.waiter),
        "start": _time(at),
        "end": _time(parts.calendar.starts.ends.if_started(candidate.examples, at).at) if at < math.inf else None,
        "nodes": sorted({slot.node for slot in slots}),
        "devices": devices_in(Counter(slot.shape.pod.bill(slot.shape.requests) for slot in slots).items()),
        "team": parts.shares.team_of(candidate.pod),
        "waitingSince": format_time(candidate.since),
        "promised": candidate.is_promised,
        "paused": candidate.idled,
        "withoutEnd": [str(pod) for pod in start.unknown[:_MOST_PODS]] if start else [],
    }


def _time(seconds: float) -> str | None:
    return format_time(min(seconds, LATEST)) if 0 < seconds < math.inf else None
