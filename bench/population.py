"""A large cluster's nodes and running pods, as bulky as a real API server sends them.

They are stamped from templates when asked for, so 150,000 pods of 6 KB take the benchmark no memory.
"""

import hashlib
import re
import uuid

import orjson

from extender.memory import objects
from extender.memory.objects import GPU
from extender.policies.plugins.app_groups import GROUP_LABEL, WORKLOAD_LABEL

GPUS = 8
ZONES = 8
PROFILES = 8
REPLICAS = 10  # pods that share an owner and labels
TIME = "2025-01-01T00:00:00Z"
_DEVICE_LAYERS = 3  # a node's first pods are those that may have GPUs, so fewer pods leave the same GPUs free
_GPUS_BY_LAYER = ((1, 0, 0), (2, 1, 0), (4, 0, 0), (4, 2, 1), (1, 1, 0), (4, 1, 0), (2, 2, 2))


def node_name(number):
    return f"gpu-pool-{number // 500}-node-{number:05}"


def zone_of(number):
    return f"zone-{number % ZONES}"


def bare_node(number):
    labels = {"topology.kubernetes.io/zone": zone_of(number), "topology.kubernetes.io/region": "region-1"}
    return objects.node(node_name(number), GPUS, cpu=96, memory="768Gi", labels=labels)


def node(number):
    raw = bare_node(number)
    raw["metadata"] |= {"uid": str(uuid.UUID(int=number)), "resourceVersion": "1", "creationTimestamp": TIME}
    raw["metadata"]["labels"] |= {f"feature.node.kubernetes.io/cpu-feature-{each}": "true" for each in range(30)}
    conditions = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    raw["status"] |= {
        "conditions": [_condition(name, name == "Ready") | {"lastHeartbeatTime": TIME} for name in conditions],
        "images": [{"names": [f"images.test/i{n}@sha256:{'0' * 64}"], "sizeBytes": 1 << 28} for n in range(40)],
    }
    return raw


def _seccomp(profile):
    return {"seccompProfile": {"type": "Localhost", "localhostProfile": f"operator/default/profile-{profile}.json"}}


def _condition(name, status=True):
    return {"type": name, "status": str(status), "lastProbeTime": None, "lastTransitionTime": TIME}


