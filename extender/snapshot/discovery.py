"""Finds the schedulers in a cluster. Kubernetes keeps no list of them, so pods and Deployments are searched.

It goes in two steps, because which ConfigMaps to read is known only after the first.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from extender.config import parse_config
from extender.documents import InputError, parse_documents
from extender.objects.fields import METADATA
from extender.objects.kinds import Raw
from extender.objects.pods import DEFAULT_SCHEDULER
from extender.objects.schema import FieldError, conform
from extender.snapshot.containers import config_place, flag, flags, image, runs, words
from extender.snapshot.records import configured_scheduler
from extender.snapshot.survey import DEFAULT_LEASE, Autoscaler, Replica, Scheduler, Sidecar, Survey

ConfigMaps = Mapping[tuple[str, str], Mapping[str, str]]
"""The data of each, by namespace and name."""

_MOUNT = {"name": str, "mountPath": str, "subPath": str}
_CONTAINER = {"name": str, "image": str, "command": [str], "args": [str], "volumeMounts": [_MOUNT]}
_POD_SPEC = {
    "serviceAccountName": str,
    "hostNetwork": bool,
    "hostname": str,
    "nodeName": str,
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "volumes": [{"name": str, "configMap": {"name": str, "items": [{"key": str, "path": str}]}}],
}
_STATUSES = [{"name": str, "state": {"waiting": {"reason": str}}}]
_POD_STATUS = {
    "phase": str,
    "containerStatuses": _STATUSES,
    "initContainerStatuses": _STATUSES,
    "conditions": [{"type": str, "status": str}],
}
_POD = {"metadata": METADATA, "spec": _POD_SPEC, "status": _POD_STATUS}
_DEPLOYMENT = {"metadata": METADATA, "spec": {"replicas": int, "template": {"spec": _POD_SPEC}}}
_OF_INTEREST = re.compile(r"scheduler|gangway|vc-controller-manager|cluster-autoscaler|karpenter")
_AUTOSCALER_FLAGS = ("enable-provisioning-requests", "kube-api-content-type", "allowed-scheduler-names")
_LOOPBACK = re.compile(r"127\.|localhost:|\[::1\]:")
_GROUP_CONTROLLER = re.compile(r"(scheduler-plugins/controller|vc-controller-manager)([:@]|$)")


@dataclass(slots=True)
class _Workload:
    kind: str
    namespace: str
    name: str
    template: Raw = field(default_factory=dict)
    replicas: int | None = None
    pods: list[Raw] = field(default_factory=list)

    @property
    def spec(self) -> Raw:
        newest = max(self.pods, key=lambda pod: pod["metadata"].get("creationTimestamp", ""), default=None)
        return newest["spec"] if newest else self.template

    @property
    def containers(self) -> list[Raw]:
        return [*self.spec.get("containers", ()), *self.spec.get("initContainers", ())]


class Workloads:
    """Takes in every pod and Deployment, and keeps the few that may run a scheduler or an autoscaler."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], _Workload] = {}

    def add_pod(self, raw: Raw) -> None:
        pod = _if_of_interest(raw, raw.get("spec"), _POD)
        if pod and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
            self._obtain(pod, *workload_of(pod["metadata"])).pods.append(pod)

    def add_deployment(self, raw: Raw) -> None:
        template = raw["spec"].get("template") if isinstance(raw.get("spec"), dict) else None
        if isinstance(template, dict) and (found := _if_of_interest(raw, template.get("spec"), _DEPLOYMENT)):
            workload = self._obtain(found, "Deployment", found["metadata"].get("name", ""))
            workload.template, workload.replicas = found["spec"]["template"]["spec"], found["spec"].get("replicas", 1)

    def wanted_config_maps(self) -> set[tuple[str, str]]:
        return {
            (workload.namespace, place[0])
            for workload in self._found.values()
            for container in workload.containers
            if (place := config_place(workload.spec, container))
        }

    def describe(self, survey: Survey, config_maps: ConfigMaps) -> None:
        for _, workload in sorted(self._found.items()):
            source = f"{workload.kind} {workload.namespace}/{workload.name}"
            if scheduler := _scheduler(workload, source, config_maps, survey):
                survey.schedulers.append(scheduler)
            elif workload.replicas != 0 and (autoscaler := _autoscaler(workload, source)):
                survey.autoscalers.append(autoscaler)
            elif workload.replicas != 0 and any(
                _GROUP_CONTROLLER.search(each.get("image", "")) for each in workload.containers
            ):
                survey.group_controllers.append(source)

    def _obtain(self, raw: Raw, kind: str, name: str) -> _Workload:
        key = (kind, raw["metadata"].get("namespace", "default"), name)
        return self._found.setdefault(key, _Workload(*key))


