"""Random manifests as users write them, over the generator's clusters."""

import copy
from dataclasses import dataclass

from tests.kit.generator import RandomCluster
from tests.kit.generator.dice import GPU, NAMESPACES, expression, raw
from tests.kit.generator.traits import OVERHEAD, TAINTS, TOPOLOGY_KEYS
from tests.kit.reference.objects import REQUIRED, name_of, namespace_of

WORKLOADS_A_CLUSTER = 24
OWNER_LABEL, GROUP_LABEL = "workload", "scheduling.x-k8s.io/pod-group"
_CONTROLLERS_LABELS = {
    "Pod": ("revision",),
    "Job": ("job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-completion-index"),
    "Deployment": ("pod-template-hash",),
    "StatefulSet": ("controller-revision-hash", "apps.kubernetes.io/pod-index", "statefulset.kubernetes.io/pod-name"),
}


@dataclass
class Manifest:
    objects: list  # the workload is the last
    size: int
    minimum: int  # 0 unless it is a gang

    @property
    def workload(self):
        return self.objects[-1]


class RandomManifests:
    def __init__(self, seed):
        """`objects` are the cluster's. `policies` come after them, so that they do not refuse the running pods."""
        self._draw = draw = RandomCluster(seed)
        self._dice = dice = draw.dice
        _without_ephemeral_volumes(draw.objects)
        self._has_storage = any(each["kind"] == "StorageClass" for each in draw.objects)
        self.policies = [*self._priority_classes(), self._runtime_class()]
        for namespace in NAMESPACES:
            self.policies += [make(namespace) for make in (self._limit_range, self._quota) if dice.chance(0.4)]
        self.manifests = [self._manifest(f"w{seed}-{number}") for number in range(WORKLOADS_A_CLUSTER)]
        self.objects = draw.objects
        self._let_claims_be_bound()
        if self._has_storage and dice.chance(0.8):
            name = dice.one("disk", "pool", "local")
            default = next(each for each in self.objects if each["kind"] == "StorageClass" and name_of(each) == name)
            default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
        if dice.chance(0.2):
            guarded = copy.deepcopy(dice.choice([each for each in self.objects if each["kind"] == "Namespace"]))
            guarded["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "baseline"
            self.policies.append(guarded)

    def _let_claims_be_bound(self):
        """A LimitRange also refuses each update to an older claim that exceeds it, and so the claim's binding."""
        large = {
            namespace_of(each)
            for each in self.objects
            if each["kind"] == "PersistentVolumeClaim" and not each["spec"].get("volumeName")
            if each["spec"]["resources"]["requests"]["storage"] == "10Gi"
        }
        for each in self.policies:
            if each["kind"] == "LimitRange" and namespace_of(each) in large:
                each["spec"]["limits"] = [it for it in each["spec"]["limits"] if it["type"] != "PersistentVolumeClaim"]

    def _priority_classes(self):
        """None of them preempts: which pods the scheduler evicts is its own choice."""
        for name, value, default in (("usual", 5, self._dice.chance(0.3)), ("high", 10, False)):
            fields = {"value": value, "globalDefault": default, "preemptionPolicy": "Never"}
            yield raw("scheduling.k8s.io/v1", "PriorityClass", name, **fields)

    def _runtime_class(self):
        dice = self._dice
        scheduling = dice.maybe(0.6, {"nodeSelector": {"disk": "ssd"}})
        scheduling |= dice.maybe(0.6, {"tolerations": list(TAINTS)})
        overhead = dice.maybe(0.6, {"overhead": {"podFixed": OVERHEAD}})
        return raw("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", scheduling=scheduling, **overhead)

    def _limit_range(self, namespace):
        dice = self._dice
        of_containers = dice.one(
            {"defaultRequest": {"cpu": dice.one("200m", "1", "2"), "memory": "1Gi"}},
            {"default": {"cpu": dice.one("500m", "2"), "memory": "4Gi"}},
            {"default": {"cpu": "2"}, "defaultRequest": {"cpu": "600m"}, "maxLimitRequestRatio": {"cpu": "4"}},
            {"max": {"memory": dice.one("1Gi", "4Gi")}, "min": {"cpu": dice.one("100m", "250m")}},
            {"default": {GPU: "1"}},
        )
        limits = [{"type": "Container", **of_containers}]
        limits += [{"type": "Pod", dice.one("min", "max"): {"cpu": dice.one("500m", "2")}}] * dice.chance(0.2)
        limits += [{"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}}] * dice.chance(0.3)
        return raw("v1", "LimitRange", "limits", {"namespace": namespace}, spec={"limits": limits})

    def _quota(self, namespace):
        dice = self._dice
        hard = {"pods": str(dice.one(12, 20, 99))}
        of_class = {"scopeName": "PriorityClass", "operator": dice.one("In", "NotIn"), "values": ["high", "usual"]}
        spec = dice.one(
            {"hard": hard | {f"requests.{GPU}": str(dice.randint(2, 12))}},
            {"hard": hard | {dice.one("cpu", "requests.cpu", "limits.cpu"): str(dice.randint(6, 20))}},
            {"hard": hard | {"requests.memory": dice.one("12Gi", "24G"), "count/jobs.batch": "1"}},
            {"hard": hard | {"persistentvolumeclaims": str(dice.randint(10, 30))}},
            {"hard": {"pods": str(dice.randint(2, 9))}, "scopes": [dice.one("BestEffort", "NotBestEffort")]},
            {"hard": {"pods": str(dice.randint(2, 9))}, "scopeSelector": {"matchExpressions": [of_class]}},
        )
        return raw("v1", "ResourceQuota", "quota", {"namespace": namespace}, spec=spec)

    def _manifest(self, name):
        dice = self._dice
        kind = dice.one("Pod", "Job", "Job", "Deployment", "Deployment", "StatefulSet", "StatefulSet")
        size = 1 if kind == "Pod" else dice.one(2, 3, 4, 5, 6, 8, 10)
        pod = self._pod(name, kind)
        metadata, objects, minimum = {"namespace": pod["metadata"]["namespace"]}, [], 0
        if kind == "Pod":
            return Manifest([pod], size, minimum)
        template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
        if dice.chance(0.4):
            minimum = size + dice.one(0, 0, 0, 0, 0, 0, -1, 1)
            if dice.chance(0.5):
                template["metadata"]["annotations"] = {"gangway.dev/min-member": str(minimum)}
            else:
                template["metadata"]["labels"][GROUP_LABEL] = name
                objects.append(
                    raw("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, metadata, spec={"minMember": minimum})
                )
        spec = self._controller_spec(kind, name, size, template)
        workload = raw("batch/v1" if kind == "Job" else "apps/v1", kind, name, metadata, spec=spec)
        return Manifest([*objects, workload], size, minimum)

    def _controller_spec(self, kind, name, size, template):
        dice = self._dice
        if kind == "Job":
            template["spec"]["restartPolicy"] = "Never"
            indexed = dice.maybe(0.6, {"completionMode": "Indexed", "completions": size})
            return {"template": template, "parallelism": size + (bool(indexed) and dice.chance(0.2)), **indexed}
        spec = {"template": template, "replicas": size, "selector": {"matchLabels": {OWNER_LABEL: name}}}
        if kind == "StatefulSet":
            spec |= dice.maybe(0.8, {"podManagementPolicy": "Parallel"}) | {"serviceName": name}
            if self._has_storage and dice.chance(0.5):
                spec["volumeClaimTemplates"] = [{"metadata": {"name": "state"}, "spec": self._claim_spec()}]
                shadowed = {"name": "state", "persistentVolumeClaim": {"claimName": "state"}}
                template["spec"]["volumes"] = template["spec"].get("volumes", []) + [shadowed] * dice.chance(0.2)
        return spec

    def _claim_spec(self):
        dice = self._dice
        size = {"requests": {"storage": dice.one("1Gi", "5Gi", "10Gi")}}
        named = dice.maybe(0.6, {"storageClassName": dice.one("disk", "disk", "pool", "local", "gone")})
        return {"accessModes": ["ReadWriteOnce"], "resources": size, **named}

    def _pod(self, name, kind):
        dice, objects = self._dice, self._draw.objects
        known = len(objects)
        pod = self._draw.pod(name)
        # The generator writes these as they are after admission, and here the real controller makes them.
        objects[known:] = [each for each in objects[known:] if "ownerReferences" not in each["metadata"]]
        del pod["metadata"]["uid"]
        spec = pod["spec"]
        spec.pop("overhead", None)
        pod["metadata"]["labels"][OWNER_LABEL] = name
        spec |= dice.maybe(0.2, {"runtimeClassName": "vm" if dice.chance(0.95) else "gone"})
        spec |= dice.maybe(0.2, {"priorityClassName": "high" if dice.chance(0.95) else "gone"})
        if dice.chance(0.2):
            key = dice.choice(_CONTROLLERS_LABELS[kind])
            term = {
                "topologyKey": dice.choice(TOPOLOGY_KEYS),
                "labelSelector": {"matchExpressions": [expression(OWNER_LABEL, "Exists")]},
                dice.one("matchLabelKeys", "mismatchLabelKeys"): [key],
            }
            spec.setdefault("affinity", {}).setdefault("podAntiAffinity", {}).setdefault(REQUIRED, []).append(term)
        return pod


def _without_ephemeral_volumes(objects):
    """The running pods mount those claims by name instead, or the real controller would race to make them."""
    for each in objects:
        each["metadata"].pop("ownerReferences", None)
        for volume in each["spec"].get("volumes", ()) if each["kind"] == "Pod" else ():
            if volume.pop("ephemeral", None):
                volume["persistentVolumeClaim"] = {"claimName": f"{name_of(each)}-{volume['name']}"}
