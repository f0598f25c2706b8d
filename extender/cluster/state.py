"""Everything that is known about the cluster. It holds facts only; what they mean is decided further up."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from extender.cluster.interventions import Interventions
from extender.cluster.suspicion import Suspicion
from extender.dra.pod_requests import complete
from extender.dra.source import Dra
from extender.ledger.holds import KEPT_ROOM, Rank, lone_rank
from extender.ledger.ledger import Ledger
from extender.ledger.nodes import parse_node
from extender.objects import kinds
from extender.objects.budgets import DisruptionBudget, parse_budget
from extender.objects.gate_switch import GateSwitch, parse_switch
from extender.objects.groups import Group, parse_group
from extender.objects.incidents import parse_incident
from extender.objects.interventions import parse_intervention
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.namespaces import Namespaces, parse_namespace
from extender.objects.native import NativeGroup, NativePolicy, parse_composite, parse_native_workload
from extender.objects.pods import Pod
from extender.objects.provisioning import Made, parse_made
from extender.objects.reasons import Reason, some_of
from extender.objects.reservations import Reservation, parse_reservation
from extender.objects.selectors import matches
from extender.objects.storage import (
    parse_attachment,
    parse_csi_driver,
    parse_csi_node,
    parse_storage_capacity,
    parse_storage_class,
    parse_volume,
    parse_volume_claim,
)
from extender.objects.tenant_views import Shown, parse_shown
from extender.objects.volumes import Volumes
from extender.objects.workloads import Workload
from extender.quotas.accounts import QuotaAccounts
from extender.workloads.registry import WATCHED

_OF_DRA = (kinds.DEVICE_CLASSES, *kinds.DRA_KINDS)


def key_of(kind: Kind, raw: Raw) -> Key:
    metadata = raw["metadata"]
    return ((metadata.get("namespace") or "default") if kind.namespaced else "", metadata["name"])


class Cluster:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.nodes = self.ledger.nodes
        self.pods: dict[str, Pod] = {}  # by UID
        self.leaving: dict[str, Pod] = {}  # terminating pods that still take room
        self.in_kept_room: dict[str, Pod] = {}  # interruptible pods that were lent what a quota keeps
        self.guests: dict[str, Pod] = {}  # and those that were lent any room
        self.owned: dict[str, dict[str, Pod]] = {}  # the pods that another pod owns, by that one's UID
        self.groups: dict[Kind, dict[Key, Group]] = {kind: {} for kind in kinds.GROUP_KINDS}
        self.composites: dict[Key, NativePolicy] = {}
        self.quotas = QuotaAccounts(self.ledger, self.groups[kinds.VOLCANO_POD_GROUPS])
        self.volumes = Volumes()
        self.budgets: dict[Key, DisruptionBudget] = {}
        self.reservations: dict[Key, Reservation] = {}
        self.suspicion = Suspicion(self.nodes)
        self.interventions = Interventions()
        self.tenant_views: dict[Key, Shown] = {}
        self.gate_switches: dict[Key, GateSwitch] = {}
        self.made: dict[Kind, dict[Key, Made]] = {kind: {} for kind in kinds.PROVISIONING_KINDS}
        self.namespaces = Namespaces()
        self.dra = Dra(self.ledger, self.pods)
        self.unread: set[Kind] = {*kinds.OPTIONAL_KINDS, *kinds.PROVISIONING_KINDS}
        self.minor: int | None = None  # of Kubernetes, where a rule differs by version; None is the newest
        self.shapes_version = 0  # rises when something that pods' shapes depend on has changed
        self._workloads: dict[Kind, dict[Key, Workload]] = {kind: {} for kind in kinds.WORKLOAD_KINDS}
        self._native_workloads: dict[Key, Mapping[str, NativePolicy]] = {}
        self._uids: dict[Key, str] = {}
        self._tables: dict[Kind, tuple[dict[Key, Any], Callable[[Raw], Any]]] = {
            kinds.VOLUMES: (self.volumes.volumes, parse_volume),
            kinds.VOLUME_CLAIMS: (self.volumes.claims, parse_volume_claim),
            kinds.STORAGE_CLASSES: (self.volumes.classes, parse_storage_class),
            kinds.CSI_NODES: (self.volumes.csi_nodes, parse_csi_node),
            kinds.CSI_DRIVERS: (self.volumes.drivers, parse_csi_driver),
            kinds.STORAGE_CAPACITIES: (self.volumes.capacities, parse_storage_capacity),
            kinds.ATTACHMENTS: (self.volumes.attachments, parse_attachment),
            kinds.NAMESPACES: (self.namespaces.labels, parse_namespace),
            **{kind: (self._workloads[kind], parse) for kind, parse in WATCHED.items()},
            kinds.NATIVE_WORKLOADS: (self._native_workloads, parse_native_workload),
            kinds.COMPOSITE_POD_GROUPS: (self.composites, parse_composite),
            kinds.RESERVATIONS: (self.reservations, parse_reservation),
            kinds.NODE_INCIDENTS: (self.suspicion.recorded, parse_incident),
            kinds.INTERVENTIONS: (self.interventions.recorded, parse_intervention),
            kinds.TENANT_VIEWS: (self.tenant_views, parse_shown),
            kinds.GATE_SWITCHES: (self.gate_switches, parse_switch),
            kinds.BUDGETS: (self.budgets, parse_budget),
            **{kind: (table, partial(parse_made, kind)) for kind, table in self.made.items()},
            **{kind: (table, partial(parse_group, kind)) for kind, table in self.groups.items()},
        }

    def pod_named(self, namespace: str, name: str) -> Pod | None:
        return self.pods.get(self._uids.get((namespace, name), ""))

    def workload(self, kind: Kind, namespace: str, name: str, uid: str) -> Workload | None:
        """Not a namesake with another UID."""
        found = self._workloads[kind].get((namespace, name))
        return found if found and uid in ("", found.uid) else None

    def native_policy(self, namespace: str, group: NativeGroup) -> NativePolicy | None:
        """None while there is no such group."""
        if group.entry:
            return self._native_workloads.get((namespace, group.name), {}).get(group.entry)
        found = self.groups[kinds.NATIVE_POD_GROUPS].get((namespace, group.name))
        return found.native if found else None

    def native_policy_of(self, pod: Pod) -> NativePolicy | None:
        return self.native_policy(pod.namespace, pod.native_group) if pod.native_group else None

    def group_forbids_preemption(self, pod: Pod) -> bool:
        policy = self.native_policy_of(pod)
        return policy is not None and not policy.may_preempt

    def rank_of(self, pod: Pod) -> Rank:
        """Of a pod that goes alone."""
        return lone_rank(pod, self.quotas.lone_standing(pod)) if self.quotas.enforced else lone_rank(pod)

    def budgets_over(self, pod: Pod) -> Iterator[tuple[str, DisruptionBudget]]:
        """The disruption budgets that select it, with their names."""
        for (namespace, name), budget in self.budgets.items():
            if namespace == pod.namespace and matches(budget.selector, pod.labels):
                yield name, budget

    def reserved_for_others(self, node: str, namespace: str) -> list[Reservation]:
        """The reservations that have room on the node, and are not for that namespace."""
        owners = (slot.hold.owner for slot in self.ledger.slots_on(node))
        return [it for it in owners if isinstance(it, Reservation) and namespace not in it.teams]

    def stray_hostnames(self, pod: Pod) -> set[str]:
        """The hosts that the pod's volumes list, and that are no node's name."""
        return {name for name in self.volumes.needs(pod).hostnames if name not in self.nodes.index}

    def problem_of(self, pod: Pod) -> Reason | None:
        """Why the scheduler will try no node for the pod: something that it refers to is missing."""
        return (self.volumes.needs(pod).problem if pod.pvcs else None) or pod.constraints.devices.problem

    def being_prepared(self, pod: Pod, *, has_node: bool = False) -> str:
        """What the scheduler waits for between choosing the pod's node and binding it, to follow "waits for"."""
        for key in self.dra.keys_of(pod.uid):
            if key in self.dra.attaching and pod.uid in (claim := self.dra.claims[key]).reserved_for:
                return f"the devices of resource claim {key[1]} to report {some_of(claim.awaited)}"
        for name in pod.pvcs if pod.pvcs and self.volumes.needs(pod).provisioning else ():
            volume_claim = self.volumes.claims.get((pod.namespace, name))
            is_made = volume_claim and volume_claim.bound and ("", volume_claim.volume) in self.volumes.volumes
            if volume_claim and (has_node or volume_claim.wanted.selected_node) and not is_made:
                return f"the volume of claim {name} to be made"
        return ""

    def put_pod(self, pod: Pod) -> None:
        if self.owned and (old := self.pods.get(pod.uid)):
            self._disown(old)
        if pod.owner and pod.owner.kind == "Pod":
            self.owned.setdefault(pod.owner.uid, {})[pod.uid] = pod
        if pod.native_group and self.group_forbids_preemption(pod):
            pod.may_preempt = False
        self.pods[pod.uid] = pod
        self._uids[pod.namespace, pod.name] = pod.uid
        if self.dra.concerns(pod):
            self.dra.note_pod(pod)
            complete(pod, self.dra)
        # A Binding of ours may be ahead of the watch, so a pod without a node keeps its placement.
        node = None if pod.finished else pod.node or self.ledger.node_of(pod.uid)
        if node is None:
            self._vacate(pod)
            return
        self.ledger.place(pod, node)
        if self.quotas.active:
            self.quotas.recharge([pod])
        if pod.consent and pod.consent.lenders:
            self.guests[pod.uid] = pod
        if pod.consent and KEPT_ROOM.owner in pod.consent.lenders:
            self.in_kept_room[pod.uid] = pod
        if pod.terminating:
            self.leaving[pod.uid] = pod

    def remove_pod(self, pod: Pod) -> None:
        self._disown(self.pods.pop(pod.uid))
        if self.dra.concerns(pod):
            self.dra.note_pod(pod, gone=True)
        if self._uids.get((pod.namespace, pod.name)) == pod.uid:
            del self._uids[pod.namespace, pod.name]
        self._vacate(pod)

    def keeps(self, kind: Kind) -> bool:
        return kind == kinds.NODES or kind in self._tables or kind in _OF_DRA

    def put(self, kind: Kind, raw: Raw) -> bool:
        """Store anything but a pod. True if that changed what is known."""
        if kind == kinds.NODES:
            return self.ledger.put_node(parse_node(raw))
        if kind in _OF_DRA:
            self.dra.put(kind, key_of(kind, raw), raw)
            return True
        table, parse = self._tables[kind]
        key, record = key_of(kind, raw), parse(raw)
        if table.get(key) == record:
            return False
        table[key] = record
        self._changed(kind, key)
        return True

    def remove(self, kind: Kind, key: Key) -> None:
        if kind == kinds.NODES:
            self.ledger.remove_node(key[1])
        elif kind in _OF_DRA:
            self.dra.put(kind, key, None)
        else:
            self._tables[kind][0].pop(key, None)
            self._changed(kind, key)

    def rules_changed(self) -> None:
        """A rule may now answer differently about the same objects, so whatever waits is judged again."""
        self.shapes_version += 1
        self.ledger.openings += 1
        self.dra.set_view(self.unread, self.minor)

    def _disown(self, pod: Pod) -> None:
        if pod.owner and (siblings := self.owned.get(pod.owner.uid)) and siblings.pop(pod.uid, None) and not siblings:
            del self.owned[pod.owner.uid]

    def _vacate(self, pod: Pod) -> None:
        self.ledger.unplace(pod.uid)
        self.leaving.pop(pod.uid, None)
        self.in_kept_room.pop(pod.uid, None)
        self.guests.pop(pod.uid, None)

    def _changed(self, kind: Kind, key: Key) -> None:
        self.volumes.derived_values.pop(kind, None)
        if kind == kinds.NODE_INCIDENTS:
            self.suspicion.changed(key)
        self.shapes_version += kind in kinds.VOLUME_KINDS or kind == kinds.NAMESPACES
        if kind in (kinds.CSI_NODES, kinds.CSI_DRIVERS):  # either can open a node to a pod, or close it
            self.ledger.openings += 1
            for node in (key[1],) if kind == kinds.CSI_NODES else self.nodes.index:
                self.ledger.disturb(node)
