"""Nodes as plain data: their room, and who is on them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from extender.engine.engine import Engine
from extender.engine.reports.cards import card_reports
from extender.engine.reports.devices import columns_by_state, device_columns, devices_in, status_of
from extender.engine.reports.faults import incident_reports
from extender.engine.reports.gangs import occupant_of, owner_of
from extender.gangs.gang import Gang
from extender.gangs.ids import gang_id
from extender.ledger.device_models import model_of
from extender.ledger.holds import Slot
from extender.ledger.nodes import Node
from extender.objects.kinds import CSI_NODES
from extender.objects.pods import Pod, format_time
from extender.objects.quantity import Bill, for_people, format_amount, format_requests
from extender.objects.reservations import Reservation


def node_reports(engine: Engine, *, with_labels: bool = False) -> Iterator[dict[str, Any]]:
    """By name. The counts are those of the moment of the first row, so the engine may work between two rows."""
    nodes, counts = engine.parts.cluster.nodes, _Counts(engine)
    index, records = nodes.index.copy(), nodes.records.copy()
    for name in sorted(index):
        if node := records[index[name]]:
            summary = counts.summary(node, index[name])
            yield summary | {"labels": node.labels} if with_labels else summary


def node_report(engine: Engine, name: str) -> dict[str, Any] | None:
    ledger, now = engine.parts.cluster.ledger, engine.parts.timers.now()
    node = ledger.nodes.get(name)
    if node is None:
        return None
    row = ledger.nodes.index[name]
    residents = [_resident(pod, engine.parts.gangs.of(pod.uid), now) for pod in ledger.residents(name).values()]
    return {
        **_Counts(engine).summary(node, row, with_users=True),
        "labels": node.labels,
        "resources": [
            {
                "resource": resource,
                "allocatable": format_amount(resource, amount),
                "used": format_amount(resource, int(ledger.used[resource][row])),
            }
            for resource, amount in node.allocatable
            if resource in ("cpu", "memory") or ledger.used[resource][row]
        ],
        "residents": sorted(residents, key=lambda pod: (-sum(pod["devices"].values()), pod["namespace"], pod["name"])),
        "slots": [_slot(slot) for slot in ledger.slots_on(name)],
    }


class _Counts:
    """A copy of the ledger's columns."""

    def __init__(self, engine: Engine) -> None:
        cluster = self._cluster = engine.parts.cluster
        self._ledger, self._levels = cluster.ledger, engine.config.topology.levels
        by_resource = {**device_columns(cluster), "cpu": columns_by_state(cluster, "cpu")}
        self._incidents = incident_reports(engine)
        self._csi_nodes, drivers = cluster.volumes.csi_nodes, cluster.volumes.drivers.items()
        self._required = {name for (_, name), each in drivers if each.required and CSI_NODES not in cluster.unread}
        self._resources, self._states = list(by_resource), list(by_resource["cpu"])
        self._amounts = np.array([list(columns.values()) for columns in by_resource.values()])
        self._has_parts = self._amounts.dtype.kind == "f"

    def summary(self, node: Node, row: int, *, with_users: bool = False) -> dict[str, Any]:
        devices = {
            resource: dict(zip(self._states, map(for_people, amounts) if self._has_parts else amounts, strict=True))
            for resource, amounts in zip(self._resources, self._amounts[:, :, row].tolist(), strict=True)
            if any(amounts) or resource == "cpu"
        }
        cpu = devices.pop("cpu")
        cards = card_reports(self._cluster, node.name, with_users=with_users) if self._has_parts else []
        return {
            "name": node.name,
            "status": status_of(node),
            "topology": {key: node.labels[key] for key in self._levels if key in node.labels},
            "taints": [str(taint) for taint in node.taints],
            **self._software(node),
            "pods": len(self._ledger.residents(node.name)),
            "devices": devices,
            "models": {name: model for name in devices if (model := model_of(self._ledger.nodes, node, name))},
            "milliCpu": cpu,
            **({"cards": cards} if cards else {}),
            **self._incidents.get(node.name, {}),
        }

    def _software(self, node: Node) -> dict[str, list[str]]:
        """Left out where there is nothing to tell, as on every node of an older cluster."""
        installed = self._csi_nodes.get(("", node.name))
        missing = self._required - installed.drivers if installed else self._required
        found = {"declaredFeatures": node.features, "missingCsiDrivers": missing}
        return {key: sorted(names) for key, names in found.items() if names}


def _resident(pod: Pod, gang: Gang | None, now: float) -> dict[str, Any]:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "owner": owner_of(pod),
        **_share(pod.bill(), gang),
        "priority": pod.priority,
        "ageSeconds": round(max(0, now - pod.created)) if pod.created else None,
        "terminating": pod.terminating,
    }


def _slot(slot: Slot) -> dict[str, Any]:
    owner = slot.hold.owner
    pod, stage = occupant_of(slot)
    return {
        "namespace": None if isinstance(owner, Reservation) else slot.shape.pod.namespace,
        "name": pod.name if pod else None,
        **_share(slot.shape.pod.bill(slot.shape.requests), owner if isinstance(owner, Gang) else None),
        "stage": stage,
        **({"reservation": _reservation(owner)} if isinstance(owner, Reservation) else {}),
    }


def _reservation(reservation: Reservation) -> dict[str, Any]:
    start, end = (format_time(at) if 0 < at < math.inf else None for at in (reservation.start, reservation.end))
    teams = list(reservation.teams)
    return {"kind": reservation.kind, "name": reservation.name, "teams": teams, "start": start, "end": end}


def _share(bill: Bill, gang: Gang | None) -> dict[str, Any]:
    return {
        "gang": {"id": gang_id(gang.key), "name": gang.key.name} if gang else None,
        "devices": devices_in([(bill, 1)]),
        "requests": format_requests(bill),
    }
