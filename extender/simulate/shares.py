"""A trace's GPUs as cards that DRA gives out in shares, and a model scheduler that allocates those."""

import numpy as np

from extender.config import Config
from extender.dra.claims import FINALIZER
from extender.ledger.nodes import Ints, Mask
from extender.objects import kinds
from extender.objects.annotations import POD_CLAIM_NAME
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import Pod
from extender.simulate.scheduler import ModelScheduler
from extender.simulate.trace import WHOLE_GPU, TraceNode, TracePod

DRIVER = "gpu.example.com"
_ENTRY, _CAPACITY = "gpu", "thousandths"


def _object(kind: Kind, name: str, spec: Raw) -> Raw:
    metadata = {"name": name, **({"namespace": "default"} if kind.namespaced else {})}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind.name, "metadata": metadata, "spec": spec}


def device_class() -> Raw:
    return _object(kinds.DEVICE_CLASSES, DRIVER, {})


def node_with_cards(node: TraceNode, name: str) -> tuple[Raw, Raw]:
    """The node, and its slice."""
    card = {"allowMultipleAllocations": True, "capacity": {_CAPACITY: {"value": str(WHOLE_GPU)}}}
    devices = [{"name": f"gpu-{index}", **card} for index in range(node.gpus)]
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices}
    return node._replace(gpus=0).raw(name), _object(kinds.RESOURCE_SLICES, name, spec)


def template_for(pod: TracePod) -> Raw:
    share = {"capacity": {"requests": {_CAPACITY: str(pod.gpu_milli)}}} if pod.gpu_milli < WHOLE_GPU else {}
    wanted = {"deviceClassName": DRIVER, "allocationMode": "ExactCount", "count": pod.gpus, **share}
    spec = {"spec": {"devices": {"requests": [{"name": _ENTRY, "exactly": wanted}]}}}
    return _object(kinds.CLAIM_TEMPLATES, f"{pod.gpus}-of-{pod.gpu_milli}", spec)


def pod_with_claim(pod: TracePod, name: str, scheduler: str = "gangway") -> Raw:
    raw = pod._replace(gpus=0).raw(name, scheduler)
    if not pod.gpus:
        return raw
    claims = [{"name": _ENTRY, "resourceClaimTemplateName": template_for(pod)["metadata"]["name"]}]
    return {**raw, "spec": raw["spec"] | {"resourceClaims": claims}}


class SharingScheduler(ModelScheduler):
    """Like kube-scheduler, it gives a pod the first cards that fit. It keeps its own count of them."""

    def __init__(self, config: Config, *, sampling: bool, retries: bool) -> None:
        self._left: Ints = np.zeros((0, 0), np.int64)  # by card and row of the view
        self._asked: dict[str, TracePod] = {}
        self._given: dict[str, tuple[int, Ints]] = {}  # a row and its cards, by the pod's name
        super().__init__(config, sampling=sampling, retries=retries)
        self.api.create(kinds.DEVICE_CLASSES, device_class())

    def add_node(self, node: TraceNode, name: str) -> None:
        for kind, raw in zip((kinds.NODES, kinds.RESOURCE_SLICES), node_with_cards(node, name), strict=True):
            self.api.create(kind, raw)
        row = self.view.nodes.row(name)
        more = (max(node.gpus - self._left.shape[0], 0), self.view.nodes.size - self._left.shape[1])
        self._left = np.pad(self._left, ((0, more[0]), (0, more[1])))
        self._left[: node.gpus, row] = WHOLE_GPU

    def add_pod(self, pod: TracePod, name: str) -> None:
        template = template_for(pod)
        if pod.gpus and not self.api.get(kinds.CLAIM_TEMPLATES, "default", template["metadata"]["name"]):
            self.api.create(kinds.CLAIM_TEMPLATES, template)
        self._asked[name] = pod
        self.api.create(kinds.PODS, pod_with_claim(pod, name, self.config.scheduler_names[0]))

    def remove_pod(self, name: str) -> None:
        self._free(name)
        super().remove_pod(name)

    def feasible(self, pod: Pod) -> Mask:
        asked = self._asked[pod.name]
        has_cards: Mask = (self._left >= asked.gpu_milli).sum(axis=0) >= asked.gpus
        return super().feasible(pod) & has_cards

    def _caches(self, kind: Kind) -> bool:
        return kind.group != kinds.RESOURCE_SLICES.group and super()._caches(kind)

    def _bind(self, call: int, pod: Pod, node: str) -> None:
        if (asked := self._asked[pod.name]).gpus:
            row = self.view.nodes.row(node)
            cards = np.flatnonzero(self._left[:, row] >= asked.gpu_milli)[: asked.gpus]
            self._left[cards, row] -= asked.gpu_milli
            self._given[pod.name] = (row, cards)
            self.api.create(kinds.RESOURCE_CLAIMS, _allocated_claim(pod, asked, node, cards.tolist()))
            self._observe()
            self._deliver_watch()
        super()._bind(call, pod, node)

    def _failed(self, pod: Pod, message: str, *, asleep: bool | None, keeps_nomination: bool = False) -> None:
        self._free(pod.name)
        super()._failed(pod, message, asleep=asleep, keeps_nomination=keeps_nomination)

    def _free(self, name: str) -> None:
        if given := self._given.pop(name, None):
            self._left[given[1], given[0]] += self._asked[name].gpu_milli
            self.api.delete(kinds.RESOURCE_CLAIMS, "default", name)


def _allocated_claim(pod: Pod, asked: TracePod, node: str, cards: list[int]) -> Raw:
    share = {"request": _ENTRY, "driver": DRIVER, "pool": node, "consumedCapacity": {_CAPACITY: str(asked.gpu_milli)}}
    reach = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    allocation = {"devices": {"results": [share | {"device": f"gpu-{each}"} for each in cards]}, "nodeSelector": reach}
    claim = _object(kinds.RESOURCE_CLAIMS, pod.name, template_for(asked)["spec"]["spec"])
    claim["metadata"].update(
        annotations={POD_CLAIM_NAME: _ENTRY},
        finalizers=[FINALIZER],
        ownerReferences=[{"kind": "Pod", "name": pod.name, "uid": pod.uid}],
    )
    return {**claim, "status": {"allocation": allocation, "reservedFor": [{"resource": "pods", "uid": pod.uid}]}}
