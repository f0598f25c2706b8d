"""Nodes that lack what waiting pods need of their software, as happens half-way through an upgrade."""

from collections.abc import Iterator

import numpy as np

from extender.ledger.nodes import Mask
from extender.objects.reasons import Reason
from extender.objects.shapes import shape_of
from extender.objects.words import counted
from extender.rules.node_affinity import selected_nodes
from extender.rules.registry import OF_SOFTWARE, node_refusals
from extender.snapshot.replay import Replay


def software_warnings(replay: Replay) -> Iterator[Reason]:
    cluster, nodes = replay.cluster, replay.cluster.nodes
    waiting = (pod for pod in cluster.pods.values() if pod.pending and replay.gangs.is_ours(pod))
    found: dict[str, tuple[Reason, Mask]] = {}
    for shape in dict.fromkeys(shape_of(pod, cluster.volumes.needs(pod)) for pod in waiting):
        for refused, why in node_refusals(shape, cluster, OF_SOFTWARE):
            if (lacking := refused & selected_nodes(nodes, shape.constraints)).any():
                found[why.text] = (why, lacking | found.get(why.text, (why, lacking))[1])
    for _, (why, lacking) in sorted(found.items()):
        names = sorted(nodes.names[row] for row in np.flatnonzero(lacking).tolist())
        text = f"waiting pods cannot use {counted(len(names), 'node')}: the {why.text}"
        yield Reason(why.code, text, {**why.evidence, "lackingNodes": names}, why.remedy)