def _autoscaler(workload: _Workload, source: str) -> Autoscaler | None:
    for container in workload.containers:
        if runs(container, "cluster-autoscaler"):
            given = {name: ",".join(flags(container, name)) for name in _AUTOSCALER_FLAGS}
            return Autoscaler(source=source, flags={name: value for name, value in given.items() if value})
        if "karpenter" in container.get("image", ""):
            ignores = flag(container, "ignore-dra-requests")
            return Autoscaler(source=source, karpenter=True, flags={"ignore-dra-requests": ignores} if ignores else {})
    return None


def _if_of_interest(raw: Raw, spec: Any, shape: Any) -> Raw | None:
    try:
        containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
        if any(_OF_INTEREST.search(f"{each.get('image')} {(each.get('command') or [''])[0]}") for each in containers):
            return {"metadata": {}} | dict(conform(raw, shape, ""))
    except (FieldError, AttributeError, TypeError, KeyError):
        pass  # written by hand, and no scheduler that could run
    return None


def workload_of(metadata: Raw) -> tuple[str, str]:
    owner: Raw = next(iter(metadata.get("ownerReferences", ())), {})
    name, template_hash = metadata.get("name", ""), metadata.get("labels", {}).get("pod-template-hash")
    if owner.get("kind") == "Node":
        return "static pod", name.removesuffix(f"-{owner.get('name')}")
    if owner.get("kind") == "ReplicaSet" and template_hash:
        return "Deployment", owner.get("name", "").removesuffix(f"-{template_hash}")
    return owner.get("kind", "Pod"), str(owner.get("name", name))


def _config_text(workload: _Workload, container: Raw, config_maps: ConfigMaps) -> str | None:
    place = config_place(workload.spec, container)
    return config_maps.get((workload.namespace, place[0]), {}).get(place[1]) if place else None


def _scheduler(workload: _Workload, source: str, config_maps: ConfigMaps, survey: Survey) -> Scheduler | None:
    found = (_scheduler_in(workload, each, source, config_maps) for each in workload.containers)
    scheduler = next(filter(None, found), None)
    if serving := next(
        (each for each in workload.containers if runs(each, "gangway") and "serve" in words(each)), None
    ):
        scheduler = scheduler or Scheduler(source=source, stock=False, extenders=[], account="default")
        _add_sidecar(scheduler, serving, _config_text(workload, serving, config_maps), workload.spec)
        scheduler.replicas = [_replica(pod) for pod in workload.pods if "deletionTimestamp" not in pod["metadata"]]
    if scheduler is None:
        return None
    if not scheduler.invalid and (
        scheduler.extenders is None or (scheduler.gangway and scheduler.gangway.config is None)
    ):
        survey.unread.setdefault(f"the configuration of {source}", "it is in no ConfigMap that could be read")
    spec = workload.spec
    scheduler.namespace = workload.namespace
    if scheduler.account:
        scheduler.account = "" if workload.kind == "static pod" else spec.get("serviceAccountName") or "default"
    if not spec.get("hostNetwork"):
        scheduler.hosts = [spec.get("hostname") or workload.name + ("_" if workload.kind == "Pod" else "-")]
    troubles = [_trouble(pod) for pod in workload.pods]
    scheduler.running = troubles.count("")
    scheduler.trouble = next(filter(None, troubles), "it is scaled to 0" if workload.replicas == 0 else "it has no pod")
    if scheduler.running:
        scheduler.trouble = ""
    return scheduler


