"""Objects for the tests of the page and the tables."""

import time

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.kinds import INTERVENTIONS
from extender.objects.pods import format_time
from tests.kit.builders.bookings import reservation
from tests.kit.builders.quotas import quota

ZONE = "topology.kubernetes.io/zone"
RACK = "topology.k8s.aws/network-node-layer-3"
AMD = "amd.com/gpu"
EFA = "vpc.amazonaws.com/efa"
MODEL = "nvidia.com/gpu.product"
H100, A100 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-40GB"
CONFIG = {"topology": {"levels": [RACK, ZONE]}, "claims": {"enabled": False}}
SHARED_CONFIG = {"topology": {"levels": ["rack"]}, "quotas": {"mode": "enforce"}}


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


def order(action, namespace, workload=None, **spec):
    """An administrator's, about a workload such as "Job/a", or else about the team."""
    if workload:
        spec["workloads"] = [dict(zip(("kind", "name"), workload.split("/", 1), strict=True))]
    metadata = {"namespace": namespace, "name": workload.replace("/", ".").lower() if workload else "team"}
    spec["action"] = action
    return {"apiVersion": INTERVENTIONS.api_version, "kind": INTERVENTIONS.name, "metadata": metadata, "spec": spec}


def shared_cluster():
    """Two vendors, quotas on three resources, and some of all that an administrator and bad luck can do."""
    now = time.time()
    for number in range(16):
        labels = {"rack": f"rack-{1 + number // 8}", MODEL: H100}
        raw = node(f"h100-{number + 1}", 8, labels=labels, **(UNREACHABLE if number == 3 else {}))
        yield with_healthy(raw, 7 if number == 13 else 8)
    for number in range(4):
        yield node(f"mi300-{number + 1}", 8, device=AMD, labels={"rack": "rack-3", f"{AMD}.product-name": "MI300X"})
    for team, nvidia, amd in (("research", 64, 8), ("vision", 32, 8), ("speech", 16, 8), ("search", 8, 8)):
        least = {GPU: nvidia, AMD: amd, "cpu": 64, "memory": "512Gi"}
        yield quota(team, least, least | {GPU: 128, AMD: 32, "cpu": 512, "memory": "2Ti"})

    def started(seconds, *raws):
        for raw in aged(seconds, *raws):
            yield raw | ({"status": {"startTime": format_time(now - seconds)}} if "nodeName" in raw["spec"] else {})

    def on(first, last):
        return [f"h100-{number}" for number in range(first, last + 1)]

    hours, spare = {"activeDeadlineSeconds": 4 * 3600}, {"annotations": {"gangway.dev/spares": "1"}}
    yield from started(9000, *gang("llm-pretrain", 4, 8, nodes=on(1, 4), namespace="research", **hours))
    yield from started(7000, *gang("detector", 4, 8, nodes=on(5, 8), namespace="vision", **hours))
    yield from started(3000, *gang("asr", 3, 8, nodes=on(9, 11), namespace="speech", **hours))
    yield from started(800, *gang("ranker", 1, 8, nodes=["mi300-1"], device=AMD, namespace="search", group=spare))
    yield from started(5000, pod("notebook", 3, namespace="search", nodeName="h100-12", **hours))
    yield from aged(1510, *gang("moe-ablation", 8, 8, namespace="research", **hours))
    yield from aged(420, *gang("segmenter", 6, 8, namespace="vision", **hours))
    yield from aged(2400, *(owned(pod(f"sweep-{n}", 1, namespace="speech"), "Job", "sweep") for n in range(12)))
    yield order("Hold", "speech", "Job/sweep", reason="it fills the shared disk")
    yield order("Expedite", "vision", "PodGroup/segmenter", reason="the paper is due", until=format_time(now + 86400))
    yield reservation("rack-3-power", now + 20 * 3600, 4 * 3600, nodes={"kubernetes.io/hostname": "mi300-4"})
