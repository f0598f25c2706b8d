"""Reservations that may not be kept, and pods without an end that keep others waiting."""

from collections.abc import Iterator

from extender.objects import annotations, kinds
from extender.objects.kinds import Raw
from extender.objects.pods import parse_time
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.reservations import maintenance_of
from extender.snapshot.calendar import calendar_of
from extender.snapshot.replay import Replay

INSTALL_RESERVATIONS = "Upgrade the chart, or run `kubectl apply -f manifests/chart/files/reservations.yaml`."
WHAT_ENDS_THEM = (
    "Gangway stops none of these. Have their owners end or move them before the start, "
    "or give each pod a spec.activeDeadlineSeconds that runs out by then."
)
_WHAT_ENDS_AN_ENDLESS_POD = (
    "Move them, or give each pod a spec.activeDeadlineSeconds. "
    f"{annotations.QUOTA_MAX_TIME_LIMIT} on their quota limits those that start later."
)
_LONG_WAIT_SECONDS = 86400
_MOST_OF_A_KIND = 10


def calendar_warnings(replay: Replay) -> Iterator[Reason]:
    snapshot = replay.snapshot
    if kinds.RESERVATIONS.resource in snapshot.survey.absent:
        text = f"the cluster has no {kinds.RESERVATIONS.resource}, so nothing can be reserved"
        yield Reason(Code.CRD_MISSING, text, {}, INSTALL_RESERVATIONS)
    entries = _entries(replay)
    for found in (list(_at_risk(entries)), list(_endless(entries, replay.now))):
        for number, reason in enumerate(found[:_MOST_OF_A_KIND], 1):
            yield reason.noting(moreLikeThis=len(found) - number) if number == _MOST_OF_A_KIND < len(found) else reason


def _entries(replay: Replay) -> list[Raw]:
    snapshot = replay.snapshot
    if snapshot.service and snapshot.service.calendar is not None:  # only it knows how long devices have idled
        return snapshot.service.calendar
    # The other checks need no plan, which is slow, so none is made for an empty calendar.
    needed = (
        snapshot.of(kinds.RESERVATIONS)
        or any(maintenance_of(raw) is not None for raw in snapshot.of(kinds.NODES))
        or any(pod.pending and replay.gangs.is_ours(pod) for pod in replay.cluster.pods.values())
    )
    return calendar_of(snapshot) if needed and snapshot.sees_room else []


def _at_risk(entries: list[Raw]) -> Iterator[Reason]:
    for entry in entries:
        if entry["kind"] == "claim" or entry["kept"] == "yes" or entry["phase"] == "Ended":
            continue
        pods = [f"{pod['namespace']}/{pod['name']} on {pod['node']}" for pod in entry["inTheWay"] or ()]
        state = "cannot be kept" if entry["kept"] == "no" else "is at risk"
        evidence = {"beginsAt": entry["start"], "podsInTheWay": pods}
        evidence |= {"podsInAll": entry["inTheWayCount"]} if (entry["inTheWayCount"] or 0) > len(pods) else {}
        remedy = WHAT_ENDS_THEM if pods else "Mend or add nodes, or change it with `gangway reserve`."
        text = f"{entry['kind']} {entry['name']} {state}: {entry['message']}"
        yield Reason(Code.RESERVATION_AT_RISK, text, evidence, remedy)


def _endless(entries: list[Raw], now: float) -> Iterator[Reason]:
    for entry in entries:
        if entry["kind"] != "claim" or not (pods := entry["withoutEnd"]):
            continue
        if entry["paused"]:
            state = "; its team's waiting has idled too much for nodes to drain for it now"
        elif not entry["nodes"]:
            state = "; no nodes drain for it"
        elif now - (parse_time(entry["waitingSince"]) or now) > _LONG_WAIT_SECONDS:
            state = "; it has waited for over a day"
        else:
            continue
        text = f"{entry['name']} waits for {some_of(pods)}, whose end nobody knows{state}"
        evidence = {"waitingSince": entry["waitingSince"], "withoutEnd": pods}
        yield Reason(Code.ENDLESS_POD, text, evidence, _WHAT_ENDS_AN_ENDLESS_POD)
