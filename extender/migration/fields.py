"""A mapping that remembers what was taken from it.

Whatever no translation took is reported at the end, so a setting that nobody thought of cannot vanish.
Reports name keys only: a value may be a secret.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from extender.documents import InputError

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_SCHEDULER_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9.]{0,251}[A-Za-z0-9])?")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class Fields:
    def __init__(self, value: Any, path: str, source: str) -> None:
        self.path, self.source = path, source
        if not isinstance(value, dict | None):
            raise InputError(f"{source}: {path or 'the document'}: expected a mapping of keys")
        self._left: dict[str, Any] = {str(key): item for key, item in (value or {}).items()}
        self._children: list[Fields] = []

    def __contains__(self, key: str) -> bool:
        """Whether the key is still there, even if null."""
        return key in self._left

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._left))

    def path_of(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: {self.path_of(key)}: {problem}")

    def take(self, key: str) -> Any:
        return self._left.pop(key, None)

    def take_all(self) -> dict[str, Any]:
        left, self._left = self._left, {}
        return left

    def child(self, value: Any, path: str) -> "Fields":
        self._children.append(Fields(value, path, self.source))
        return self._children[-1]

    def section(self, key: str) -> "Fields":
        return self.child(self.take(key), self.path_of(key))

    def sections(self, key: str) -> list["Fields"]:
        return [self.child(item, f"{self.path_of(key)}[{index}]") for index, item in enumerate(self.items(key))]

    def items(self, key: str) -> list[Any]:
        value = self.take(key)
        if not isinstance(value, list) and not is_empty(value):
            raise self.error(key, "expected a list")
        return [item for item in value or () if item is not None]

    def text(self, key: str) -> str:
        return self._as_text(key, self.take(key))

    def name(self, key: str) -> str:
        return self._spelled(key, _NAME, "a valid name: use a-z, 0-9, - and .")

    def scheduler_name(self, key: str) -> str:
        return self._spelled(key, _SCHEDULER_NAME, "a valid name: use A-Z, a-z, 0-9, - and .")

    def label_value(self, key: str) -> str:
        return self._spelled(key, _LABEL_VALUE, "a valid label value: use A-Z, a-z and 0-9, with - _ or . between")

    def texts(self, key: str) -> list[str]:
        return [text for item in self.items(key) if (text := self._as_text(key, item))]

    def number(self, key: str) -> float | None:
        """Templates and `--set-string` quote numbers, so text will do."""
        value = self.take(key)
        if is_empty(value):
            return None
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            raise self.error(key, f"expected a number, got {value!r:.40}")
        return int(number) if number.is_integer() else number

    def count(self, key: str) -> int | None:
        number = self.number(key)
        if number is not None and (number < 0 or number != int(number)):
            raise self.error(key, f"expected a whole number of 0 or more, got {number}")
        return None if number is None else int(number)

    def switch(self, key: str) -> bool | None:
        value = self.take(key)
        if is_empty(value):
            return None
        if (word := str(value).strip().lower()) not in ("true", "false"):
            raise self.error(key, f"expected true or false, got {value!r:.40}")
        return word == "true"

    def leftovers(self) -> Iterator[str]:
        yield from (self.path_of(key) for key, value in self._left.items() if not is_empty(value))
        for child in self._children:
            yield from child.leftovers()

    def _spelled(self, key: str, pattern: re.Pattern[str], what: str) -> str:
        if (text := self.text(key)) and not pattern.fullmatch(text):
            raise self.error(key, f"{text!r:.80} is not {what}")
        return text

    def _as_text(self, key: str, value: Any) -> str:
        if isinstance(value, bool | float):  # `on` and 1.10 have lost their spelling by now
            raise self.error(key, "expected text; put the value in quotes")
        if not isinstance(value, str | int | None):
            raise self.error(key, "expected text")
        return "" if value is None else str(value).strip()


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)
