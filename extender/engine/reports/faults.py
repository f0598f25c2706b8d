"""Suspect nodes and gangs' spares, as plain data."""

import math
from typing import Any

from extender.cluster.suspicion import is_suspect
from extender.engine.engine import Engine
from extender.gangs.gang import Gang
from extender.objects.pods import format_time


def incident_reports(engine: Engine) -> dict[str, dict[str, Any]]:
    """For each node that has had any."""
    cluster, now = engine.parts.cluster, engine.parts.timers.now()
    return {
        node: {
            "suspect": is_suspect(incidents[0], now),
            "incidents": [
                {"cause": str(it.cause), "at": format_time(it.at) if it.at < math.inf else None, "message": it.message}
                for it in incidents
            ],
        }
        for node, incidents in cluster.suspicion.by_node().items()
        if node in cluster.nodes.index and engine.config.faults.suspect_nodes
    }


def spares_report(gang: Gang) -> dict[str, Any]:
    if (spares := gang.spares) is None:
        return {}
    ready = [node for node in spares.nodes if node in spares.ready]
    emptying = [node for node in spares.nodes if node not in ready]
    return {"spares": {"wanted": spares.wanted, "ready": ready, "emptying": emptying, "lack": spares.lack or None}}
