"""The flags of `gangway reserve` as a Reservation's spec, less its times. It refuses what the CRD would."""

import re
from collections.abc import Sequence

from extender.cli.label_selector import parse_selector
from extender.documents import InputError
from extender.objects.kinds import Raw
from extender.objects.quantity import parse_quantity

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LONGEST_NAME, _LONGEST_LABEL, _LONGEST_REASON = 253, 63, 256


def check_name(name: str) -> None:
    if len(name) > _LONGEST_NAME or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        raise InputError(f"{name!r:.100} is no name for an object: use lower-case letters, digits, '-' and '.'")


def spec_of(
    selector: str, all_nodes: bool, maintenance: bool, teams: Sequence[str], amounts: Sequence[str], reason: str
) -> Raw:
    if maintenance == bool(teams):
        raise InputError("give either --maintenance or --team")
    if maintenance and amounts:
        raise InputError("--amount is only for --team; maintenance takes whole nodes")
    if all_nodes and selector.strip():
        raise InputError("give either --selector or --all-nodes")
    if not (selector.strip() or all_nodes or amounts):
        other = "" if maintenance else "give an --amount, "
        raise InputError(f"this would take every node: choose some with -l, {other}or say --all-nodes")
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"--reason has more than {_LONGEST_REASON} characters")
    for team in teams:
        if len(team) > _LONGEST_LABEL or not re.fullmatch(_LABEL, team):
            raise InputError(f"--team: {team!r:.100} is not a namespace's name; repeat the flag for several")
    spec = {
        "nodeSelector": {"matchLabels": {}} if all_nodes else _node_selector(selector),
        "maintenance": maintenance,
        "teams": list(dict.fromkeys(teams)),
        "amount": _amount(amounts),
        "reason": reason,
    }
    return {key: value for key, value in spec.items() if value}


def _node_selector(text: str) -> Raw:
    labels: dict[str, str] = {}
    expressions: list[Raw] = []
    for key, operator, values in parse_selector(text):
        if operator in ("Gt", "Lt"):
            raise InputError(f"--selector: a reservation cannot compare {key} with < or >; write `{key} in (a,b)`")
        if operator == "In" and len(values) == 1 and key not in labels:
            labels[key] = values[0]
        else:
            expressions.append({"key": key, "operator": operator} | ({"values": list(values)} if values else {}))
    return {key: value for key, value in (("matchLabels", labels), ("matchExpressions", expressions)) if value}


def _amount(texts: Sequence[str]) -> dict[str, str]:
    amount: dict[str, str] = {}
    for text in (part for each in texts for part in each.split(",")):
        resource, _, quantity = map(str.strip, text.partition("="))
        try:
            is_valid = bool(resource) and parse_quantity(quantity) > 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(f"--amount: {text!r:.100} is not RESOURCE=N with N above 0, such as nvidia.com/gpu=64")
        if resource in amount:
            raise InputError(f"--amount names {resource} twice")
        amount[resource] = quantity
    return amount
