"""Device selectors, in Kubernetes' dialect of CEL. The library is large, so import this module only to evaluate one.

The library has no quantities or versions. Here a quantity is a double, and a version is bytes that sort as it does.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from extender.dra.selector_text import CANNOT, WITH_EVERY_DOMAIN, SelectorText, Unsupported
from extender.dra.slices import PublishedDevice, Version
from extender.objects.quantity import parse_quantity

_SEMVER = re.compile(r"(\d{1,18})\.(\d{1,18})\.(\d{1,18})(?:-([-.\w]+))?(?:\+[-.\w]+)?", re.ASCII)


def compile_selector(text: SelectorText) -> Callable[[PublishedDevice], bool | str]:
    """The function says whether a device passes, or gives the text of the error."""
    try:
        return partial(_evaluate, _environment().compile(text.program), text)
    except RuntimeError as error:
        raise Unsupported(CANNOT) from error


def _evaluate(program: cel.Expression, text: SelectorText, device: PublishedDevice) -> bool | str:
    try:
        attributes = {name: _semver(it.text) if isinstance(it, Version) else it for name, it in device.attributes}
        capacity = {name: each.value / 1000 for name, each in device.capacity}
        values: dict[str, Mapping[str, object]] = {"attributes": attributes, "capacity": capacity}
        own = {"driver": device.id[0], "allowMultipleAllocations": device.shareable}
        listed = {field: _by_domain(its, ()) for field, its in values.items()} if text.lists_domains else {}
        named = {field: _by_domain(its, text.domains) for field, its in values.items()}
        result = program.eval(data={"device": own | listed, WITH_EVERY_DOMAIN: named})
    except (RuntimeError, ValueError) as error:
        raise Unsupported(CANNOT) from error
    # Our types are not quite Kubernetes'. There it is an error to compare a version or a quantity with a text.
    typed = (name for its in values.values() for name, value in its.items() if isinstance(value, bytes | float))
    if text.compared_with_text and any(name.rpartition("/")[2] in text.compared_with_text for name in typed):
        raise Unsupported(CANNOT)
    if result.type() == cel.Type.BOOL:
        return bool(result.value())
    # Only a missing attribute is sure to be an error there too. A missing domain is not.
    if (missing := re.search(r'Key not found in map : "(.*?)"', str(result.value()))) and not text.lists_domains:
        return f"no such key: {missing[1]}"
    raise Unsupported(CANNOT)


def _by_domain(values: Mapping[str, Any], domains: Iterable[str]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = {domain: {} for domain in domains}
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
        _function("isQuantity", partial(_accepts, parse_quantity), boolean, [text], method=False),
        _function("semver", _semver, version, [text], [text, boolean], method=False),
        _function("isSemver", partial(_accepts, _semver), boolean, [text], [text, boolean], method=False),
        _function("add", lambda one, other: one + other, quantity, [quantity, quantity], [quantity, whole]),
        _function("sub", lambda one, other: one - other, quantity, [quantity, quantity], [quantity, whole]),
        _function("sign", lambda it: (it > 0) - (it < 0), whole, [quantity]),
        _function("isInteger", float.is_integer, boolean, [quantity]),
        _function("compareTo", lambda one, other: (one > other) - (one < other), whole, *ordered),
        _function("isGreaterThan", lambda one, other: one > other, boolean, *ordered),
        _function("isLessThan", lambda one, other: one < other, boolean, *ordered),
        _function("asInteger", _as_integer, whole, [quantity]),
        _function("asApproximateFloat", float, quantity, [quantity]),
        _function("major", lambda it: int(it[:18]), whole, [version]),
        _function("minor", lambda it: int(it[18:36]), whole, [version]),
        _function("patch", lambda it: int(it[36:54]), whole, [version]),
    ]
    return cel.NewEnv(
        variables=dict.fromkeys(("device", WITH_EVERY_DOMAIN), cel.Type.Map(text, cel.Type.DYN)),
        extensions=[
            cel.CelExtension("kubernetes", functions),
            ext_bindings.ExtBindings(),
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


def _accepts(parse: Callable[..., object], *arguments: object) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


def _as_integer(quantity: float) -> int:
    if not quantity.is_integer():
        raise ValueError(f"{quantity} is not an integer")
    return int(quantity)


def _semver(text: str, normalize: bool = False) -> bytes:
    """A release sorts after its pre-releases, and in those a number sorts before a word."""
    if normalize:  # as in v1.2
        text = text.removeprefix("v")
        text += ".0" * (2 - text.count(".")) if re.fullmatch(r"[\d.]+", text) else ""
    if (found := _SEMVER.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is not a semantic version")
    *numbers, early = found.groups()
    parts = (f"0{part:0>18}" if part.isdigit() else f"1{part}" for part in early.split(".")) if early else "~"
    return ("".join(f"{number:0>18}" for number in numbers) + " ".join(parts)).encode()
