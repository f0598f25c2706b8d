"""The demo's cluster and what happens on it. The model scheduler drives the real engine; no outcome is scripted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from extender.config import LONGEST_HOLD_SECONDS, Config
from extender.engine.reports.gangs import gang_reports
from extender.memory.api import MemoryCluster
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.kinds import NODES, POD_GROUPS, PODS
from extender.simulate.scheduler import ModelScheduler

GPUS_BY_NODE = {"cpu-1": 0, "gpu-1": 4, "gpu-2": 4, "gpu-3": 4}
SPARE_GROUP = "pair"  # left for the user's own requests
WAITING_GANG = "train-c"  # so that the status page has a reason to show

_GANGS = ("train-a", "train-b")
_MEMBERS = 3
_SECONDS_A_SCENE = 5


@dataclass(frozen=True)
class Scene:
    title: str
    story: str
    pods_by_node: dict[str, list[tuple[str, int]]]  # each pod's name and GPUs
    gangs: list[str]


class Tour:
    def __init__(self, config: Config, now: float) -> None:
        self._model = ModelScheduler(config)
        self._model.clock.now = now - 3 * _SECONDS_A_SCENE  # so that it ends in the present
        self._cluster = self._model.api

    def scenes(self) -> Iterator[Scene]:
        cluster = self._cluster
        for name, gpus in GPUS_BY_NODE.items():
            cluster.create(NODES, node(name, gpus))

        for name, gpus in (("infer-1", 1), ("infer-2", 1), ("infer-3", 1), ("infer-4", 1), ("web", 0)):
            cluster.create(PODS, pod(name, gpus))
        yield self._scene(
            "Packing",
            "Four pods want one GPU each, and one wants none. "
            "Spread over the cluster, they would leave no node whole for a large job.",
        )

        for gang in _GANGS:
            cluster.create(POD_GROUPS, pod_group(gang, _MEMBERS))
        for number in range(_MEMBERS):
            for gang in _GANGS:
                cluster.create(PODS, pod(f"{gang}-{number}", 2, group=gang))
                self._model.settle()
        yield self._scene(
            "Two gangs compete",
            "Each needs 3 pods of 2 GPUs, and 8 GPUs are free. Their pods arrive in turns. "
            "Placed one by one, each gang would get 2 pods and both would wait for ever.",
        )

        self._finish(_GANGS[0])
        yield self._scene("Room appears", f"{_GANGS[0]} finishes. Nobody has to resubmit {_GANGS[1]}.")

    def afterwards(self, clock: Callable[[], float]) -> MemoryCluster:
        """The cluster for the user to try. The model's clock has stopped, so it moves to one that runs."""
        self._finish(_GANGS[1])
        self._cluster.delete(PODS, "default", "infer-4")
        cluster = MemoryCluster(clock)
        for kind in (NODES, PODS):
            for raw in self._cluster.objects(kind):
                cluster.create(kind, raw)
        cluster.create(POD_GROUPS, pod_group(SPARE_GROUP, 2, scheduleTimeoutSeconds=LONGEST_HOLD_SECONDS))
        cluster.create(POD_GROUPS, pod_group(WAITING_GANG, _MEMBERS))
        for number in range(_MEMBERS):
            cluster.create(PODS, pod(f"{WAITING_GANG}-{number}", 4, group=WAITING_GANG))
        return cluster

    def _finish(self, gang: str) -> None:
        for number in range(_MEMBERS):
            self._cluster.delete(PODS, "default", f"{gang}-{number}")
        self._cluster.delete(POD_GROUPS, "default", gang)

    def _scene(self, title: str, story: str) -> Scene:
        self._model.advance(_SECONDS_A_SCENE)
        pods_by_node: dict[str, list[tuple[str, int]]] = {name: [] for name in GPUS_BY_NODE}
        for raw in self._cluster.objects(PODS):
            if bound_to := raw["spec"].get("nodeName"):
                gpus = int(raw["spec"]["containers"][0]["resources"]["requests"].get(GPU, 0))
                pods_by_node[bound_to].append((raw["metadata"]["name"], gpus))
        gangs = []
        for gang in sorted(gang_reports(self._model.engine), key=lambda gang: gang["name"]):
            line = f"{gang['name']}: {gang['state']}, {gang['bound']} of {gang['minimum']} bound"
            reason = gang["reason"]
            gangs.append(f"{line}. {reason['code']}: {reason['text']}" if reason else line)
        return Scene(title, story, pods_by_node, gangs)
