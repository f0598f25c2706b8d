"""Takes other teams' names out of what is written into a namespace, where anyone with `view` reads it.

Reasons name pods and gangs in full, for administrators. Each way into a namespace passes through here.
"""

import re
from functools import partial
from typing import Any

from extender.cluster.state import Cluster
from extender.objects.reasons import Reason
from extender.objects.remedies import steps_as_json, with_steps

OTHERS = "another team's work"

# Not a command, a part of a longer key or path, or a label or taint with its value.
_NAMED = re.compile(
    r"`(?:gangway|kubectl) [^`]*`|"
    r"(?<![\w./=-])(?:(gang|pod|quota) )?([a-z0-9][a-z0-9-]*)/([a-z0-9](?:[\w.-]*[a-z0-9])?)(?![\w/=-]|:No)"
)
_SEVERAL = re.compile(f"{OTHERS}(?:(?:, | and ){OTHERS})+")
_OWN_QUOTA = ("quota", "level")  # its object may lie in another namespace
_OF_OTHER_TEAMS = ("borrowedBy", "fairOrder")


def told_in(cluster: Cluster, namespace: str, text: str) -> str:
    if "/" not in text:
        return text
    text = _SEVERAL.sub(OTHERS, _NAMED.sub(partial(_unless_foreign, cluster, namespace), text))
    # What is quoted of that work, such as why its eviction was refused, names its pods and budgets.
    before, quoting, _ = text.partition(f"{OTHERS}: ")
    return before + OTHERS + ")" * (before.count("(") > before.count(")")) if quoting else text


def reason_told_in(cluster: Cluster, namespace: str, reason: Reason) -> Reason:
    def told(value: Any) -> Any:
        if isinstance(value, str):
            return told_in(cluster, namespace, value)
        if isinstance(value, dict):
            return {key: told(item) for key, item in value.items()}
        return list(map(told, value)) if isinstance(value, list) else value

    evidence = {
        key: value if key in _OWN_QUOTA else told(value)
        for key, value in reason.evidence.items()
        if key not in _OF_OTHER_TEAMS
    }
    remedy = with_steps(told(reason.remedy), told(steps_as_json(reason.remedy)))
    return Reason(reason.code, told(reason.text), evidence, remedy, reason.cause)


def _unless_foreign(cluster: Cluster, own: str, found: re.Match[str]) -> str:
    """Without a word before it, `a/b` may as well be a label's key, or the scheduler's count of nodes."""
    word, namespace, name = found.groups()
    if namespace in (None, own) or word == "quota":
        return found[0]
    is_work = word or ("", namespace) in cluster.namespaces.labels or cluster.pod_named(namespace, name)
    return OTHERS if is_work else found[0]
