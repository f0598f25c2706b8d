"""How pods, claims, volumes and classes refer to one another, and what migration to CSI makes of an in-tree volume."""

from typing import NamedTuple

from tests.kit.reference.objects import annotations_of, dig, labels_of, name_of, namespace_of

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Migration(NamedTuple):
    source: str  # the field of a volume
    plugin: str
    driver: str
    zone_label: str


EBS = Migration("awsElasticBlockStore", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone")
GCE = Migration("gcePersistentDisk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone")
MIGRATIONS = (EBS, GCE)


def migration_of(source):
    return next((each for each in MIGRATIONS if each.source in source), None)


def volumes_of(pod):
    return pod["spec"].get("volumes") or []


def named_claims(pod):
    """The names of the pod's claims, without those of ephemeral volumes."""
    return [each["persistentVolumeClaim"]["claimName"] for each in volumes_of(pod) if "persistentVolumeClaim" in each]


def ephemeral_claims(pod):
    return [f"{name_of(pod)}-{each['name']}" for each in volumes_of(pod) if "ephemeral" in each]


def claims(pod, names, objects):
    """With None for one that does not exist."""
    return [objects.get("PersistentVolumeClaim", name, namespace_of(pod)) for name in names]


def all_claims(pod, objects):
    names = [
        dig(each, "persistentVolumeClaim", "claimName") or f"{name_of(pod)}-{each['name']}"
        for each in volumes_of(pod)
        if "persistentVolumeClaim" in each or "ephemeral" in each
    ]
    return claims(pod, names, objects)


def volume_of(claim, objects):
    return objects.get("PersistentVolume", claim["spec"].get("volumeName"))


def class_name_of(claim_or_volume):
    return annotations_of(claim_or_volume).get(BETA_CLASS, claim_or_volume["spec"].get("storageClassName") or "")


def class_of(claim, objects):
    return objects.get("StorageClass", class_name_of(claim))


def affinity_terms(volume):
    """None if the volume can be reached from anywhere."""
    return dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")


def migrated_affinity_terms(volume, migration):
    """The zone, from the affinity or else from the labels, is asked of the driver's own label."""
    terms = [term.get("matchExpressions") or [] for term in affinity_terms(volume) or ()]
    keys, labels = {each["key"] for term in terms for each in term}, labels_of(volume)
    zone_key = next((key for known in (keys, labels) for key in (ZONE, BETA_ZONE) if key in known), ZONE)
    renamed = {BETA_REGION: REGION} if zone_key == BETA_ZONE else {}
    if any(each["key"] == zone_key and each.get("values") for term in terms for each in term):
        renamed[zone_key] = migration.zone_label
    elif zone_key in labels:
        in_zone = {"key": migration.zone_label, "operator": "In", "values": labels[zone_key].split("__")}
        terms = [[*term, in_zone] for term in terms or [[]]]
    terms = [[each | {"key": renamed.get(each["key"], each["key"])} for each in term] for term in terms]
    return [{"matchExpressions": term} for term in terms] or None
