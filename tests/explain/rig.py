"""Snapshots and installations in the terms that the tests of the commands are written in."""

import copy
from pathlib import Path

import orjson
import yaml
from click.testing import CliRunner

from extender.cli import main
from extender.config import parse_config
from extender.documents import read_documents
from extender.memory.objects import pod, pod_group
from extender.objects import annotations, kinds
from extender.objects.kinds import DECLARED, PRIORITY_CLASSES
from extender.objects.pods import format_time
from extender.snapshot.discovery import Workloads
from extender.snapshot.files import objects_in
from extender.snapshot.snapshot import Snapshot, installed_config, trimmed
from extender.snapshot.survey import Lease, Survey

NOW = 1_700_000_000
INSTALL = Path(__file__).parents[2] / "manifests" / "install.yaml"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def gangway(*arguments, stdin=None):
    """Run a command in this process. An exception that would be a traceback is raised."""
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def gang(name, gpus, minimum=None, group=None, **spec):
    members = [pod(f"{name}{number}", count, group=name, **spec) for number, count in enumerate(gpus, 1)]
    return [pod_group(name, minimum or len(gpus), **(group or {})), *members]


def running(name, gpus, node, **spec):
    return {**pod(name, gpus, nodeName=node, **spec), "status": {"phase": "Running"}}


def refused(raw, message):
    return {**raw, "status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}}


def aged(raw, seconds):
    return {**raw, "metadata": {**raw["metadata"], "creationTimestamp": format_time(NOW - seconds)}}


def pinned(*names):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": list(names)}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def said(state, code, text, ago=10, **evidence):
    """The annotation that the service leaves on a PodGroup."""
    record = {"state": state, "code": code, "text": text, "evidence": evidence, "at": format_time(NOW - ago)}
    return {"annotations": {annotations.REASON: orjson.dumps(record).decode()}}


def owner(kind, name, version=None, **fields):
    version = version or ("batch/v1" if kind.endswith("Job") else "apps/v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "uid": f"{kind}-{name}"}, **fields}


def _reference(raw):
    return {key: (raw | raw["metadata"]).get(key) for key in ("apiVersion", "kind", "name", "uid")}


def owned(raw, *owners):
    return {**raw, "metadata": {**raw["metadata"], "ownerReferences": list(map(_reference, owners))}}


def event(about, reason, message, ago=5):
    metadata = {"name": f"{about['metadata']['name']}.{reason.lower()}.{ago}"}
    told = {"reason": reason, "message": message, "lastTimestamp": format_time(NOW - ago)}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": _reference(about), **told}


def local_volume(name, hosts):
    """A claim and the volume that it is bound to, valid for a real API server."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": hosts}]}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {
        **common,
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/data"},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    bound = claim(name, volumeName=name)
    bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}, bound]


def claim(name, **spec):
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": common | spec}


def priority_class(name, value):
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}


def workload(kind, name, gpus, *, size=1, spec=None, **template):
    made = pod(name, gpus, **template)
    del made["metadata"]["name"], made["metadata"]["namespace"]
    shape = {"parallelism" if kind == "Job" else "replicas": size, **(spec or {})}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {**shape, "template": {"metadata": made["metadata"], "spec": made["spec"]}},
    }


class Installation:
    """The shipped manifests, to be broken by a test."""

    def __init__(self):
        self.objects = read_documents(INSTALL)
        self.deployment = next(raw for raw in self.objects if raw["kind"] == "Deployment")
        self.files = next(raw for raw in self.objects if raw["kind"] == "ConfigMap")["data"]
        self.configuration = yaml.safe_load(self.files["scheduler.yaml"])
        self.spec = self.deployment["spec"]["template"]["spec"]
        self.status = {"phase": "Running"}
        self.leases = {"gangway-system/gangway": Lease(holder="gangway-5d8f-0_1234", renewed_at=NOW - 1)}
        self.version = self.spec["containers"][0]["image"].rpartition(":")[2]
        self.others = []  # more pods to search for schedulers

    def pods(self):
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "gangway-5d8f", "uid": "1", "controller": True}
        metadata = {"namespace": "gangway-system", "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]}
        return [
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {**metadata, "name": f"gangway-5d8f-{number}"},
                "spec": {**copy.deepcopy(self.spec), "nodeName": "system"},
                "status": self.status,
            }
            for number in range(self.deployment["spec"]["replicas"])
        ]

    def survey(self):
        self.files["scheduler.yaml"] = yaml.safe_dump(self.configuration)
        survey = Survey(live=True, taken_at=NOW, server_version=self.version, leases=self.leases)
        workloads = Workloads()
        workloads.add_deployment(self.deployment)
        for raw in (*self.pods(), *self.others):
            workloads.add_pod(raw)
        workloads.describe(survey, dict.fromkeys(workloads.wanted_config_maps(), self.files))
        return survey


def snapshot_of(*objects, survey=None, config=None):
    """Of a cluster with a healthy installation, unless another survey is given. Objects are a second old."""
    survey = survey or Installation().survey()
    by_kind = {PRIORITY_CLASSES: [trimmed(PRIORITY_CLASSES, raw) for raw in objects if raw["kind"] == "PriorityClass"]}
    for kind, raw in objects_in(list(objects), DECLARED, "the test"):
        raw["metadata"].setdefault("creationTimestamp", format_time(NOW - 1))
        raw["metadata"]["uid"] = f"{raw['metadata'].get('namespace')}/{raw['metadata']['name']}"
        by_kind.setdefault(kind, []).append(raw)
    return Snapshot(by_kind, survey, installed_config(survey) if config is None else parse_config(config))


def namespaced_survey():
    """What a user who may read only the default namespace finds out."""
    namespaced = (kinds.PODS, kinds.POD_GROUPS, kinds.VOLUME_CLAIMS)
    unread = [kind.resource for kind in (*namespaced, kinds.NODES, kinds.VOLUMES, kinds.STORAGE_CLASSES)]
    return Survey(
        live=True,
        taken_at=NOW,
        unread=dict.fromkeys((*unread, "leases", "the schedulers' pods"), "forbidden")
        | {kind.resource: "forbidden outside namespace default" for kind in namespaced},
        read_only_in={kind.resource: "default" for kind in namespaced},
    )