def _scheduler_in(workload: _Workload, container: Raw, source: str, config_maps: ConfigMaps) -> Scheduler | None:
    if runs(container, "vc-scheduler"):
        names = list(flags(container, "scheduler-name")) or ["volcano"]
        return Scheduler(source=source, names=names, stock=False, extenders=[])
    text = _config_text(workload, container, config_maps)
    if text and "KubeSchedulerConfiguration" in text:
        try:
            scheduler = configured_scheduler(text, source)
        except InputError as error:
            return Scheduler(source=source, invalid=str(error))
    elif not runs(container, "kube-scheduler"):
        return None
    elif not flag(container, "config"):
        account = "" if flag(container, "kubeconfig") else "default"
        names = [flag(container, "scheduler-name", DEFAULT_SCHEDULER)]
        scheduler = Scheduler(source=source, names=names, lease=DEFAULT_LEASE, extenders=[], account=account)
    else:
        scheduler = Scheduler(source=source)
    # The election's flags override the file.
    namespace, _, name = (scheduler.lease or DEFAULT_LEASE).partition("/")
    elects = flag(container, "leader-elect", str(bool(scheduler.lease))).lower() == "true"
    namespace = flag(container, "leader-elect-resource-namespace", namespace)
    lease = f"{namespace}/{flag(container, 'leader-elect-resource-name', name)}"
    scheduler.lease = lease if elects and scheduler.extenders is not None else ""
    if runs(container, "kube-scheduler"):  # the tags of other builds are not Kubernetes versions
        scheduler.version = image(container)[1]
    return scheduler


def _add_sidecar(scheduler: Scheduler, container: Raw, text: str | None, spec: Raw) -> None:
    sidecar = scheduler.gangway = Sidecar(lease=flag(container, "lease"))
    if flag(container, "kubeconfig"):
        scheduler.account = ""
    sidecar.listen = flag(container, "listen", sidecar.listen)
    beyond_the_pod = bool(spec.get("hostNetwork")) or not _LOOPBACK.match(sidecar.listen)
    sidecar.verbs_are_open = beyond_the_pod and not flag(container, "tls-client-ca")
    if text is None and flag(container, "config"):
        return
    try:
        source = f"Gangway's configuration in {scheduler.source}"
        given: Any = next(iter(parse_documents(text or "", source)), {})
        if isinstance(given, dict) and (names := list(flags(container, "scheduler-name"))):
            given["schedulerNames"] = names
        parse_config(given, source)
        sidecar.config = given
    except InputError as error:
        scheduler.invalid = str(error)


def _replica(pod: Raw) -> Replica:
    name, spec = pod["metadata"].get("name", ""), pod["spec"]
    host = spec.get("nodeName", "") if spec.get("hostNetwork") else spec.get("hostname") or name
    failing = {"type": "Ready", "status": "False"} in pod.get("status", {}).get("conditions", ())
    return Replica(name=name, host=host, ready=not failing and not _trouble(pod))


def _trouble(pod: Raw) -> str:
    name, status = pod["metadata"].get("name"), pod.get("status", {})
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if reason := container.get("state", {}).get("waiting", {}).get("reason"):
            return f"container {container.get('name')} of pod {name} is in {reason}"
    if "deletionTimestamp" in pod["metadata"]:
        return f"pod {name} is being deleted"
    if status.get("phase") != "Running":
        return f"pod {name} {'has not started' if pod['spec'].get('nodeName') else 'has no node'}"
    return ""
