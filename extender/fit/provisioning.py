"""What the volume controller and the provisioners would do with a new claim before the scheduler sees its pod."""

from extender.fit.apiserver.amounts import exact, stated
from extender.fit.apiserver.classes import storage_class_of
from extender.fit.apiserver.stored import Stored
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.selectors import label_selector, matches
from extender.snapshot.snapshot import BIND_COMPLETED

_NO_PROVISIONER = "kubernetes.io/no-provisioner"


def bind(claim: Raw, stored: Stored) -> Raw | None:
    """Binds the claim, and returns its volume. None if it stays unbound, for good or until its pod has a node."""
    volumes, spec, metadata = stored.within(kinds.VOLUMES), claim["spec"], claim["metadata"]
    storage_class = stored.within(kinds.STORAGE_CLASSES).get(storage_class_of(claim) or "")
    late = storage_class is not None and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
    named = spec.get("volumeName")
    suited = [
        volume
        for name, volume in volumes.items()
        if (name == named if named else not late or _is_kept(volume)) and _suits(volume, claim)
    ]
    volume = min(suited, key=lambda volume: (not _is_kept(volume), _size(volume)), default=None)
    if volume is None and not late:
        volume = _provisioned(claim, storage_class, stored)
    if volume is None:
        spec.pop("volumeName", None)
        return None
    reference = {key: metadata[key] for key in ("namespace", "name", "uid")}
    volume = volume | {"spec": volume.get("spec", {}) | {"claimRef": reference}, "status": {"phase": "Bound"}}
    volumes[volume["metadata"]["name"]] = volume
    spec["volumeName"], claim["status"] = volume["metadata"]["name"], {"phase": "Bound"}
    metadata["annotations"] = metadata.get("annotations", {}) | {BIND_COMPLETED: "yes"}
    return volume


def _is_kept(volume: Raw) -> bool:
    return "claimRef" in volume.get("spec", {})


def _size(volume: Raw) -> float:
    return float(exact(volume.get("spec", {}).get("capacity")).get("storage", 0))


def _suits(volume: Raw, claim: Raw) -> bool:
    offered, wanted, metadata = volume.get("spec", {}), claim["spec"], claim["metadata"]
    if (
        volume["metadata"].get("deletionTimestamp")
        or _size(volume) < stated(wanted, "requests")["storage"]
        or offered.get("volumeMode", "Filesystem") != wanted.get("volumeMode", "Filesystem")
        or not set(wanted["accessModes"]) <= set(offered.get("accessModes", ()))
    ):
        return False
    if _is_kept(volume):  # a UID there is an earlier claim's
        return bool(offered["claimRef"] == {"namespace": metadata["namespace"], "name": metadata["name"]})
    return (
        volume.get("status", {}).get("phase", "Available") == "Available"
        and (storage_class_of(volume) or "") == (storage_class_of(claim) or "")
        and matches(label_selector(wanted.get("selector", {})), volume["metadata"].get("labels", {}))
    )


def _provisioned(claim: Raw, storage_class: Raw | None, stored: Stored) -> Raw | None:
    snapshot, spec = stored.snapshot, {}
    if storage_class and not claim["spec"].get("volumeName"):
        if storage_class.get("provisioner") == _NO_PROVISIONER and snapshot.sees(kinds.VOLUMES):
            return None
        spec["csi"] = {"driver": storage_class.get("provisioner", ""), "volumeHandle": claim["metadata"]["uid"]}
        if terms := [
            {"matchExpressions": [each | {"operator": "In"} for each in topology.get("matchLabelExpressions", ())]}
            for topology in storage_class.get("allowedTopologies", ())
        ]:
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    elif stored.is_complete(kinds.STORAGE_CLASSES) and snapshot.sees(kinds.VOLUMES):
        return None
    stored.notes.append(
        "new volume claims are taken to get a volume that every node reaches, as far as their class allows"
    )
    return {"metadata": {"name": claim["metadata"]["uid"], "uid": claim["metadata"]["uid"]}, "spec": spec}
