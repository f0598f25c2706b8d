"""The devices that drivers publish in ResourceSlices."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from extender.ledger.offers import Amounts
from extender.objects.kinds import Raw
from extender.objects.pods import shared
from extender.objects.quantity import exact_amount, rounded
from extender.objects.selectors import Taint

MANY_NODES = ""
"""In place of a node's name, for a device that is not tied to one."""


class Version(NamedTuple):
    text: str


class Capacity(NamedTuple):
    """With its request policy. Amounts are in thousandths."""

    value: int
    default: int
    valid_values: tuple[int, ...] = ()
    least: int = 0
    most: int = 0
    step: int = 0

    def taken_by(self, asked: int | None) -> int | None:
        """What a share gets, rounded up as the policy says. None if it allows no such amount."""
        if asked is None:
            return self.default
        if self.valid_values:
            return min((valid for valid in self.valid_values if valid >= asked), default=None)
        amount = max(asked, self.least)
        amount += -(amount - self.least) % self.step if self.step else 0
        return None if self.most and amount > self.most else amount


class Draw(NamedTuple):
    """What a partition needs of a set of counters. The rest is filled in from its pool."""

    counter_set: str
    amounts: Amounts
    counters: Amounts = ()
    is_followed: bool = True  # not if other nodes draw on them too, or an older snapshot left the amounts out


class PublishedDevice(NamedTuple):
    """The name of an attribute or a capacity always has its domain."""

    id: tuple[str, str, str]  # driver, pool and name
    node: str
    attributes: tuple[tuple[str, int | bool | str | Version], ...]
    capacity: tuple[tuple[str, Capacity], ...]
    shareable: bool
    taints: tuple[Taint, ...]
    draws: tuple[Draw, ...] = ()
    binds_late: bool = False  # it has binding conditions

    def attribute(self, name: str) -> "int | bool | str | Version | None":
        return next((value for its_name, value in self.attributes if its_name == name), None)


class Slice(NamedTuple):
    pool: tuple[str, str]  # with its driver
    generation: int
    slice_count: int
    devices: tuple[PublishedDevice, ...]
    counter_sets: tuple[tuple[str, Amounts], ...] = ()


def parse_slice(raw: Raw) -> Slice:
    spec = raw["spec"]
    driver, pool = sys.intern(spec["driver"]), spec["pool"]
    devices = (_device(each, driver, pool["name"], spec.get("nodeName")) for each in spec.get("devices") or ())
    counters = tuple((each.get("name", ""), _counters(each)) for each in spec.get("sharedCounters") or ())
    generation, slice_count = pool.get("generation", 0), pool.get("resourceSliceCount", 1)
    return Slice((driver, pool["name"]), generation, slice_count, tuple(devices), counters)


def barring_taints(given: Iterable[Raw]) -> tuple[Taint, ...]:
    """Any other effect only informs."""
    barring = (each for each in given if each.get("effect") in ("NoSchedule", "NoExecute"))
    return tuple(Taint(each.get("key", ""), each.get("value", ""), each["effect"]) for each in barring)


def qualified(name: str, driver: str) -> str:
    return sys.intern(name if "/" in name else f"{driver}/{name}")


def thousandths(quantity: str | float) -> int:
    return rounded(exact_amount("", quantity) * 1000)


def _device(raw: Raw, driver: str, pool: str, node: str | None) -> PublishedDevice:
    attributes = (
        _attribute(qualified(name, driver), kind, value)
        for name, typed in (raw.get("attributes") or {}).items()
        for kind, value in typed.items()
        if kind in ("int", "bool", "string", "version")
    )
    capacity = ((qualified(name, driver), _capacity(each)) for name, each in (raw.get("capacity") or {}).items())
    return PublishedDevice(
        id=(driver, pool, sys.intern(raw["name"])),
        node=sys.intern(node or raw.get("nodeName") or MANY_NODES),
        attributes=tuple(attributes),
        capacity=shared(tuple(capacity)),
        shareable=bool(raw.get("allowMultipleAllocations")),
        taints=barring_taints(raw.get("taints") or ()),
        draws=tuple(Draw(each.get("counterSet", ""), _counters(each)) for each in raw.get("consumesCounters") or ()),
        binds_late=bool(raw.get("bindingConditions")),
    )


def _counters(raw: Raw) -> Amounts:
    given = sorted((raw.get("counters") or {}).items())
    return shared(tuple((sys.intern(name), thousandths(each.get("value", 0))) for name, each in given))


@lru_cache(maxsize=1024)
def _attribute(name: str, kind: str, value: int | bool | str) -> tuple[str, int | bool | str | Version]:
    """Cached, so that the thousands of devices of one model share their attributes."""
    return (name, Version(str(value)) if kind == "version" else value)


def _capacity(raw: Raw) -> Capacity:
    policy, value = raw.get("requestPolicy") or {}, thousandths(raw.get("value", 0))
    valid = policy.get("validRange") or {}
    return Capacity(
        value,
        thousandths(policy["default"]) if "default" in policy else value,
        tuple(map(thousandths, policy.get("validValues") or ())),
        *(thousandths(valid.get(key, 0)) for key in ("min", "max", "step")),
    )
