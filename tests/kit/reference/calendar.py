"""What raw objects say of time: limits, consent to being stopped, and room that is booked."""

import json
import math
from datetime import datetime
from typing import NamedTuple

from tests.kit.reference.objects import annotations_of, dig, labels_of, name_of, selects

TIME_LIMIT, KUEUES_LIMIT = "gangway.dev/time-limit", "kueue.x-k8s.io/max-exec-time-seconds"
DEFAULT_LIMIT, MAX_LIMIT = "gangway.dev/default-time-limit", "gangway.dev/max-time-limit"
INTERRUPTIBLE, CONSENT = "gangway.dev/interruptible", "gangway.dev/Interruptible"
GKE_MAINTENANCE = "cloud.google.com/scheduled-maintenance-time"
UNREADABLE = -1
_UNITS = {"s": 1, "m": 60, "h": 3600}


def moment(timestamp):
    return timestamp and datetime.fromisoformat(timestamp).timestamp()


def seconds_in(text):
    """Of a whole number with at most one unit. None if there is no text."""
    if not text:
        return None
    number, unit = (text[:-1], _UNITS[text[-1]]) if text[-1] in _UNITS else (text, 1)
    return int(number) * unit if number.isdecimal() and int(number) else UNREADABLE


def limit_on(raw):
    return raw and seconds_in(annotations_of(raw).get(TIME_LIMIT) or labels_of(raw).get(KUEUES_LIMIT))


def deadline_of(raw):
    return raw["spec"].get("activeDeadlineSeconds") or math.inf


def grace_of(raw):
    return raw["spec"].get("terminationGracePeriodSeconds", 30)


def started_at(raw):
    return moment(dig(raw, "status", "startTime"))


def running_since(raw):
    """From its Binding on, if no kubelet has started it."""
    return started_at(raw) or moment(dig(_true_conditions(raw), "PodScheduled", "lastTransitionTime"))


def _true_conditions(raw):
    return {each["type"]: each for each in dig(raw, "status", "conditions") or () if each["status"] == "True"}


def consent_of(raw):
    condition = _true_conditions(raw).get(CONSENT)
    return condition and json.loads(condition["message"])


class Booking(NamedTuple):
    name: str
    start: float  # infinite if nobody has said when
    end: float
    teams: tuple  # none for maintenance
    selected: frozenset
    amount: tuple = ()
    placed_on: frozenset = frozenset()  # as its status has it, for an amount

    @property
    def nodes(self):
        return self.placed_on if self.amount else self.selected

    def overlaps(self, other):
        return self.start < other.end and other.start < self.end


def bookings(reservations, nodes, now):
    """Those that have not ended, by their right: maintenance first, and then the older."""
    found = []
    for node in nodes:
        said, label = _true_conditions(node), labels_of(node).get(GKE_MAINTENANCE)
        if label or said.keys() & {"MaintenancePlanned", "MaintenanceInProgress"}:
            start = 0 if "MaintenanceInProgress" in said else int(label) if label else math.inf
            found.append(Booking(f"the mark on {name_of(node)}", start, math.inf, (), frozenset({name_of(node)})))
    for raw in sorted(reservations, key=lambda it: (it["metadata"]["creationTimestamp"], name_of(it))):
        spec = raw["spec"]
        selected = frozenset(name_of(node) for node in nodes if selects(spec.get("nodeSelector", {}), labels_of(node)))
        times, teams = (moment(spec["start"]), moment(spec["end"])), tuple(spec.get("teams", ()))
        amount, placed_on = tuple(spec.get("amount", {}).items()), frozenset(dig(raw, "status", "nodes") or ())
        found.append(Booking(name_of(raw), *times, teams, selected, amount, placed_on))
    return sorted((each for each in found if each.end > now), key=lambda each: bool(each.teams))
