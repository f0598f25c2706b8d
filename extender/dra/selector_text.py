"""Reads a device selector without running it: what it can cost at most, and which attributes it depends on.

The CEL library has no limit on cost, and cannot be interrupted. So only what is known to be cheap is evaluated.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

MOST_COST = 20_000
"""Of one evaluation, in about microseconds."""

WITH_EVERY_DOMAIN = "_gangway"
"""Stands for `device` wherever a domain is looked up by name, since one that the device lacks is then an empty map."""

_TOKEN = re.compile(
    r"""//[^\n]*
      | (?:[bB]?[rR])(?:'{3}.*?'{3}|"{3}.*?"{3}|'[^'\n]*'|"[^"\n]*")
      | [bB]?(?:'{3}(?:\\.|[^\\])*?'{3}|"{3}(?:\\.|[^\\])*?"{3}|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")
      | \d[\w.]* | \w+ | [=!<>]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)
_LONGEST = 10 * 1024  # the API server's limit
_LOOPS = frozenset(("all", "exists", "exists_one", "filter", "map"))
_BINDING = _LOOPS | {"bind", "optMap", "optFlatMap"}  # their first argument names a variable
# None of these gives much more than it is given, as `replace`, `format` and `range` can.
_IN_THE_LIBRARY = {
    *_BINDING,
    *("has", "size", "in", "bool", "int", "uint", "double", "string", "dyn", "type"),
    *("contains", "startsWith", "endsWith", "matches", "charAt", "indexOf", "lastIndexOf"),
    *("lowerAscii", "upperAscii", "split", "substring", "trim"),
    *("of", "none", "ofNonZeroValue", "or", "orValue", "value", "hasValue"),
}
_IN_PYTHON = {
    *("quantity", "isQuantity", "asInteger", "asApproximateFloat", "isInteger", "sign", "add", "sub"),
    *("semver", "isSemver", "major", "minor", "patch", "compareTo", "isGreaterThan", "isLessThan"),
}
_MOST_ATTRIBUTES = 32  # of a device, by the API
_LONGEST_VALUE = 64  # likewise


class Unsupported(Exception):
    """The API server accepted the expression, so the lack is ours. The text follows "the pod has"."""


CANNOT = "a device selector that Gangway cannot evaluate"


class SelectorText(NamedTuple):
    program: str
    cost: int
    domains: frozenset[str]  # that it looks up by name
    words: frozenset[str] | None  # all the attributes that it can read are among them. None if it can read any
    lists_domains: bool
    compared_with_text: frozenset[str]  # names


def read_selector(expression: str) -> SelectorText:
    tokens = [each for each in _TOKEN.findall(expression[:_LONGEST]) if not each.startswith("//")]
    padded = ["", "", *tokens, *[""] * 6]
    called = {name for name, after in zip(tokens, padded[3:], strict=False) if after == "(" and name.isidentifier()}
    if not called <= _IN_THE_LIBRARY | _IN_PYTHON or WITH_EVERY_DOMAIN in tokens or not {"'", '"'}.isdisjoint(tokens):
        raise Unsupported(CANNOT)
    if len(expression) > _LONGEST or (cost := _cost(padded)) > MOST_COST:
        raise Unsupported("a device selector that could take too much time or memory")
    domains, lists_domains = _name_domains(padded)
    # With any of these it can read an attribute without spelling its name.
    is_indirect = not called.isdisjoint(_LOOPS | {"size"}) or any(
        "\\" in token
        or (token == "[" and _text_in(padded[at + 1 : at + 3]) is None and _is_index(padded[at - 1]))
        or token in ("+", "{")
        for at, token in enumerate(padded)
    )
    words = None if is_indirect or lists_domains else frozenset(re.findall(r"\w+", expression))
    return SelectorText(" ".join(padded), int(cost), domains, words, lists_domains, _compared_with_text(padded))


def _is_text(token: str) -> bool:
    return token.endswith(("'", '"'))


def _is_index(before_a_bracket: str) -> bool:
    return before_a_bracket in ("]", ")") or (before_a_bracket.isidentifier() and before_a_bracket != "in")


def _text_in(rest_of_brackets: Sequence[str]) -> str | None:
    text, closing = rest_of_brackets
    return text[1:-1] if closing == "]" and re.fullmatch(r"""(['"])[-.\w]*\1""", text) else None


