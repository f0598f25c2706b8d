"""The filters that ask whether a pod can have its volumes on a node."""

from tests.kit.reference import storage
from tests.kit.reference.objects import (
    HOSTNAME,
    annotations_of,
    any_term_matches,
    dig,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    quantity,
    selects,
)
from tests.kit.reference.storage import BETA_REGION, BETA_ZONE, REGION, ZONE

HOSTNAMES_NARROW_UNTIL = 29  # its late patch releases mend that, and the early ones of 1.30 and 1.31 have it too


def no_volume_conflicts(pod, node, objects):
    exclusive = {
        name_of(claim)
        for claim in storage.claims(pod, storage.named_claims(pod), objects)
        if claim and "ReadWriteOncePod" in claim["spec"]["accessModes"]
    }
    taken = any(
        namespace_of(other) == namespace_of(pod) and exclusive.intersection(storage.named_claims(other))
        for other, _ in objects.placed()
    )
    theirs = [volume for other in objects.pods_on(node) for volume in storage.volumes_of(other)]
    return not taken and not any(_conflict(ours, other) for ours in storage.volumes_of(pod) for other in theirs)


def _conflict(one, other):
    """Between two inline volumes."""

    def same(source, *fields):
        return source in one and source in other and all(one[source].get(f) == other[source].get(f) for f in fields)

    def written(source):
        return not (one[source].get("readOnly") and other[source].get("readOnly"))

    return (
        same("awsElasticBlockStore", "volumeID")
        or (same("gcePersistentDisk", "pdName") and written("gcePersistentDisk"))
        or (same("iscsi", "iqn") and written("iscsi"))
        or (same("rbd", "pool", "image") and written("rbd") and {*one["rbd"]["monitors"]} & {*other["rbd"]["monitors"]})
    )


def zones_match(pod, node, objects):
    """A node with none of the four labels passes. A node's new label meets a volume's old one, but not the reverse."""
    labels, newer = labels_of(node), {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}
    return not newer.keys() & labels.keys() or all(
        labels.get(key, labels.get(newer[key])) in value.split("__")
        for claim in storage.claims(pod, storage.named_claims(pod), objects)
        if claim
        for key, value in labels_of(storage.volume_of(claim, objects)).items()
        if key in newer
    )


def claims_can_be_met(pod, node, objects):
    claims = storage.all_claims(pod, objects)
    if any(claim is None or is_terminating(claim) or dig(claim, "status", "phase") == "Lost" for claim in claims):
        return False
    if not all(_owns(pod, claim) for claim in storage.claims(pod, storage.ephemeral_claims(pod), objects)):
        return False
    bound = [claim for claim in claims if claim["spec"].get("volumeName")]
    unbound = [claim for claim in claims if claim not in bound]
    return (
        all(storage.BIND_COMPLETED in annotations_of(claim) for claim in bound)
        and all(_is_reachable(storage.volume_of(claim, objects), node, objects) for claim in bound)
        and all(dig(storage.class_of(each, objects), "volumeBindingMode") == "WaitForFirstConsumer" for each in unbound)
        and volumes_for(unbound, node, objects) is not None
    )


def _owns(pod, claim):
    owners = claim["metadata"].get("ownerReferences") or ()
    return any(each.get("controller") and each["uid"] == pod["metadata"].get("uid") for each in owners)


def _is_reachable(volume, node, objects):
    if volume is None:
        return False
    terms = storage.affinity_terms(volume)
    if objects.minor <= HOSTNAMES_NARROW_UNTIL:
        # A shortcut that overlooks the terms which name no host.
        expressions = [each for term in terms or () for each in term.get("matchExpressions") or ()]
        hosts = [each["values"] for each in expressions if (each["key"], each["operator"]) == (HOSTNAME, "In")]
        if hosts and not any(name_of(node) in each for each in hosts):
            return False
    migrated = annotations_of(objects.get("CSINode", name_of(node))).get(storage.MIGRATED_PLUGINS, "").split(",")
    if (migration := storage.migration_of(volume["spec"])) and migration.plugin in migrated:
        terms = storage.migrated_affinity_terms(volume, migration)
    return terms is None or any_term_matches(terms, node)


def volumes_for(claims, node, objects):
    """The existing volume that each unbound claim takes, by the claim's name. None if some claim cannot be met."""
    chosen = {}
    for claim in sorted(claims, key=_size_asked):
        selected = annotations_of(claim).get(storage.SELECTED_NODE)
        if selected not in (None, name_of(node)):
            return None
        free = [each for each in objects.all("PersistentVolume") if each not in chosen.values()]
        if not selected and (volume := _best_volume(claim, free, node)):
            chosen[name_of(claim)] = volume
        elif not _can_provision(claim, node, objects):
            return None
    return chosen


def _size_asked(claim):
    return quantity(claim["spec"]["resources"]["requests"]["storage"])


def _size(volume):
    return quantity(volume["spec"]["capacity"]["storage"])


def _best_volume(claim, volumes, node):
    def is_near(volume):
        return storage.affinity_terms(volume) is None or any_term_matches(storage.affinity_terms(volume), node)

    suitable = [
        volume
        for volume in volumes
        if storage.class_name_of(volume) == storage.class_name_of(claim)
        and _size(volume) >= _size_asked(claim)
        and volume["spec"].get("volumeMode", "Filesystem") == claim["spec"].get("volumeMode", "Filesystem")
        and not is_terminating(volume)
    ]
    for volume in suitable:
        if _refers_to(volume["spec"].get("claimRef"), claim):  # then no other will do
            return volume if is_near(volume) else None
    available = [
        volume
        for volume in suitable
        if not volume["spec"].get("claimRef")
        and dig(volume, "status", "phase") == "Available"
        and selects(claim["spec"].get("selector") or {}, labels_of(volume))
        and set(claim["spec"]["accessModes"]) <= set(volume["spec"]["accessModes"])
        and is_near(volume)
    ]
    return min(available, key=_size, default=None)


def _refers_to(reference, claim):
    return (
        reference is not None
        and (reference["namespace"], reference["name"]) == (namespace_of(claim), name_of(claim))
        and reference.get("uid") in (None, claim["metadata"].get("uid"))
    )


def _can_provision(claim, node, objects):
    storage_class, labels = storage.class_of(claim, objects), labels_of(node)
    topologies = storage_class.get("allowedTopologies")
    allowed = not topologies or any(
        all(labels.get(each["key"]) in each["values"] for each in term["matchLabelExpressions"]) for term in topologies
    )
    # Each claim is compared with the capacity by itself: a pod's claims are not added up.
    tracked = dig(objects.get("CSIDriver", storage_class["provisioner"]), "spec", "storageCapacity")
    has_room = not tracked or any(
        each["storageClassName"] == name_of(storage_class)
        and selects(each.get("nodeTopology"), labels)
        and quantity(each.get("maximumVolumeSize") or each.get("capacity") or 0) >= _size_asked(claim)
        for each in objects.all("CSIStorageCapacity")
    )
    return storage_class["provisioner"] != storage.NO_PROVISIONER and allowed and has_room
