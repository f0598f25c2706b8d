"""What a gang asks for, whichever dialect it was written in: its minimums, and its layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from extender.gangs.grouping import Ceiling
from extender.gangs.layout import Layout
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.quantity import Requests


class PodSet(NamedTuple):
    role: str
    minimum: int


@dataclass(frozen=True, slots=True)
class GangSpec:
    minimum: int  # never less than its roles' together
    timeout: float
    min_resources: Requests = ()
    layout: Layout = Layout()  # noqa: RUF009 (immutable)
    ignored: tuple[str, ...] = ()
    problem: str = ""
    on_degraded: Literal["report", "restart"] | None = None  # None leaves it to the configuration
    roles: tuple[PodSet, ...] = ()
    ceiling: Ceiling | None = None  # only if it is below the minimum
    may_mend: bool = False  # its problem may end without a change to the gang

    @property
    def goes_whole(self) -> bool:
        """Then no member is spare."""
        policies = [self.layout.composite] if self.layout.composite else self.layout.native.values()
        return any(policy.goes_whole for policy in policies)

    def role_of(self, pod: Pod) -> str:
        """Members of different roles cannot stand in for each other, but only where roles have minimums."""
        role = pod.role if self.roles else ""
        return role if any(each.role == role for each in self.roles) else ""


def asks_for_release(given: Mapping[str, str]) -> bool:
    return given.get(annotations.RELEASE, "").strip().lower() == "true"