def _name_domains(tokens: list[str]) -> tuple[frozenset[str], bool]:
    """Rewrites each lookup of a domain by name. Returns those names, and whether the domains are also listed."""
    domains, lists_domains = set(), False
    for at in (at for at, token in enumerate(tokens) if token == "device"):
        dot, field, *rest = tokens[at + 1 : at + 7]
        if tokens[at - 1] == "." and _is_index(tokens[at - 2]):  # an attribute of that name
            continue
        if dot != "." or not field.isidentifier():
            raise Unsupported(CANNOT)
        if field not in ("attributes", "capacity"):
            continue
        if rest[0] == "[" and (domain := _text_in(rest[1:3])) is not None:
            tokens[at] = WITH_EVERY_DOMAIN
            domains.add(domain)
        elif _is_listing(tokens[at - 2 : at], rest):
            lists_domains = True
        else:
            raise Unsupported(CANNOT)
    return frozenset(domains), lists_domains


def _is_listing(before: Sequence[str], after: Sequence[str]) -> bool:
    """Of the tokens around a map of domains: whether they use it in a way that is the same in Kubernetes."""
    if after[0] == ".":
        return after[2] == "("
    return after[1].isidentifier() if after[0] == "[" else before[1] == "in" or list(before) == ["size", "("]


def _compared_with_text(tokens: Sequence[str]) -> frozenset[str]:
    found = set()
    for at, token in enumerate(tokens):
        if token in ("==", "!=", "in") and _is_text(tokens[at + 2 if tokens[at + 1] == "[" else at + 1]):
            found.add(tokens[at - 1])
        elif token in ("==", "!=") and _is_text(tokens[at - 1]):
            found.update(takewhile(lambda each: each not in ("&&", "||", "(", ")"), tokens[at + 1 :]))
    return frozenset(found)


def _cost(tokens: Sequence[str]) -> float:
    """Each token counts as often as the loops around it can go round, and all of that as often as values can grow.

    A value grows only by being copied: once for each use of a variable, and for each round of `map`.
    """
    counts, longest = Counter(tokens), max(_LONGEST_VALUE, *map(len, tokens))
    rounds = (max(_MOST_ATTRIBUTES, counts[","] + 1) + longest * bool(counts["split"])) * (1 + counts["+"])
    variables = [tokens[at + 2] for at, token in enumerate(tokens) if token in _BINDING and tokens[at + 1] == "("]
    copies = (
        "+" in counts
        or "{" in counts
        or any(it == "[" and not _is_index(tokens[at - 1]) for at, it in enumerate(tokens))
    )
    growth = math.prod(float(max(counts[name] - 1, 1)) for name in variables) if copies else 1.0
    cost, times = 0.0, [1.0]  # by the depth of parentheses
    for at, token in enumerate(tokens):
        if token == "(":
            times.append(times[-1] * (rounds * growth if tokens[at - 1] in _LOOPS else 1))
            growth *= rounds if tokens[at - 1] == "map" else 1
        elif token == ")" and len(times) > 1:
            times.pop()
        cost += times[-1] * _cost_of_token(tokens, at, longest)
    return 20 + cost * growth


def _cost_of_token(tokens: Sequence[str], at: int, longest: int) -> float:
    token, length = tokens[at], longest / _LONGEST_VALUE
    if token in _IN_PYTHON:
        return 10
    if token == "matches":
        is_spelled_out = tokens[at - 1] == "." and _is_text(tokens[at + 2]) and tokens[at + 3] == ")"
        return 20 + _size_of_pattern(tokens[at + 2]) * length if is_spelled_out else math.inf
    return 0.1 * length**2 if token in ("contains", "indexOf", "lastIndexOf") else 0.1 + len(token) / 100


def _size_of_pattern(pattern: str) -> float:
    """It is compiled for each match, with every repetition and every class of Unicode written out."""
    if re.search(r"\\[xXuU0-7pP]", pattern):
        return math.inf
    repeats = (float(most or least) for least, most in re.findall(r"\{(\d+),?(\d*)\}", pattern))
    return len(pattern) * math.prod(max(each, 1) for each in repeats)
