"""What a pod's volume claims mean for its placement."""

from typing import NamedTuple

from extender.cluster.kinds import Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.cluster.selectors import HOSTNAME, NODE_NAME, NodeSelector, Requirement, node_selector

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class VolumeClaim(NamedTuple):
    volume: str
    storage_class: str
    selected_node: str
    terminating: bool


class VolumeNeeds(NamedTuple):
    selectors: tuple[NodeSelector, ...] = ()  # all must hold
    provisioning: bool = False  # a volume is made only once the scheduler has chosen the pod's node
    problem: Reason | None = None

    @property
    def hostnames(self) -> set[str]:
        return {
            value
            for selector in self.selectors
            for term in selector
            for requirement in term
            if (requirement.key, requirement.operator) == (HOSTNAME, "In")
            for value in requirement.values
        }


_NO_NEEDS = VolumeNeeds()


def parse_volume(raw: Raw) -> tuple[NodeSelector, ...]:
    required = ((raw.get("spec") or {}).get("nodeAffinity") or {}).get("required")
    labels = raw["metadata"].get("labels") or {}
    zones = tuple(
        ((Requirement(key, "In", tuple(labels[key].split("__"))),), (Requirement(key, "DoesNotExist"),))
        for key in _ZONE_LABELS
        if key in labels
    )
    return (node_selector(required), *zones) if required else zones


def parse_volume_claim(raw: Raw) -> VolumeClaim:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    return VolumeClaim(
        spec.get("volumeName", ""),
        spec.get("storageClassName") or "",
        (metadata.get("annotations") or {}).get(SELECTED_NODE, ""),
        bool(metadata.get("deletionTimestamp")),
    )


def waits_for_consumer(storage_class: Raw) -> bool:
    return storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"


class Volumes:
    """Each table is keyed by namespace and name; the namespace of a cluster-wide object is empty."""

    def __init__(self) -> None:
        self.volumes: dict[tuple[str, str], tuple[NodeSelector, ...]] = {}
        self.claims: dict[tuple[str, str], VolumeClaim] = {}
        self.late_binding: dict[tuple[str, str], bool] = {}
        self.version = 0

    def needs(self, pod: Pod) -> VolumeNeeds:
        if not pod.pvcs:
            return _NO_NEEDS
        selectors: list[NodeSelector] = []
        provisioning = False
        for name in pod.pvcs:
            claim = self.claims.get((pod.namespace, name))
            if claim is None or claim.terminating:
                return VolumeNeeds(problem=_missing(name, claim))
            if ("", claim.volume) in self.volumes:
                selectors.extend(self.volumes["", claim.volume])
            elif claim.volume or self.late_binding.get(("", claim.storage_class)):
                provisioning = True
                if claim.selected_node:
                    selectors.append(((Requirement(NODE_NAME, "In", (claim.selected_node,)),),))
            else:
                return VolumeNeeds(problem=_unbound(name, claim))
        return VolumeNeeds(tuple(selectors), provisioning)


def _missing(name: str, claim: VolumeClaim | None) -> Reason:
    return Reason(
        Code.CLAIM_MISSING,
        f"persistent volume claim {name} {'is being deleted' if claim else 'does not exist'}",
        {"claim": name},
        f"Create the claim {name} in the pod's namespace, or correct its name.",
    )


def _unbound(name: str, claim: VolumeClaim) -> Reason:
    return Reason(
        Code.CLAIM_UNBOUND,
        f"persistent volume claim {name} is not bound to a volume",
        {"claim": name, "storageClass": claim.storage_class},
        f"`kubectl describe pvc {name}` says why no volume was found or made.",
    )
