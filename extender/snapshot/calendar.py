"""The calendar of a snapshot, and what one more Reservation would make of it."""

from dataclasses import replace

from extender.engine.reports.calendar import booking_reports, calendar_report
from extender.objects.kinds import RESERVATIONS, Raw
from extender.objects.pods import format_time
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import Snapshot


def calendar_of(snapshot: Snapshot) -> list[Raw]:
    """With the waiters that have no claim, which takes a forecast."""
    replay = Replay(snapshot)
    replay.foresee()
    return calendar_report(replay.engine)


def bookings_of(snapshot: Snapshot) -> list[Raw]:
    """Reservations and maintenance."""
    return booking_reports(Replay(snapshot).engine)


def reservation_named(snapshot: Snapshot, name: str) -> Raw | None:
    return next((raw for raw in snapshot.of(RESERVATIONS) if raw["metadata"]["name"] == name), None)


def with_reservation(snapshot: Snapshot, raw: Raw) -> Snapshot:
    """As the service would see it once written: one that is changed keeps its age and its status."""
    name = raw["metadata"]["name"]
    old = reservation_named(snapshot, name)
    # A second later, so that it is younger than any that was made in the second of the snapshot.
    metadata = {"name": name, "uid": f"(new) {name}", "creationTimestamp": format_time(snapshot.survey.taken_at + 1)}
    written = old | {"spec": raw["spec"]} if old else raw | {"metadata": metadata}
    others = [each for each in snapshot.of(RESERVATIONS) if each is not old]
    return replace(snapshot, objects=snapshot.objects | {RESERVATIONS: [*others, written]})
