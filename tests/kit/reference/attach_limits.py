"""Which CSI drivers' volumes a node can have, and how many."""

from tests.kit.reference import storage
from tests.kit.reference.objects import dig, labels_of, name_of, namespace_of

ATTACHMENTS_COUNT_FROM = 32


def volumes_can_attach(pod, node, objects):
    return _has_required_drivers(pod, node, objects) and _within_attach_limits(pod, node, objects)


def _has_required_drivers(pod, node, objects):
    if csi_node := objects.get("CSINode", name_of(node)):
        installed = {each["name"] for each in dig(csi_node, "spec", "drivers") or ()}
        missing = {driver for driver, _ in _disks(pod, objects)} - installed
    else:  # then no in-tree volume is translated
        missing = {_driver_as_written(claim, objects) for claim in storage.all_claims(pod, objects) if claim}
    return not any(dig(objects.get("CSIDriver", name), "spec", "preventPodSchedulingIfMissing") for name in missing)


def _driver_as_written(claim, objects):
    volume = storage.volume_of(claim, objects)
    return dig(volume, "spec", "csi", "driver") if volume else dig(storage.class_of(claim, objects), "provisioner")


def _within_attach_limits(pod, node, objects):
    drivers = dig(objects.get("CSINode", name_of(node)), "spec", "drivers") or ()
    limits = {each["name"]: dig(each, "allocatable", "count") for each in drivers}
    in_use = {disk for other in objects.pods_on(node) for disk in _disks(other, objects)}
    new = _disks(pod, objects) - in_use
    # A disk that is attached and that no pod there uses counts twice if the pod wants it.
    counted = [driver for driver, _ in (*new, *(in_use | _attached(node, objects)))]
    return all(limits.get(driver) is None or counted.count(driver) <= limits[driver] for driver, _ in new)


def _disks(pod, objects):
    """Each is a driver and a handle. An inline CSI volume is not attached, so it is not among them."""
    inline = [_in_tree_disk(each, {}) for each in storage.volumes_of(pod)]
    claimed = [_claimed_disk(claim, objects) for claim in storage.all_claims(pod, objects) if claim]
    return set(inline + claimed) - {None}


def _claimed_disk(claim, objects):
    if volume := storage.volume_of(claim, objects):
        csi = volume["spec"].get("csi")
        return (csi["driver"], csi["volumeHandle"]) if csi else _in_tree_disk(volume["spec"], labels_of(volume))
    if storage_class := storage.class_of(claim, objects):
        provisioner = storage_class["provisioner"]
        driver = next((each.driver for each in storage.MIGRATIONS if each.plugin == provisioner), provisioner)
        return driver, (namespace_of(claim), name_of(claim))
    return None


def _in_tree_disk(source, labels):
    if disk := source.get(storage.EBS.source):
        return storage.EBS.driver, disk["volumeID"].rpartition("/")[2]
    if disk := source.get(storage.GCE.source):
        zones = (labels.get(storage.BETA_ZONE) or labels.get(storage.ZONE) or "UNSPECIFIED").split("__")
        place = f"zones/{zones[0]}" if len(zones) == 1 else f"regions/{zones[0].rpartition('-')[0]}"
        return storage.GCE.driver, f"projects/UNSPECIFIED/{place}/disks/{disk['pdName']}"
    return None


def _attached(node, objects):
    if objects.minor < ATTACHMENTS_COUNT_FROM:
        return set()
    return {
        (spec["attacher"], csi["volumeHandle"])
        for spec in (each["spec"] for each in objects.all("VolumeAttachment"))
        if spec["nodeName"] == name_of(node)
        if (csi := dig(objects.get("PersistentVolume", spec["source"].get("persistentVolumeName")), "spec", "csi"))
    }
