"""Manifests that a real API server takes, and a way to put them to `fit`."""

import functools

import orjson
import yaml

from extender.memory.objects import node, pod
from tests.explain import rig

WAITS = "WaitForFirstConsumer"


@functools.cache
def healthy():
    return rig.Installation().survey()


def fit(saved, manifests, *cluster, flags=("-o", "json"), **options):
    """By default on two nodes of four GPUs. `saved` is the fixture."""
    options.setdefault("survey", healthy())
    flag = saved(rig.snapshot_of(*(cluster or (node("n1", 4), node("n2", 4))), **options))
    result = rig.gangway("fit", "-f-", flag, *flags, stdin=yaml.safe_dump_all(manifests))
    if "json" in flags and result.exit_code < 2:
        result.answer = orjson.loads(result.stdout)
        result.first = result.answer["items"][0]
        result.codes = [(item["reason"] or {}).get("code") for item in result.answer["items"]]
        assert result.answer["starts"] == (result.exit_code == 0)
    return result


def workload(kind, name, gpus, *, spec=None, labels=None, **template):
    own = {"restartPolicy": "Never"} if kind == "Job" else {}
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"of": name}}}
    spec = selector | ({"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}) | (spec or {})
    return rig.workload(kind, name, gpus, spec=spec, labels={"of": name, **(labels or {})}, **own | template)


def container(name="main", **resources):
    return {"name": name, "image": "pause", "resources": resources}


def asking(*others, spec=None, **resources):
    """A pod whose first container has just these requests and limits."""
    made = pod("p", containers=[container(**resources), *others])
    made["spec"] |= spec or {}
    return made


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def namespace(name="default", **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


def limit_range(of="Container", **bounds):
    return named("v1", "LimitRange", "limits", spec={"limits": [{"type": of, **bounds}]})


def quota(hard, used=None, **spec):
    status = {} if used is None else {"status": {"hard": hard, "used": dict.fromkeys(hard, "0") | used}}
    return named("v1", "ResourceQuota", "quota", spec={"hard": hard, **spec}, **status)


def runtime_class(overhead=None, **scheduling):
    fields = {"overhead": {"podFixed": overhead}} if overhead else {}
    return named("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", scheduling=scheduling, **fields)


def storage_class(name, *, default=False, provisioner="disk.example.com", **fields):
    made = named("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **fields)
    made["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    return made
