"""What the API server takes and refuses. The same rows go to `fit` here, and to a real server in tests/e2e."""

from typing import NamedTuple

from extender.memory.objects import GPU, pod
from tests.explain.fitting import asking, container, limit_range, namespace, quota, runtime_class, workload
from tests.explain.rig import REQUIRED, claim, priority_class


class Row(NamedTuple):
    manifest: dict
    words: str  # of `fit`'s refusal; empty if the manifest is taken
    cluster: tuple = ()
    since: int = 0  # the minor version of Kubernetes


def row(manifest, words, *cluster, since=0):
    return Row(manifest, words, cluster, since)


def cpu(amount):
    return {"cpu": amount}


def enforcing(level):
    return namespace(labels={"pod-security.kubernetes.io/enforce": level})


def secured(context, **spec):
    return pod("p", containers=[container() | {"securityContext": context}], **spec)


def repelled(**term):
    return pod("p", labels={"a": "1"}, affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", **term}]}})


def on_nodes(**term):
    return pod("p", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term] if term else []}}})


def spread(*changes):
    plain = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return pod("p", topologySpreadConstraints=[plain | each for each in changes])


def with_ports(*ports, **spec):
    return pod("p", containers=[container() | {"ports": list(ports)}], **spec)


def of_class(*names, operator="In"):
    return {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": list(names)}]}


LOCKED_DOWN = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
SIDECAR = container("side", limits=cpu(2)) | {"restartPolicy": "Always"}
GPUS, NO_PODS = f"requests.{GPU}", {"pods": "0"}
HIGH, VM = priority_class("high", 10), {"runtimeClassName": "vm"}
FAST = "fast.storageclass.storage.k8s.io/requests.storage"

ROWS = {
    "a request above the limit": row(asking(requests=cpu(2), limits=cpu(1)), "above its limit of 1"),
    "a device with no limit": row(asking(requests={GPU: 1}), "needs a limit of just as much"),
    "half a device": row(asking(limits={GPU: "500m"}), "not a whole number"),
    "a device with no domain": row(asking(limits={"gpu": 1}), "gpu, which is no resource"),
    "huge pages alone": row(asking(limits={"hugepages-2Mi": "2Mi"}), "cpu or memory too"),
    "two containers of one name": row(asking(container()), "two containers are named main"),
    "a capital in a name": row(pod("P"), "lower-case"),
    "a space in a label": row(pod("p", labels={"a": "b c"}), "label a=b c is not valid"),
    "a space in a selector": row(pod("p", nodeSelector={"gpu": "Tesla T4"}), "gpu=Tesla T4 is not valid"),
    "Exists with a value": row(pod("p", tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]), "no value"),
    "a toleration of no key": row(pod("p", tolerations=[{"effect": "NoSchedule"}]), "needs the operator Exists"),
    "an unknown effect": row(pod("p", tolerations=[{"key": "a", "effect": "noschedule"}]), "unknown operator or"),
    "no node terms": row(on_nodes(), "needs nodeSelectorTerms"),
    "an unknown operator": row(on_nodes(matchExpressions=[{"key": "a", "operator": "Is"}]), "one of the operators"),
    "In with no values": row(on_nodes(matchExpressions=[{"key": "a", "operator": "In"}]), "number of values"),
    "another field": row(on_nodes(matchFields=[{"key": "a", "operator": "In", "values": ["b"]}]), "metadata.name"),
    "no topology key": row(repelled(topologyKey=""), "needs a topologyKey"),
    "keys with no selector": row(repelled(matchLabelKeys=["a"]), "needs a labelSelector", since=31),
    "a key that is selected too": row(
        repelled(matchLabelKeys=["a"], labelSelector={"matchLabels": {"a": "1"}}), "also in", since=31
    ),
    "no skew": row(spread({"maxSkew": 0}), "maxSkew of at least 1"),
    "one spread twice": row(spread({}, {"maxSkew": 2}), "two spread constraints"),
    "a port twice": row(with_ports(*[{"containerPort": n, "hostPort": 80} for n in (1, 2)]), "asked for twice"),
    "a mapped port of the host": row(with_ports({"containerPort": 1, "hostPort": 2}, hostNetwork=True), "hostNetwork"),
    "a pod that asks less than its containers": row(
        asking(requests=cpu(2), spec={"resources": {"requests": cpu(1)}}), "less than", since=34
    ),
    "a Job that restarts": row(workload("Job", "j", 0, restartPolicy=None), "restartPolicy: Never or OnFailure"),
    "a Deployment that does not": row(workload("Deployment", "w", 0, restartPolicy="Never"), "restartPolicy: Always"),
    "no selector": row(workload("Deployment", "w", 0, spec={"selector": None}), "needs a spec.selector"),
    "another's selector": row(workload("StatefulSet", "w", 0, labels={"of": "x"}), "does not match"),
    "indexes with no end": row(workload("Job", "j", 0, size=2, spec={"completionMode": "Indexed"}), "completions"),
    "a claim of no size": row(claim("c", resources={}), "needs resources.requests.storage"),
    "an unknown PriorityClass": row(pod("p", priorityClassName="hgih"), "no PriorityClass hgih; did you mean", HIGH),
    "a priority of its own": row(pod("p", priority=5), "only a PriorityClass may set it", HIGH),
    "its class's priority": row(pod("p", priority=10, priorityClassName="high"), "", HIGH),
    "a policy of its own": row(pod("p", preemptionPolicy="Never"), "spec.preemptionPolicy is Never", HIGH),
    "a built-in class": row(pod("p", priorityClassName="system-node-critical"), "", HIGH),
    "an unknown RuntimeClass": row(pod("p", **VM), "no RuntimeClass vm"),
    "an overhead of its own": row(pod("p", overhead=cpu(1)), "spec.overhead"),
    "its class's overhead": row(pod("p", overhead=cpu("1000m"), **VM), "", runtime_class(cpu(1))),
    "selectors at odds": row(pod("p", nodeSelector={"a": "1"}, **VM), "a=2", runtime_class(nodeSelector={"a": "2"})),
    "a default limit below the request": row(asking(requests=cpu(2)), "above its limit", limit_range(default=cpu(1))),
    "a limit above the most": row(asking(limits=cpu(3)), "at most 2 cpu", limit_range(max=cpu(2))),
    "a limit at the most": row(asking(limits=cpu(2)), "", limit_range(max=cpu(2))),
    "a request below the least": row(asking(requests=cpu("1m")), "at least 2m cpu", limit_range(min=cpu("2m"))),
    "the least as the default": row(asking(), "", limit_range(min=cpu(1))),
    "a ratio": row(asking(requests=cpu(1), limits=cpu(3)), "has 3 times", limit_range(maxLimitRequestRatio=cpu(2))),
    "a ratio with no limit": row(asking(requests=cpu(1)), "no limit", limit_range(maxLimitRequestRatio=cpu(2))),
    "a pod with no limit": row(asking(), "the pod sets no limit", limit_range("Pod", max=cpu(3))),
    "a sidecar counts": row(
        asking(limits=cpu(2), spec={"initContainers": [SIDECAR]}), "of 4", limit_range("Pod", max=cpu(3))
    ),
    "an init container does not": row(
        asking(limits=cpu(2), spec={"initContainers": [container("init", limits=cpu(3))]}),
        "",
        limit_range("Pod", max=cpu(3)),
    ),
    "a large claim": row(claim("c"), "at most 1Mi", limit_range("PersistentVolumeClaim", max={"storage": "1Mi"})),
    "devices over quota": row(pod("p", 2), f"4 {GPUS}, of which others use 3", quota({GPUS: "4"}, {GPUS: "3"})),
    "devices within quota": row(pod("p", 1), "", quota({GPUS: "4"}, {GPUS: "3"})),
    "none of what is over quota": row(pod("p"), "", quota({GPUS: "4"}, {GPUS: "5"})),
    "a quota on what is not set": row(pod("p"), "counts limits.cpu", quota({"limits.cpu": "9"}, {})),
    "a default sets it": row(pod("p"), "", quota({"limits.cpu": "9"}, {}), limit_range(default=cpu(2))),
    "overhead is charged": row(pod("p", **VM), "needs 2", quota(cpu("1500m"), {}), runtime_class(cpu(1))),
    "in a scope": row(asking(), "allows 0 pods", quota(NO_PODS, {}, scopes=["BestEffort"])),
    "out of a scope": row(pod("p"), "", quota(NO_PODS, {}, scopes=["BestEffort"])),
    "with a deadline": row(pod("p", activeDeadlineSeconds=9), "0 pods", quota(NO_PODS, {}, scopes=["Terminating"])),
    "across namespaces": row(
        repelled(namespaces=["x"]), "0 pods", quota(NO_PODS, {}, scopes=["CrossNamespacePodAffinity"])
    ),
    "of the default class": row(
        pod("p"), "0 pods", quota(NO_PODS, {}, scopeSelector=of_class("high")), HIGH | {"globalDefault": True}
    ),
    "of no class": row(pod("p"), "0 pods", quota(NO_PODS, {}, scopeSelector=of_class("high", operator="NotIn"))),
    "too many Jobs": row(workload("Job", "j", 0), "count/jobs.batch", quota({"count/jobs.batch": "0"}, {})),
    "storage of a class": row(claim("c", storageClassName="fast"), "allows 1Mi", quota({FAST: "1Mi"}, {})),
    "a plain pod at baseline": row(pod("p"), "", enforcing("baseline")),
    "the host's IPC": row(pod("p", hostIPC=True), "forbids hostIPC", enforcing("baseline")),
    "a host path": row(
        pod("p", volumes=[{"name": "a", "hostPath": {"path": "/a"}}]), "hostPath", enforcing("baseline")
    ),
    "locking memory": row(secured({"capabilities": {"add": ["IPC_LOCK"]}}), "IPC_LOCK", enforcing("baseline")),
    "a plain pod when restricted": row(pod("p"), "runAsNonRoot", enforcing("restricted")),
    "a pod that is locked down": row(secured(LOCKED_DOWN), "", enforcing("restricted")),
    "root after all": row(secured(LOCKED_DOWN, securityContext={"runAsUser": 0}), "runAsUser", enforcing("restricted")),
    "NFS when restricted": row(
        secured(LOCKED_DOWN, volumes=[{"name": "a", "nfs": {"server": "192.0.2.9", "path": "/"}}]),
        "nfs volumes",
        enforcing("restricted"),
    ),
}
