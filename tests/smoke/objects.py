"""What a run creates. Its one name is that of its namespace, release, scheduler and resource."""

import re

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
INSTANCE_LABEL = "app.kubernetes.io/instance"
# The two lowest that there are, so that nobody else's pod can be a victim.
PRIORITIES = {"low": -(2**31), "high": -(2**31) + 1}

_IMAGE = re.compile(r"(?P<repository>[^@\s]+?)(:(?P<tag>\w[\w.-]*))?(@(?P<digest>\w+:[0-9a-f]+))?")
_SLEEP = "trap 'exit 143' TERM; sleep 86400 & wait"


def resource(run):
    return f"smoke.gangway.dev/{run}"


def image_values(reference, default_tag=""):
    if not (match := _IMAGE.fullmatch(reference)):
        raise ValueError(reference)
    return match.groupdict("") | {"tag": match["tag"] or default_tag}


def chart_values(run, image, scheduler_image):
    """These come after the user's own, so that no values file can turn the run on other people's work."""
    return {
        "config": {"schedulerNames": [run], "quotas": {"mode": "off"}, "preemption": {"mode": "on"}},
        "replicas": 2,
        "leaderElection": {"enabled": True, "leaseName": run},
        "crd": {"install": "auto"},
        "priorityClassName": "",
        "userRoles": {"aggregate": False, "reader": {"enabled": False}},
        "extender": {"image": image_values(image, "latest")},
        **({"scheduler": {"image": image_values(scheduler_image)}} if scheduler_image else {}),
    }


def namespace(run):
    labels = {INSTANCE_LABEL: run, "pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": run, "labels": labels}}


def priority_classes(run):
    return [
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": f"{run}-{rank}", "labels": {INSTANCE_LABEL: run}},
            "value": value,
        }
        for rank, value in PRIORITIES.items()
    ]


def ban_on_new_pods(priority_class):
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": [priority_class]}
    spec = {"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [scope]}}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no-new-replica"}, "spec": spec}


class Workloads:
    """Each member asks for one unit of the run's resource, and for nothing else."""

    def __init__(self, run, image, pull_secrets):
        self._run, self._image, self._pull_secrets = run, image, pull_secrets

    def job(self, name, size):
        template = {
            "metadata": {"annotations": {"gangway.dev/min-member": "all"}},
            "spec": self._spec("low", 'echo "rank $JOB_COMPLETION_INDEX" > /dev/termination-log'),
        }
        shape = {"completionMode": "Indexed", "completions": size, "parallelism": size, "backoffLimit": 0}
        spec = {**shape, "template": template}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}

    def gang(self, name, size, rank):
        """A PodGroup, and bare pods that run until they are stopped."""
        group = {
            "apiVersion": "scheduling.x-k8s.io/v1alpha1",
            "kind": "PodGroup",
            "metadata": {"name": name},
            "spec": {"minMember": size},
        }
        member = {"apiVersion": "v1", "kind": "Pod", "spec": self._spec(rank, _SLEEP)}
        names = (f"{name}-{index}" for index in range(size))
        return [group, *(member | {"metadata": {"name": each, "labels": {GROUP_LABEL: name}}} for each in names)]

    def _spec(self, rank, script):
        container = {
            "name": "member",
            "image": self._image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", script],
            "resources": {"limits": {resource(self._run): "1"}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        return {
            "schedulerName": self._run,
            "priorityClassName": f"{self._run}-{rank}",
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "imagePullSecrets": self._pull_secrets,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        }
