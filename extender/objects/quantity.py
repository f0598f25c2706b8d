"""Kubernetes quantities, read with exact arithmetic and held as the scheduler holds them."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

Requests = tuple[tuple[str, int], ...]
"""Non-zero amounts, sorted by resource name: cpu in millis, the rest in whole units."""

Bill = tuple[tuple[str, float], ...]
"""Like `Requests`, but with the devices that DRA serves by their class, and in cards or parts of one."""

CARD = 1 << 20
"""Parts of a card are whole numbers out of this. As floats they then add up exactly."""

_Amount = TypeVar("_Amount", int, float)

# Amounts are summed in int64 columns. This leaves room for a thousand absurd ones on a node.
LARGEST_AMOUNT = 1 << 53

_BINARY = {suffix: 1024**power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_LONGEST_TEXT = 256  # with any spaces around it, since what is accepted stays in a cache
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))(?:[eE]([+-]?\d{1,9})|([KMGTPE]i|[numkMGTPE]?))", re.ASCII
)


def parse_quantity(value: object) -> Fraction:
    text = str(value) if type(value) in (str, int, float) else ""
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _LONGEST_TEXT else None
    if match is None:
        raise ValueError(f"{value!r:.60} is not a quantity (examples: 2, 500m, 16Gi)")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * int(_BINARY[suffix])
    power = max(-100, min(100, int(exponent))) if exponent else _DECIMAL[suffix]
    return Fraction(number) * Fraction(10) ** power


@lru_cache(maxsize=8192)
def exact_amount(resource: str, value: str | float) -> int | Fraction:
    """Not yet rounded, because the scheduler adds a pod's containers up before it rounds."""
    exact = parse_quantity(value) * (1000 if resource == "cpu" else 1)
    return exact.numerator if exact.denominator == 1 else exact


def rounded(exact: int | Fraction) -> int:
    return max(0, min(math.ceil(exact), LARGEST_AMOUNT))


def amounts(quantities: Mapping[str, str | float] | None) -> dict[str, int]:
    return {name: rounded(exact_amount(name, value)) for name, value in (quantities or {}).items()}


def as_requests(by_resource: Mapping[str, _Amount]) -> tuple[tuple[str, _Amount], ...]:
    return tuple(sorted(item for item in by_resource.items() if item[1] > 0))


def total(many: Iterable[tuple[Iterable[tuple[str, _Amount]], int]]) -> dict[str, _Amount]:
    """The sum of requests, each taken so many times."""
    summed: dict[str, _Amount] = {}
    for requests, times in many:
        for resource, amount in requests:
            summed[resource] = summed.get(resource, 0) + amount * times
    return summed


def for_people(amount: float) -> float:
    """Seven sevenths of a card are 1."""
    near = round(amount, 3) or round(amount, 6)
    return int(near) if near == int(near) else near


def format_amount(resource: str, amount: float) -> str:
    amount = for_people(amount)
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, unit in reversed(_BINARY.items()):
            if amount >= unit:
                return f"{amount / unit:.1f}".removesuffix(".0") + suffix
    return str(amount)


def exact_quantity(resource: str, amount: float) -> str:
    """For the API server. `format_amount` is for people, and rounds."""
    if (thousandths := round(amount * 1000)) % 1000:
        return f"{thousandths}m"
    amount = round(amount)
    shown = format_amount(resource, amount)
    return shown if "." not in shown and exact_amount(resource, shown) == amount else str(amount)


def format_requests(requests: Bill) -> str:
    named = [f"{format_amount(name, amount)} {name}" for name, amount in requests if name != "pods"]
    return ", ".join(named) or "no resources"


DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
DRA_PREFIX = "dra/"
"""Our name for the devices of a class is `dra/CLASS`, and for a selection, share or set, `dra/CLASS[...]`."""


def without_claims(requests: Requests) -> Requests:
    return tuple(request for request in requests if not request[0].startswith(DRA_PREFIX))


def class_of(resource: str) -> str:
    """The resource that a selection is a part of. Any other stands for itself."""
    return resource.partition("[")[0]


def is_selection(resource: str) -> bool:
    return resource.endswith("]")


@lru_cache(maxsize=1024)
def is_device(resource: str) -> bool:
    """Whether this is an extended resource: one with a domain that Kubernetes does not own."""
    return resource.startswith(DEVICE_CLASS_PREFIX) or ("/" in resource and "kubernetes.io/" not in resource)
