"""Koordinator's gang groups. The gangs in one list are one gang here, named after the first, and each is a role."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import orjson

from extender.cluster.state import Cluster
from extender.gangs.grouping.dialects import COSCHEDULING, Declared, GangKey
from extender.objects import annotations, kinds, limits
from extender.objects.groups import Group
from extender.objects.pods import Pod

GROUPS = annotations.KOORDINATOR + "groups"


class Part(NamedTuple):
    """One of the gangs."""

    name: str
    group: Group | None
    declared: list[Declared]


def declared_by(pod: Pod) -> tuple[str, str]:
    return pod.marked(COSCHEDULING.name_keys), pod.annotations.get(GROUPS, "")


def first_name(pod: Pod, cluster: Cluster | None) -> str:
    own, text = declared_by(pod)
    group = _group(cluster, pod.namespace, own) if cluster else None
    with suppress(ValueError):  # its gang's spec reports it
        return _listed(text or (group.annotations.get(GROUPS, "") if group else ""), pod.namespace, own)[0][0]
    return own


def parts(key: GangKey, declared: Collection[Declared], cluster: Cluster) -> tuple[list[Part], tuple[str, ...]]:
    """The gangs that are joined, and what is ignored of their lists: a gang cannot span namespaces."""
    by_name: dict[str, list[Declared]] = {key.name: []}
    for item in declared:
        by_name.setdefault(item.joined[0] if item.joined else key.name, []).append(item)
    names, ignored = set(by_name), False
    for name, items in by_name.items():
        group = _group(cluster, key.namespace, name)
        texts = {item.joined[1] for item in items if item.joined} | {group.annotations.get(GROUPS, "") if group else ""}
        for text in texts:
            listed, elsewhere = _listed(text, key.namespace, name)
            names.update(listed)
            ignored |= elsewhere
    found = [Part(name, _group(cluster, key.namespace, name), by_name.get(name, [])) for name in sorted(names)]
    return found, (f"{GROUPS} of other namespaces",) * ignored


def _group(cluster: Cluster, namespace: str, name: str) -> Group | None:
    group = cluster.groups[kinds.SIGS_POD_GROUPS].get((namespace, name))
    return None if group is None or group.terminating else group


@lru_cache(maxsize=64)
def _listed(text: str, namespace: str, own: str) -> tuple[tuple[str, ...], bool]:
    """The names in this namespace, sorted, and whether there are others."""
    try:
        entries = orjson.loads(text or "[]")
    except orjson.JSONDecodeError:
        entries = None
    if not isinstance(entries, list) or not all(isinstance(each, str) and "/" in each for each in entries):
        raise ValueError(f'its {GROUPS} is not a list such as ["{namespace}/a", "{namespace}/b"]')
    if over := limits.excess(len(entries), limits.ROLES, "gangs in its group"):
        raise ValueError(f"it has {over}")
    if entries and f"{namespace}/{own}" not in entries:
        raise ValueError(f"its {GROUPS} leaves out {namespace}/{own:.63} itself")
    names = {name for its, _, name in (each.partition("/") for each in entries) if its == namespace and name}
    return tuple(sorted(names | {own})), len(names) < len(set(entries))