def _container(name, requests):
    return {
        "name": name,
        "image": f"images.test/<owner>/{name}:v1.2.3",
        "args": ["--port=8080", "--config=/etc/app/config.yaml", "--log-level=info"],
        "env": [{"name": f"SETTING_{each}", "value": f"value-{each}-of-<owner>"} for each in range(8)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": requests, "limits": requests},
        "volumeMounts": [{"name": "token", "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10},
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }


def _managed_fields(manager, part):
    def owned(value):
        if isinstance(value, list):
            return {f'k:{{"name":"{n}"}}': owned(item) for n, item in enumerate(value) if isinstance(item, dict)}
        return {f"f:{key}": owned(inner) for key, inner in value.items()} if isinstance(value, dict) else {}

    return {"manager": manager, "operation": "Update", "time": TIME, "fieldsType": "FieldsV1", "fieldsV1": owned(part)}


def _pod(stage, has_gpus):
    """A Deployment's pod with a sidecar. Words in angle brackets are blanks."""
    requests = {"cpu": "<cpu>m", "memory": "<memory>Mi"} | ({GPU: "<gpus>"} if has_gpus else {})
    tolerated = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    spec = {
        "containers": [_container("main", requests), _container("proxy", {"cpu": "50m", "memory": "64Mi"})],
        "volumes": [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
        "tolerations": [{"key": key, "operator": "Exists", "effect": "NoExecute"} for key in tolerated],
        "securityContext": _seccomp("<profile>"),
        "schedulerName": "gangway" if has_gpus and stage != "pending" else "default-scheduler",
        "serviceAccountName": "<owner>",
        "restartPolicy": "Always",
        "priority": 0,
    } | ({} if stage == "pending" else {"nodeName": "<node>"})
    status = {"phase": "Pending", "qosClass": "Guaranteed"}
    if stage in ("running", "terminating"):
        running = {"state": {"running": {"startedAt": TIME}}, "ready": True, "containerID": "containerd://<uid>"}
        status |= {
            "phase": "Running",
            "conditions": [_condition(name) for name in ("Initialized", "Ready", "ContainersReady", "PodScheduled")],
            "containerStatuses": [
                {key: each[key] for key in ("name", "image", "resources")} | running for each in spec["containers"]
            ],
        }
    metadata = {
        "name": "<owner>-<suffix>",
        "namespace": "<namespace>",
        "uid": "<uid>",
        "resourceVersion": "<version>",
        "creationTimestamp": TIME,
        "labels": {"app": "<owner>", "pod-template-hash": "<hash>", "<part_of>": "shop", "<component>": "db"},
        "annotations": {"prometheus.io/scrape": "true", "cni.test/container-id": "<uid>"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "<owner>", "uid": "<owner_uid>", "controller": True}],
        "managedFields": [_managed_fields("kube-controller-manager", spec), _managed_fields("kubelet", status)],
    } | ({"deletionTimestamp": TIME} if stage == "terminating" else {})
    text = orjson.dumps({"metadata": metadata, "spec": spec, "status": status}).decode()
    return re.sub(r"<(\w+)>", r"%(\1)s", text)


STAGES = ("pending", "bound", "running", "terminating")
_TEMPLATES = {(stage, has_gpus): _pod(stage, has_gpus) for stage in STAGES for has_gpus in (False, True)}


class Population:
    """Pod `number + pods` takes the place of pod `number`. Every fourth node has all its GPUs free."""

    def __init__(self, nodes, pods):
        self.nodes, self.pods = nodes, pods

    def node(self, number):
        return node(number)

    def pod(self, number, stage="running"):
        layer, host = divmod(number % self.pods, self.nodes)
        has_gpus = layer < _DEVICE_LAYERS and host % 4
        gpus = _GPUS_BY_LAYER[host % len(_GPUS_BY_LAYER)][layer] if has_gpus else 0
        return _stamp(number, stage, gpus, node_name(host))


def offered_pod(number, gpus):
    """A pending pod as the scheduler sends it, which is without its managed fields."""
    raw = orjson.loads(_stamp(number, "pending", gpus, ""))
    del raw["metadata"]["managedFields"]
    raw["metadata"]["namespace"] = "default"
    raw["metadata"]["labels"] |= {GROUP_LABEL: "shop", WORKLOAD_LABEL: "web"}
    raw["spec"]["schedulerName"] = "gangway"
    return raw


def _stamp(number, stage, gpus, node):
    owner = hashlib.sha256(str(number // REPLICAS).encode()).digest()
    is_database = owner[0] < 3
    blanks = {
        "owner": f"service-{owner[:5].hex()}",
        "owner_uid": uuid.UUID(bytes=owner[:16]),
        "hash": owner[5:10].hex(),
        "suffix": f"{number:05x}",
        "namespace": "default" if is_database else f"team-{owner[0]}",
        "part_of": GROUP_LABEL if is_database else "app.kubernetes.io/part-of",
        "component": WORKLOAD_LABEL if is_database else "app.kubernetes.io/component",
        "profile": owner[1] % PROFILES,
        "uid": uuid.UUID(bytes=hashlib.sha256(f"pod {number}".encode()).digest()[:16]),
        "version": len(STAGES) * (number + 1) + STAGES.index(stage),
        "node": node,
        "gpus": gpus,
        "cpu": gpus * 2000 * (1 + owner[2] % 4) or 100 * (1 + owner[2] % 10),
        "memory": gpus * 16384 * (1 + owner[3] % 4) or 256 * (1 + owner[3] % 8),
    }
    return (_TEMPLATES[stage, bool(gpus)] % blanks).encode()


def gang(name, size, gpus, **spec):
    """A PodGroup and its members."""
    members = [device_pod(f"{name}-{number}", gpus, group=name, **spec) for number in range(size)]
    return objects.pod_group(name, size), members


def device_pod(name, gpus, **options):
    return objects.pod(name, gpus, cpu=4 * gpus, memory=f"{32 * gpus}Gi", **options)
