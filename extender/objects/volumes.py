"""What a pod's volume claims mean for its placement."""

from collections import Counter
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from extender.objects import kinds
from extender.objects.disks import Disk, driver_of
from extender.objects.kinds import Kind
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.storage import (
    Attachment,
    CsiDriver,
    CsiNode,
    Reach,
    StorageCapacity,
    StorageClass,
    Volume,
    VolumeClaim,
    Wanted,
)

_Value = TypeVar("_Value")
_Key = tuple[str, str]


class UnboundClaim(NamedTuple):
    """It gets its volume once the scheduler has chosen the pod's node."""

    wanted: Wanted
    reserved: str = ""  # a volume that names this claim; then no other will do
    shared: bool = False  # with a sibling


@dataclass(frozen=True, slots=True)
class VolumeNeeds:
    """Only a claim or disk that another pod uses too is named, so members with a volume each have equal needs."""

    reach: tuple[Reach, ...] = ()
    unbound: tuple[UnboundClaim, ...] = ()
    exclusive: tuple[_Key, ...] = ()  # ReadWriteOncePod
    disks: tuple[Disk, ...] = ()  # with no handle, if it is this pod's alone
    unknown: tuple[str, ...] = ()  # volumes that claims are bound to, and that are not known
    in_tree: frozenset[str] = frozenset()  # the drivers of those disks, if no volume names them itself
    problem: Reason | None = field(default=None, hash=False)

    @property
    def provisioning(self) -> bool:
        return bool(self.unbound or self.unknown)

    @property
    def hostnames(self) -> set[str]:
        return {name for reach in self.reach for name in reach.hostnames}


NO_VOLUMES = VolumeNeeds()


class _VolumeTable(dict[_Key, Volume]):
    """It counts the volumes of each disk: a disk that two of them name is attached only once."""

    def __init__(self) -> None:
        self.by_disk: Counter[Disk | None] = Counter()

    def __setitem__(self, key: _Key, volume: Volume) -> None:
        self.pop(key)
        super().__setitem__(key, volume)
        self.by_disk[volume.disk] += 1

    def pop(self, key: _Key, default: Any = None) -> Any:
        if key in self:
            self.by_disk[disk := self[key].disk] -= 1
            if not self.by_disk[disk]:
                del self.by_disk[disk]
        return super().pop(key, default)


class Volumes:
    """Each table is keyed by namespace and name; the namespace of a cluster-wide object is empty."""

    def __init__(self) -> None:
        self.volumes = _VolumeTable()
        self.claims: dict[_Key, VolumeClaim] = {}
        self.classes: dict[_Key, StorageClass] = {}
        self.csi_nodes: dict[_Key, CsiNode] = {}
        self.drivers: dict[_Key, CsiDriver] = {}
        self.capacities: dict[_Key, StorageCapacity] = {}
        self.attachments: dict[_Key, Attachment] = {}
        self.derived_values: dict[Kind, dict[Hashable, Any]] = {}

    def derived(self, kind: Kind, key: Hashable, version: Hashable, compute: Callable[[], _Value]) -> _Value:
        """A value that is kept until an object of that kind, or `version`, changes."""
        known = self.derived_values.setdefault(kind, {})
        if key not in known or known[key][0] != version:
            known[key] = (version, compute())
        value: _Value = known[key][1]
        return value

    def needs(self, pod: Pod, contested: Container[str] = (), shared: Container[str] = ()) -> VolumeNeeds:
        """Any other pod uses the `contested` claims as well, and a sibling uses the `shared` ones."""
        if not (pod.pvcs or pod.constraints.disks):
            return NO_VOLUMES
        reach, unbound, exclusive, unknown = [], [], [], []
        disks = list(dict.fromkeys(each.disk for each in pod.constraints.disks if each.disk))
        for name in dict.fromkeys(pod.pvcs):
            claim = self.claims.get((pod.namespace, name))
            if claim is None or claim.terminating:
                return VolumeNeeds(problem=_missing(name, claim))
            if problem := self._problem(pod, name, claim):
                return VolumeNeeds(problem=problem)
            ephemeral = name in pod.ephemeral_pvcs
            if not claim.bound:
                unbound.append(UnboundClaim(claim.wanted, self._reserved(pod.namespace, name, claim), name in shared))
            elif volume := self.volumes.get(("", claim.volume)):
                reach.append(volume.reach._replace(zones=()) if ephemeral else volume.reach)
            else:
                unknown.append(claim.volume)
            if name in contested and "ReadWriteOncePod" in claim.wanted.access_modes and not ephemeral:
                exclusive.append((pod.namespace, name))
            if (disk := self.disk_of(pod.namespace, name)) and disk not in disks:
                disks.append(disk if name in contested or self.volumes.by_disk[disk] > 1 else Disk(disk.driver, ""))
        unbound.sort(key=lambda each: each.wanted.size)  # as the scheduler does, to spare the large volumes
        in_tree = frozenset(disk.driver for disk in disks).difference(self._named_driver(pod, it) for it in pod.pvcs)
        return VolumeNeeds(
            tuple(dict.fromkeys(reach)), tuple(unbound), tuple(exclusive), tuple(disks), tuple(unknown), in_tree
        )

    def disk_of(self, namespace: str, claim_name: str) -> Disk | None:
        """The claim's disk, or the one that will be made for it."""
        if (claim := self.claims.get((namespace, claim_name))) is None:
            return None
        if volume := self.volumes.get(("", claim.volume)):
            return volume.disk
        its_class = self.classes.get(("", claim.wanted.storage_class))
        return Disk(driver_of(its_class.provisioner), f"claim {namespace}/{claim_name}") if its_class else None

    def _named_driver(self, pod: Pod, claim_name: str) -> str:
        """The CSI driver that the claim's volume or class names, if it does."""
        claim = self.claims[pod.namespace, claim_name]
        if volume := self.volumes.get(("", claim.volume)):
            return volume.disk.driver if volume.disk and not volume.reach.plugin else ""
        its_class = self.classes.get(("", claim.wanted.storage_class))
        return its_class.provisioner if its_class else ""

    def _problem(self, pod: Pod, name: str, claim: VolumeClaim) -> Reason | None:
        if name in pod.ephemeral_pvcs and claim.owner not in (None, pod.uid):
            text = f"persistent volume claim {name} was not made for this pod"
            return Reason(
                Code.CLAIM_MISSING, text, {"claim": name}, f"Delete the claim {name}, so that it is made anew."
            )
        its_class = self.classes.get(("", claim.wanted.storage_class))
        return (
            None
            if claim.bound or (not claim.volume and its_class and its_class.waits_for_consumer)
            else _unbound(name, claim)
        )

    def _reserved(self, namespace: str, name: str, claim: VolumeClaim) -> str:
        def by_claim() -> dict[_Key, tuple[str, Volume]]:
            return {
                volume.reserved_for: (key[1], volume) for key, volume in self.volumes.items() if volume.reserved_for
            }

        found = self.derived(kinds.VOLUMES, "reserved", None, by_claim).get((namespace, name))
        return (
            found[0] if found and found[1].reserved_uid in ("", claim.uid) and claim.wanted.could_use(found[1]) else ""
        )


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
        {"claim": name, "storageClass": claim.wanted.storage_class},
        f"`kubectl describe pvc {name}` says why no volume was found or made.",
    )
