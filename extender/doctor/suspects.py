"""Nodes that come last for everybody, and why."""

import math
from collections.abc import Iterator

from extender.cluster.suspicion import is_suspect
from extender.objects import kinds
from extender.objects.incidents import Incident
from extender.objects.pods import format_time
from extender.objects.reasons import Code, Reason
from extender.snapshot.replay import Replay

_MOST_NODES = 10


def suspect_warnings(replay: Replay) -> Iterator[Reason]:
    if not replay.config.faults.suspect_nodes:
        return
    if kinds.NODE_INCIDENTS.resource in replay.snapshot.survey.absent:
        text = f"the cluster has no {kinds.NODE_INCIDENTS.resource}, so a new leader forgets which nodes are suspect"
        remedy = "Upgrade the chart, or run `kubectl apply -f manifests/chart/files/nodeincidents.yaml`."
        yield Reason(Code.CRD_MISSING, text, {}, remedy)
    cluster = replay.cluster
    suspects = [
        its for node, its in cluster.suspicion.by_node().items() if node in cluster.nodes.index
        if is_suspect(its[0], replay.now)
    ]  # fmt: skip
    for number, incidents in enumerate(suspects[:_MOST_NODES], 1):
        reason = _warning(incidents)
        yield reason.noting(moreLikeThis=len(suspects) - number) if number == _MOST_NODES < len(suspects) else reason


def _warning(incidents: list[Incident]) -> Reason:
    latest = incidents[0]
    text = f"node {latest.node} is suspect, and is used last: {': '.join(filter(None, (latest.cause, latest.message)))}"
    evidence = {"incidents": [f"{it.cause}, {format_time(it.at) if it.at < math.inf else 'now'}" for it in incidents]}
    remedy = f"Mend it, or keep work off it with `kubectl cordon {latest.node}`."
    if names := [each.name for each in incidents if each.name]:
        remedy += f" If it is sound, run `kubectl delete nodeincident {' '.join(names)}`."
    return Reason(Code.SUSPECT_NODE, text, evidence, remedy)
