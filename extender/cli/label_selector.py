"""A label selector as kubectl's `-l` spells it."""

import re

from extender.documents import InputError
from extender.objects.selectors import Requirement, Selector

_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_VALUE = r"[-A-Za-z0-9_.]*"
_PRESENCE = re.compile(rf"(!?)\s*({_KEY})")
_ONE_VALUE = re.compile(rf"({_KEY})\s*(==?|!=|[<>](?=\s*-?\d+$))\s*({_VALUE})")
_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([-A-Za-z0-9_.,\s]*)\)")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_COMMA_OUTSIDE_A_SET = re.compile(r",(?![^(]*\))")


def parse_selector(text: str) -> Selector:
    return tuple(_requirement(part.strip()) for part in _COMMA_OUTSIDE_A_SET.split(text)) if text.strip() else ()


def _requirement(text: str) -> Requirement:
    if found := _PRESENCE.fullmatch(text):
        return Requirement(found[2], "DoesNotExist" if found[1] else "Exists")
    if found := _ONE_VALUE.fullmatch(text) or _SET.fullmatch(text):
        return Requirement(found[1], _OPERATORS[found[2]], tuple(value.strip() for value in found[3].split(",")))
    raise InputError(f"--selector: {text!r} is not like pool=a, pool!=a, pool in (a,b), pool or !pool")
