"""What the rules' tables are made of. Unless a case says otherwise, the nodes are a1 and a2, b1, and x with no zone."""

from extender.cluster.scenario import Scenario
from extender.memory import objects
from extender.rules.registry import doubts
from tests.kit.differential.gangway_side import allowed_nodes, cluster_of, shape_in
from tests.kit.differential.in_memory import as_stored
from tests.kit.generator.dice import expression, raw
from tests.kit.reference import NEWEST
from tests.kit.reference.objects import REQUIRED
from tests.kit.reference.storage import BIND_COMPLETED, EBS, MIGRATED_PLUGINS, ZONE

ALL = "a1 a2 b1 x"
STORAGE_API = "storage.k8s.io/v1"
DRIVER = "disk.example.com"


def node(name, labels=None, **spec):
    return objects.node(name, labels=labels, **spec)


NODES = [node("a1", {ZONE: "a"}), node("a2", {ZONE: "a"}), node("b1", {ZONE: "b"}), node("x")]


def pod(**fields):
    return objects.pod("pending", **fields)


def on(node_name, name="", **fields):
    return objects.pod(name or f"on-{node_name}", nodeName=node_name, **fields)


def terminating(running):
    return running | {"metadata": running["metadata"] | {"deletionTimestamp": "2020-01-01T00:00:00Z"}}


def cluster(others, minor=NEWEST, unread=()):
    """A node among the `others` replaces the one of its name."""
    made = cluster_of(as_stored([*NODES, *others]), minor)
    made.unread.update(unread)
    return made


def allowed(pending, others=(), **options):
    return " ".join(sorted(allowed_nodes(cluster(others, **options), *as_stored([pending]))))


def doubt(pending, others=(), **options):
    made = cluster(others, **options)
    return "; ".join(doubts(shape_in(made, *as_stored([pending])), Scenario(made)))


def node_terms(*terms):
    """Each is a key, an operator and values."""
    return {"nodeSelectorTerms": [{"matchExpressions": [expression(*each)]} for each in terms]}


def pod_term(key=ZONE, labels=None, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels or {"app": "web"}}, **fields}


def required(kind, *terms):
    return {kind: {REQUIRED: list(terms)}}


def mounts(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim(name, size="1Gi", mode="ReadWriteOnce", annotations=None, **spec):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **spec}
    metadata = {"namespace": "default", "annotations": annotations or {}}
    phase = "Bound" if "volumeName" in spec else "Pending"
    return raw("v1", "PersistentVolumeClaim", name, metadata, spec=spec, status={"phase": phase})


def volume(name, size="1Gi", reach=(), labels=None, **spec):
    affinity = {"nodeAffinity": {"required": node_terms(*reach)}} if reach else {}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, **affinity, **spec}
    return raw("v1", "PersistentVolume", name, {"labels": labels or {}}, spec=spec)


def bound(name, mode="ReadWriteOnce", handle="", **fields):
    """A claim and its volume, which is a CSI disk unless it is an in-tree one."""
    source = {} if EBS.source in fields else {"csi": {"driver": DRIVER, "volumeHandle": handle or name}}
    its_claim = claim(name, mode=mode, annotations={BIND_COMPLETED: "yes"}, volumeName=name)
    return [its_claim, volume(name, claimRef={"namespace": "default", "name": name}, **source, **fields)]


def storage_class(name, provisioner=DRIVER, mode="WaitForFirstConsumer", **fields):
    return raw(STORAGE_API, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def csi_node(name, limit=8, driver=DRIVER):
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return raw(STORAGE_API, "CSINode", name, {"annotations": {MIGRATED_PLUGINS: EBS.plugin}}, spec={"drivers": drivers})
