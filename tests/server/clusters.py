"""Objects for the tests of the page and the tables."""

import time

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.pods import format_time

ZONE = "topology.kubernetes.io/zone"
RACK = "topology.k8s.aws/network-node-layer-3"
EFA = "vpc.amazonaws.com/efa"
MODEL = "nvidia.com/gpu.product"
H100, A100 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-40GB"
CONFIG = {"topology": {"levels": [RACK, ZONE]}, "claims": {"enabled": False}}


def tainted(key, effect="NoSchedule"):
    return {"taints": [{"key": key, "effect": effect}]}


CORDONED = {"unschedulable": True}
UNREACHABLE = tainted("node.kubernetes.io/unreachable")


def with_healthy(raw, gpus):
    raw["status"]["allocatable"][GPU] = str(gpus)
    return raw


def owned(raw, kind, name):
    raw["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "uid": f"{kind}-{name}", "controller": True}]
    return raw


def aged(seconds, *raws):
    for raw in raws:
        raw["metadata"]["creationTimestamp"] = format_time(time.time() - seconds)
    return raws


def gang(name, size, gpus, *, nodes=(), pods=None, namespace="default", group=None, **spec):
    """A PodGroup and its pods, of which the first are on these nodes."""
    made = [pod_group(name, size, namespace=namespace, **group or {})]
    for number in range(pods or size):
        place = {"nodeName": nodes[number]} if number < len(nodes) else {}
        made.append(pod(f"{name}-{number}", gpus, group=name, namespace=namespace, **place, **spec))
    return made


def cloud_name(number):
    return f"ip-10-142-{100 + number // 8}-{171 + 7 * (number % 8)}.us-west-2.compute.internal"


def cloud_cluster():
    """Four racks of 8 nodes with GPUs of two models and EFA, some of them dead, and work of every kind."""
    names = [cloud_name(number) for number in range(32)]
    states = {13: CORDONED, 14: UNREACHABLE, 15: UNREACHABLE, 31: CORDONED}
    for number, name in enumerate(names):
        labels = {RACK: f"nn-0a1b2c3d4e5f6071{number // 8}", ZONE: "us-west-2a", MODEL: H100 if number < 24 else A100}
        raw = node(name, 8, cpu=192, memory="2Ti", resources={EFA: 32}, labels=labels, **states.get(number, {}))
        yield with_healthy(raw, 6 if number == 19 else 8)
        yield from aged(400_000, owned(pod(f"dcgm-{number}", namespace="gpu-ops", nodeName=name), "DaemonSet", "dcgm"))

    large = {"cpu": 96, "memory": "1Ti", "resources": {EFA: 32}, "nodeSelector": {MODEL: H100}}
    yield from aged(190_000, *gang("llm-pretrain", 10, 8, nodes=names[:10], namespace="research", **large))
    yield from aged(4000, *gang("asr-finetune", 3, 4, nodes=names[24:27], namespace="speech"))
    for number, sizes in {11: (2, 1), 16: (4, 2, 1), 17: (4,), 18: (2, 1), 19: (4,), 20: (4, 1), 27: (4, 4)}.items():
        for size, (index, app) in zip(sizes, enumerate(("chat", "embed", "rank")), strict=False):
            raw = pod(f"{app}-7d9f8b6c5-{number}x{index}qz", size, namespace="serving", nodeName=names[number])
            yield from aged(3000 * number + 900 * index, owned(raw, "ReplicaSet", f"{app}-7d9f8b6c5"))

    yield from aged(2, *gang("detector", 2, 8, namespace="vision", priority=100, **large))
    yield from aged(1510, *gang("moe-ablation-lr-sweep-20250114-093012", 8, 8, namespace="research", **large))
    yield from aged(95, *gang("tts-eval", 8, 1, pods=5, namespace="speech"))
    for number in range(3):
        raw = pod(f"batch-score-{number}", 1, namespace="serving", nodeSelector={MODEL: "NVIDIA-L4"})
        yield from aged(640, owned(raw, "Job", "batch-score"))
