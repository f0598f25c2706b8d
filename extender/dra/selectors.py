"""Selectors' verdicts. Thousands of devices differ only in a UUID, so each is kept by what it depends on."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

from extender.dra.selector_text import SelectorText, Unsupported, read_selector
from extender.dra.slices import PublishedDevice

NO_LIBRARY = "a device selector, and the library that evaluates those is not installed"
_MOST_VERDICTS = 50_000
_MOST_PROGRAMS = 512


class _Selector(NamedTuple):
    text: SelectorText
    evaluate: Callable[[PublishedDevice], bool | str]
    is_read: Callable[[str], bool]  # an attribute or a capacity


class Selectors:
    def __init__(self) -> None:
        self._verdicts: dict[Hashable, bool | str] = {}
        self._compiled: dict[str, _Selector] = {}

    def verdict(self, expression: str, device: PublishedDevice) -> tuple[bool | str, int]:
        """Whether the device passes, or the text of the error; and about how many microseconds that took."""
        cost = 0
        if (selector := self._compiled.get(expression)) is None:
            if len(self._compiled) >= _MOST_PROGRAMS:
                self._compiled.clear()
            selector = self._compiled[expression] = _compile(expression)
            cost = 200 + 5 * len(expression)
        named = (each for each in (*device.attributes, *device.capacity) if selector.is_read(each[0]))
        key = (expression, device.id[0], device.shareable, *named)
        if key not in self._verdicts:
            if len(self._verdicts) >= _MOST_VERDICTS:
                self._verdicts.clear()
            self._verdicts[key] = selector.evaluate(device)
            cost += selector.text.cost
        return self._verdicts[key], cost


def _compile(expression: str) -> _Selector:
    try:
        from extender.dra.cel import compile_selector  # the library is large, and not every platform has it
    except ImportError as error:
        raise Unsupported(NO_LIBRARY) from error
    text = read_selector(expression)
    is_read = lru_cache(maxsize=None)(lambda name: text.words is None or name.rpartition("/")[2] in text.words)
    return _Selector(text, compile_selector(text), is_read)
