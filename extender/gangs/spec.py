"""What a gang asks for, whichever dialect it was written in."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from extender.cluster import annotations
from extender.cluster.groups import Group
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests
from extender.cluster.selectors import HOSTNAME
from extender.cluster.shapes import TopologyRequest
from extender.config import LONGEST_HOLD_SECONDS
from extender.gangs.grouping import Declared

_KUEUE = "kueue.x-k8s.io/"
_KUEUE_TAS = _KUEUE + "tas"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_SPAN = r"(\d{1,9}(?:\.\d{1,9})?)(ms|s|m|h|$)"


@dataclass(frozen=True, slots=True)
class GangSpec:
    minimum: int
    timeout: float
    min_resources: Requests = ()
    topology: TopologyRequest = TopologyRequest()  # noqa: RUF009 (immutable)
    released: bool = False  # an operator lets the members go one by one
    ignored: tuple[str, ...] = ()
    problem: str = ""
    on_degraded: Literal["report", "restart"] | None = None  # None leaves it to the configuration

    def topology_of(self, pod: Pod) -> TopologyRequest:
        if not (pod.annotations or self.released or _KUEUE_TAS in pod.labels):
            return self.topology
        if self.released or _assigned_by_kueue(pod):
            return TopologyRequest()
        own = _closeness(pod.annotations)
        return TopologyRequest(own.required or self.topology.required, own.preferred or self.topology.preferred)


def asks_for_release(given: Mapping[str, str]) -> bool:
    return given.get(annotations.RELEASE, "").strip().lower() == "true"


def gang_spec(
    group: Group | None, declared: Collection[Declared], *, released: bool, default_timeout: float
) -> GangSpec | None:
    """None while neither a group object nor the pods give a size."""
    if released or (group and asks_for_release(group.annotations)):
        return GangSpec(1, default_timeout, released=True)
    spec = _sized(group, declared, default_timeout)
    return spec and _with_on_degraded(spec, group, declared)


def _with_on_degraded(spec: GangSpec, group: Group | None, declared: Collection[Declared]) -> GangSpec:
    """The group's word comes first. Members that disagree get the choice that evicts nobody."""
    own = group.annotations.get(annotations.ON_DEGRADED) if group else None
    said = {text.strip().lower() for text in ([own] if own else (item.on_degraded for item in declared)) if text}
    if odd := said - {"report", "restart"}:
        problem = f"its {annotations.ON_DEGRADED} {min(odd)!r:.40} is neither report nor restart"
        return replace(spec, on_degraded="report", problem=spec.problem or problem)
    return replace(spec, on_degraded="report" if "report" in said else "restart") if said else spec


def _sized(group: Group | None, declared: Collection[Declared], default_timeout: float) -> GangSpec | None:
    if group:
        return GangSpec(
            minimum=max(1, group.min_member),
            timeout=min(group.timeout or default_timeout, LONGEST_HOLD_SECONDS),
            min_resources=group.min_resources,
            topology=_closeness(group.annotations),
            ignored=group.ignored,
            problem=group.problem,
        )
    sizes = sorted({item.size.strip() for item in declared if item.size})
    if not sizes:
        return None
    try:
        numbers = sorted(set(map(_parse_size, sizes)))
        timeout = max((_parse_duration(item.timeout) for item in declared if item.timeout), default=0)
    except ValueError as error:
        return GangSpec(1, default_timeout, problem=str(error))
    return GangSpec(
        minimum=numbers[-1],
        timeout=min(timeout or default_timeout, LONGEST_HOLD_SECONDS),
        ignored=tuple(sorted({key for item in declared for key in item.ignored})),
        problem=f"members disagree on its size: {numbers[0]} and {numbers[-1]}" if len(numbers) > 1 else "",
    )


def _parse_size(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise ValueError(f"its size {text!r:.40} is not a whole number above 0")
    return int(text)


def _parse_duration(text: str) -> float:
    """A Go duration such as 1m30s, or a number of seconds."""
    if not re.fullmatch(f"(?:{_SPAN})+", text := text.strip()):
        raise ValueError(f"its timeout {text!r:.40} is not a duration such as 90s or 5m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def _closeness(given: Mapping[str, str]) -> TopologyRequest:
    required = given.get(annotations.REQUIRED_TOPOLOGY) or given.get(_KUEUE + "podset-required-topology", "")
    preferred = given.get(annotations.PREFERRED_TOPOLOGY) or given.get(_KUEUE + "podset-preferred-topology", "")
    return TopologyRequest(required.strip(), preferred.strip())


def _assigned_by_kueue(pod: Pod) -> bool:
    """Kueue writes its choice of domain into the node selector before it removes its gate."""
    asked = {pod.annotations.get(f"{_KUEUE}podset-{mode}-topology") for mode in ("required", "preferred")} - {None}
    pinned = any(requirement.key in {HOSTNAME, *asked} for requirement in pod.constraints.selector)
    return _KUEUE_TAS in pod.labels or (bool(asked) and pinned)
