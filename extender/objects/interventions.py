"""An administrator's order about a workload or a team: that it is held, or that it is next."""

import math
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.pods import Pod, format_time, parse_time
from extender.objects.quantity import is_device
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import (
    by_administrator,
    worded,
)

LONGEST_REASON = 256


class Action(StrEnum):
    HOLD = "Hold"
    EXPEDITE = "Expedite"


class Name(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


class Size(NamedTuple):
    pods: int = 0
    devices: int = 0
    milli_cpu: int = 0

    @classmethod
    def of(cls, pod: Pod) -> "Size":
        asked = dict(pod.own_requests or pod.requests)
        devices = sum(amount for name, amount in asked.items() if is_device(name)) + len(pod.resource_claims)
        return cls(1, devices, asked.get("cpu", 0))

    @classmethod
    def total(cls, sizes: Iterable["Size"]) -> "Size":
        return cls(*map(sum, zip(*sizes, strict=True)))

    def times(self, factor: float) -> "Size":
        return Size(*(math.ceil(each * factor) for each in self))

    def is_within(self, limit: "Size") -> bool:
        return all(own <= most for own, most in zip(self, limit, strict=True))

    def as_json(self) -> Raw:
        return dict(zip(_SIZE_FIELDS, self, strict=True))


_SIZE_FIELDS = ("pods", "devices", "milliCpu")


@dataclass(frozen=True, slots=True)
class Intervention:
    namespace: str
    name: str
    action: Action
    workloads: tuple[Name, ...] = ()  # with none, all of the namespace's work
    reason: str = ""
    until: float = math.inf
    up_to: Size | None = None  # tenants write the names on their pods, so a name alone must not earn a place

    @property
    def target(self) -> str:
        """As the commands take it."""
        return str(self.workloads[0]) if self.workloads else f"team/{self.namespace}"

    @property
    def how_to_end_it(self) -> str:
        return shlex.join(["gangway", "resume", self.target, *["-n", self.namespace] * bool(self.workloads)])

    def as_json(self) -> Raw:
        until = format_time(self.until) if self.until < math.inf else None
        return {"action": self.action.value, "of": self.target, "reason": self.reason, "until": until}

    def refusal(self, subject: str) -> Reason:
        whom = "" if self.workloads else f", with all of team {self.namespace}"
        text = f"{subject} is held by an administrator{whom}{f': {self.reason}' if self.reason else ''}"
        evidence = {"heldUntil": format_time(self.until)} if self.until < math.inf else {}
        words = f"Ask an administrator to run `{self.how_to_end_it}`. It keeps its age meanwhile."
        remedy = worded(words, [by_administrator("end the hold", self.how_to_end_it)])
        return Reason(Code.HELD, text, evidence | NODES_WOULD_NOT_HELP, remedy)


def parse_intervention(raw: Raw) -> Intervention:
    metadata, spec = raw["metadata"], raw["spec"]
    up_to = spec.get("upTo")
    return Intervention(
        namespace=metadata.get("namespace") or "default",
        name=metadata["name"],
        action=Action(spec["action"]),
        workloads=tuple(Name(each["kind"], each["name"]) for each in spec.get("workloads") or ()),
        reason=" ".join(spec.get("reason", "").split())[:LONGEST_REASON],
        until=parse_time(spec.get("until")) or math.inf,
        up_to=Size(*(up_to.get(field, 0) for field in _SIZE_FIELDS)) if up_to else None,
    )
