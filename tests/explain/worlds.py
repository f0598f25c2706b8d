"""Clusters in which work waits, and the things that people do about it. Nothing here reads a reason."""

import copy
import shlex

import orjson
import yaml

from extender.memory.objects import GPU, node, pod
from extender.snapshot.saved import open_snapshot
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Survey
from tests.explain.rig import Installation, namespaced_survey, snapshot_of


class Still:
    """Objects that nothing acts on. With `saved_in`, they are read as kubectl's output, which keeps their owners."""

    def __init__(self, objects, *, config=None, breakage=None, saved_in=None):
        self.objects, self.config, self.saved_in = copy.deepcopy(list(objects)), config, saved_in
        self.installation, self.denials, self.absent = Installation(), [], []
        if breakage:
            breakage(self)

    def snapshot(self):
        if self.saved_in:
            (path := self.saved_in / "kubectl.yaml").write_text(yaml.safe_dump_all(self.objects))
            return open_snapshot(path, None)
        survey = self.installation.survey()
        survey.schedulers[0].denials, survey.absent = self.denials, self.absent
        return snapshot_of(*copy.deepcopy(self.objects), survey=survey, config=self.config)

    def of(self, kind):
        return [raw for raw in self.objects if raw["kind"] == kind]

    @property
    def pending(self):
        return [raw for raw in self.of("Pod") if "nodeName" not in raw["spec"]]


class Unread(Still):
    """As a user of one namespace sees it, until someone else looks."""

    sees_all = False

    def snapshot(self):
        own = [raw for raw in self.objects if raw["kind"] != "Node"]
        return super().snapshot() if self.sees_all else snapshot_of(*own, survey=namespaced_survey())

    def read_all(self):
        self.sees_all = True


class Live:
    """The service and a model of the scheduler, for what only the service knows."""

    def __init__(self, model):
        self.model = model

    def snapshot(self):
        model = self.model
        objects = {kind: copy.deepcopy(list(model.api.objects(kind))) for kind in model.engine.kinds}
        return Snapshot(objects, Survey(taken_at=model.clock.now), model.config)


def adding(*objects):
    return lambda world, _: world.objects.extend(copy.deepcopy(objects))


def removing(*names):
    def remove(world, _):
        world.objects[:] = [raw for raw in world.objects if raw["metadata"]["name"] not in names]

    return remove


def replacing(*objects):
    def replace(world, _):
        keys = [(raw["kind"], raw["metadata"]["name"]) for raw in objects]
        world.objects[:] = [raw for raw in world.objects if (raw["kind"], raw["metadata"]["name"]) not in keys]
        world.objects += copy.deepcopy(objects)

    return replace


def in_the_spec(**fields):
    """Of the pods that wait, which are made again. None removes a field."""

    def change(world, _):
        for raw in world.pending:
            raw["spec"] = {key: value for key, value in (raw["spec"] | fields).items() if value is not None}
            raw.pop("status", None)

    return change


def asking_for(gpus):
    return in_the_spec(containers=pod("", gpus)["spec"]["containers"])


def wait(world, _):
    """What ends by itself has ended: pods, but for those that a controller keeps running."""

    def ends(raw):
        owners = raw["metadata"].get("ownerReferences", ())
        return "nodeName" in raw.get("spec", {}) and not any(each["kind"] == "ReplicaSet" for each in owners)

    world.objects[:] = [raw for raw in world.objects if not (raw["kind"] == "Pod" and ends(raw))]


def add_nodes(world, _):
    for old in world.of("Node"):
        for number in range(4):
            labels = {key: value for key, value in old["metadata"]["labels"].items() if "hostname" not in key}
            gpus = int(old["status"]["capacity"].get(GPU, 0))
            world.objects.append(node(f"{old['metadata']['name']}-new{number}", gpus, labels=labels))


def reinstall(world, _):
    world.installation, world.denials = Installation(), []
    in_the_spec()(world, _)


def run_kubectl(world, found):
    """The command of a remedy, as the API server and the controllers would act on it."""
    match shlex.split(found[1]):
        case ["kubectl", "uncordon", *names]:
            for raw in world.of("Node"):
                raw["spec"]["unschedulable"] = raw["spec"].get("unschedulable") and raw["metadata"]["name"] not in names
        case ["kubectl", "-n", "default", "patch", "job", name, "-p", patch]:
            (job,) = (raw for raw in world.of("Job") if raw["metadata"]["name"] == name)
            job["spec"] |= orjson.loads(patch)["spec"]
        case ["kubectl", "-n", "default", "patch", "deployment", _, "-p", patch]:
            assert orjson.loads(patch)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 1
            world.objects.remove(next(raw for raw in world.of("Pod") if "nodeName" in raw["spec"]))
        case ["kubectl", "taint", "node", name, taint] if taint.endswith("out-of-service:NoExecute"):
            world.objects[:] = [raw for raw in world.objects if raw.get("spec", {}).get("nodeName") != name]
        case ["kubectl", "-n", "default", "patch", "pod", name, "--subresource=status", "--type=merge", "-p", patch]:
            (its,) = (raw for raw in world.of("Pod") if raw["metadata"]["name"] == name)
            its["spec"]["nodeName"] = orjson.loads(patch)["status"]["nominatedNodeName"]
        case other:
            raise AssertionError(f"nobody knows what {other} does")
