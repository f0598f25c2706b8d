"""A gang's segments and other subgroups, each with the domains that it lies in. It only reads."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from extender.gangs.gang import Gang
from extender.ledger.nodes import NodeTable
from extender.objects.pods import Pod
from extender.objects.shapes import Subgroup


def subgroup_reports(nodes: NodeTable, gang: Gang, node_of: Mapping[str | None, str]) -> list[dict[str, Any]]:
    """In the order of their ranks. `node_of` has each member's node or slot, by its name."""
    members: defaultdict[Subgroup, list[Pod]] = defaultdict(list)
    live = (pod for pod in gang.members.all.values() if not (pod.finished or pod.terminating))
    for pod in sorted(live, key=lambda pod: gang.seat(pod).along_the_network):
        for subgroup in gang.seat(pod).topology:
            members[subgroup] += [pod] * bool(subgroup.name)

    def domains(level: str, pods: list[Pod]) -> Counter[str]:
        places = filter(None, (nodes.get(node_of.get(pod.name, "")) for pod in pods if level))
        return Counter(node.label(level) or "" for node in places)

    return [
        {
            "name": name,
            "level": level or None,
            "required": required,
            "members": len(pods),
            "bound": sum(bool(pod.node) for pod in pods),
            "domains": dict(domains(level, pods)),
        }
        for (name, level, required), pods in members.items()
        if pods
    ]
