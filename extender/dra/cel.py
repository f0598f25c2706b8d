"""Device selectors, in Kubernetes' dialect of CEL. The library is large, so import this module only to evaluate one.

The library has no quantities or versions. Here a quantity is a double, and a version is bytes that sort as it does.
"""

import re
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from extender.dra.slices import PublishedDevice, Version
from extender.objects.quantity import parse_quantity

_SEMVER = re.compile(r"(\d{1,18})\.(\d{1,18})\.(\d{1,18})(?:-([-.\w]+))?(?:\+[-.\w]+)?", re.ASCII)
# With one of these, an expression can read an attribute without spelling its name.
_READS_ANY_NAME = re.compile(r"\b(size|all|exists|exists_one|map|filter|format|join|replace)\b|[+\\]|\[\s*[^\s'\"]")
_LOOPS = re.compile(r"\b(all|exists|exists_one|map|filter|range|sortBy)\b")
_MOST_VERDICTS = 100_000


class Unsupported(Exception):
    """The API server accepted the expression, so the lack is ours."""


class DeviceSelector:
    """Thousands of devices differ only in a UUID, so a verdict is kept by the values that the expression names."""

    def __init__(self, expression: str) -> None:
        try:
            self._program = _environment().compile(expression)
        except RuntimeError as error:
            raise Unsupported from error
        self._words = None if _READS_ANY_NAME.search(expression) else set(re.findall(r"\w+", expression))
        self._domains = set(re.findall(r"[-.\w]+", expression)) | set(re.findall(r"\w+", expression))
        self._reads: dict[str, bool] = {}
        self._verdicts: dict[Hashable, bool | str] = {}
        self.evaluations = 0
        # Of one evaluation, in verdicts that are known. The library ends a loop after 10,000 rounds.
        self.cost = (16 + len(expression) // 16) * (32 if _LOOPS.search(expression) else 1)

    def verdict(self, device: PublishedDevice) -> bool | str:
        """Whether the device passes, or the text of the error."""
        named = (each for each in (*device.attributes, *device.capacity) if self._is_read(each[0]))
        key = (device.id[0], device.shareable, *named)
        if key not in self._verdicts:
            if len(self._verdicts) >= _MOST_VERDICTS:
                self._verdicts.clear()
            self._verdicts[key] = self._evaluate(device)
            self.evaluations += 1
        return self._verdicts[key]

    def _is_read(self, name: str) -> bool:
        if name not in self._reads:
            self._reads[name] = self._words is None or name.rpartition("/")[2] in self._words
        return self._reads[name]

    def _evaluate(self, device: PublishedDevice) -> bool | str:
        try:
            attributes = {name: _semver(it.text) if isinstance(it, Version) else it for name, it in device.attributes}
            fields = {
                "driver": device.id[0],
                "allowMultipleAllocations": device.shareable,
                "attributes": self._by_domain(attributes),
                "capacity": self._by_domain({name: each.value / 1000 for name, each in device.capacity}),
            }
            result = self._program.eval(data={"device": fields})
        except (RuntimeError, ValueError) as error:
            raise Unsupported from error
        if result.type() == cel.Type.BOOL:
            return bool(result.value())
        # Our types are not quite Kubernetes', so only a missing key is sure to be an error there too.
        if missing := re.search(r'Key not found in map : "(.*?)"', str(result.value())):
            return f"no such key: {missing[1]}"
        raise Unsupported

    def _by_domain(self, values: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """A domain that the device lacks is an empty map, not an error."""
        nested: dict[str, dict[str, Any]] = {domain: {} for domain in self._domains}
        for qualified, value in values.items():
            domain, _, name = qualified.rpartition("/")
            nested.setdefault(domain, {})[name] = value
        return nested


@cache
def _environment() -> cel.Env:
    boolean, whole, text = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING
    quantity, version = cel.Type.DOUBLE, cel.Type.BYTES
    ordered = ([quantity, quantity], [version, version])
    functions = [
        _function("quantity", lambda it: float(parse_quantity(it)), quantity, [text], method=False),
        _function("semver", _semver, version, [text], method=False),
        _function("compareTo", lambda one, other: (one > other) - (one < other), whole, *ordered),
        _function("isGreaterThan", lambda one, other: one > other, boolean, *ordered),
        _function("isLessThan", lambda one, other: one < other, boolean, *ordered),
        _function("asInteger", int, whole, [quantity]),
        _function("asApproximateFloat", float, quantity, [quantity]),
        _function("major", lambda it: int(it[:18]), whole, [version]),
        _function("minor", lambda it: int(it[18:36]), whole, [version]),
        _function("patch", lambda it: int(it[36:54]), whole, [version]),
    ]
    return cel.NewEnv(
        variables={"device": cel.Type.Map(text, cel.Type.DYN)},
        extensions=[
            cel.CelExtension("kubernetes", functions),
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
    )


def _function(
    name: str, call: Callable[..., Any], result: cel.Type, *signatures: list[cel.Type], method: bool = True
) -> cel.FunctionDecl:
    overloads = (
        cel.Overload(f"{name}_{number}", return_type=result, parameters=parameters, is_member=method, impl=call)
        for number, parameters in enumerate(signatures)
    )
    return cel.FunctionDecl(name, list(overloads))


def _semver(text: str) -> bytes:
    """A release sorts after its pre-releases, and in those a number sorts before a word."""
    if (found := _SEMVER.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is not a semantic version")
    *numbers, early = found.groups()
    parts = (f"0{part:0>18}" if part.isdigit() else f"1{part}" for part in early.split(".")) if early else "~"
    return ("".join(f"{number:0>18}" for number in numbers) + " ".join(parts)).encode()
