"""Checks an object against the fields that are declared for it.

Objects from the wire or from a file pass through `conform`, so that the parsers can trust their types and a
fault is reported by its field. What is not declared is dropped, which also keeps secrets out of snapshots.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

from extender.documents import InputError
from extender.objects.quantity import exact_amount


class FieldError(InputError):
    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.problem}" if self.path else self.problem

    def under(self, step: str) -> "FieldError":
        return FieldError(self.problem, step + self.path)


@dataclass(frozen=True, slots=True)
class MapOf:
    value: Any


class WithNulls(dict[str, Any]):
    """An object's fields, of which those that are null or absent are kept as None."""


@dataclass(frozen=True, slots=True)
class Checked:
    """A scalar that a function accepts or refuses with a ValueError."""

    check: Callable[[Any], object]


@dataclass(frozen=True, slots=True)
class UpTo:
    """A string of which only the part before a mark is kept."""

    mark: str


def _check_quantity(value: Any) -> None:
    if type(value) not in (str, int, float):
        raise ValueError(f"expected a quantity, got {_type_name(value)}")
    if exact_amount("", value) < 0:
        raise ValueError(f"{value!r} is negative")


def _check_time(value: Any) -> None:
    try:
        datetime.fromtimestamp(datetime.fromisoformat(value).timestamp(), UTC)  # it must also be possible to show it
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{value!r:.60} is not a time (example: 2025-01-31T12:00:00Z)") from None


def _check_number(value: Any) -> None:
    if type(value) not in (int, float) or not abs(value) < 1 << 63:
        raise ValueError(f"{value!r:.60} is not a finite number")


NUMBER = Checked(_check_number)
ANY = Checked(lambda _: None)
QUANTITY = Checked(_check_quantity)
TIME = Checked(_check_time)

_TYPE_NAMES = {str: "a string", int: "an integer", float: "a number", bool: "a boolean", list: "a list"}


def _type_name(value: Any) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "an object")


def conform(value: Any, shape: Any, path: str) -> Any:
    """A copy of `value` with only the fields of `shape`, in their canonical letter case."""
    try:
        return _conform(value, shape)
    except FieldError as error:
        raise error.under(path) from None


def _conform(value: Any, shape: Any) -> Any:
    form = type(shape)
    if form is type:
        if type(value) is not shape:
            raise FieldError(f"expected {_TYPE_NAMES[shape]}, got {_type_name(value)}")
        if shape is int and abs(value) >= 1 << 63:
            raise FieldError("is out of range")
        return value
    if form is UpTo:
        return _conform(value, str).partition(shape.mark)[0]
    if form is Checked:
        try:
            shape.check(value)
        except ValueError as error:
            raise FieldError(str(error)) from None
        return value
    return _conform_list(value, shape[0]) if form is list else _conform_object(value, shape)


def _conform_list(value: Any, item_shape: Any) -> list[Any]:
    if type(value) is not list:
        raise FieldError(f"expected a list, got {_type_name(value)}")
    items: list[Any] = []
    try:
        for item in value:
            items.append(_conform(item, item_shape))
    except FieldError as error:
        raise error.under(f"[{len(items)}]") from None
    return items


def _conform_object(value: Any, shape: dict[str, Any] | MapOf) -> dict[str, Any]:
    if type(value) is not dict:
        raise FieldError(f"expected an object, got {_type_name(value)}")
    fields: dict[str, Any] = dict.fromkeys(shape) if type(shape) is WithNulls else {}
    spellings = None
    for given, item in value.items():
        key = str(given)
        if isinstance(shape, MapOf):
            item_shape = shape.value
        elif (item_shape := shape.get(key)) is None:
            spellings = spellings or _by_lower_case(tuple(shape))
            key = spellings.get(key.lower(), "")
            item_shape = shape.get(key)
        if item is None or item_shape is None:
            continue
        try:
            fields[key] = item if item_shape is str and type(item) is str else _conform(item, item_shape)
        except FieldError as error:
            raise error.under(f".{key}") from None
    return fields


@cache
def _by_lower_case(keys: tuple[str, ...]) -> dict[str, str]:
    return {key.lower(): key for key in reversed(keys)}
