"""Lists of nodes and pods in the CSV layout of Alibaba's openb trace, and the objects that stand for them.

A pod takes `num_gpu` GPUs: whole ones, or where shares are asked for, `gpu_milli` thousandths of each.
"""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from extender.documents import InputError, read_text
from extender.memory import objects
from extender.objects.kinds import Raw
from extender.simulate.tables import LOG, Note, Row, Table, parse_table

MODEL_LABEL = "nvidia.com/gpu.product"
WHOLE_GPU = 1000
MOST_PODS = 1_000_000
MOST_NODES = 100_000
LONGEST_TRACE_SECONDS = 100 * 365 * 86400
MODEL_LOOKALIKES = r"(gpu|accelerator|card)_?(model|type|product|spec)s?"
_COUNT_LOOKALIKES = r"(n|num|number_of)?_?nodes|node_count|counts|quantity|qty|replicas"


class TraceNode(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpus: int
    model: str = ""
    name: str = ""  # as the list has it, if it stands for one node

    def raw(self, name: str) -> Raw:
        labels = {MODEL_LABEL: self.model} if self.model else None
        cpu, memory = f"{self.cpu_milli}m", f"{self.memory_mib}Mi"
        return objects.node(name, self.gpus, cpu=cpu, memory=memory, labels=labels)


class TracePod(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpus: int
    models: tuple[str, ...] = ()  # none means any
    arrives: float = 0
    leaves: float | None = None
    gpu_milli: int = WHOLE_GPU

    @property
    def thousandths(self) -> int:
        """Of a GPU, in all."""
        return self.gpus * self.gpu_milli

    def raw(self, name: str, scheduler: str = "gangway") -> Raw:
        cpu, memory = f"{self.cpu_milli}m", f"{self.memory_mib}Mi"
        return objects.pod(name, self.gpus, cpu=cpu, memory=memory, scheduler=scheduler, **on_models(self.models))

    def fits(self, node: TraceNode) -> bool:
        return (
            self.cpu_milli <= node.cpu_milli
            and self.memory_mib <= node.memory_mib
            and self.gpus <= node.gpus
            and (not self.models or node.model in self.models)
        )


def on_models(models: Sequence[str]) -> Raw:
    """The part of a pod's spec that keeps it to these models, if there are any."""
    term = {"matchExpressions": [{"key": MODEL_LABEL, "operator": "In", "values": list(models)}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}} if models else {}


def read_nodes(path: Path, *, note: Note = LOG) -> list[TraceNode]:
    required = ("cpu_milli", "memory_mib", "gpu")
    table, read = _named_table(path, "sn", required), (*required, "sn", "model", "count")
    table.refuse_lookalikes(read, {"count": _COUNT_LOOKALIKES})
    table.note_unread(read, note)
    nodes: list[TraceNode] = []
    for row in table.rows:
        count = int(row.number("count")) if "count" in table.columns else 1
        if len(nodes) + count > MOST_NODES:
            raise row.error(f"makes more than {MOST_NODES:,} nodes in all")
        nodes += [TraceNode(*_sizes(row, "gpu"), _model(row.text("model")), row.text("sn") * (count == 1))] * count
    if not any(node.gpus for node in nodes):
        raise InputError(f"{path}: no node has a GPU, so there is nothing to pack")
    return nodes


def read_pods(path: Path, *, timed: bool = False, shares: bool = False, note: Note = LOG) -> list[TracePod]:
    times = ("creation_time", "deletion_time") if timed else ()
    required = ("cpu_milli", "memory_mib", "num_gpu", *["gpu_milli"] * shares, *times)
    table, read = _named_table(path, "name", required), (*required, "name", "gpu_spec")
    table.refuse_lookalikes(read, {"gpu_spec": MODEL_LOOKALIKES})
    table.note_unread(read, note)
    pods = []
    for row in table.rows:
        pod = TracePod(*_sizes(row, "num_gpu"), models_of(row))
        pod = _with_share(pod, row) if shares and pod.gpus and row.text("gpu_milli") else pod
        pods.append(_with_times(pod, row) if timed else pod)
    if not any(pod.gpus for pod in pods):
        raise InputError(f"{path}: no pod asks for a GPU, so there is nothing to pack")
    return pods


def draw(pods: Sequence[TracePod], gpus: float, seed: int) -> list[TracePod]:
    """The pods shuffled, with random ones dropped or repeated until they ask for this many GPUs."""
    if len(pods) * gpus * WHOLE_GPU / sum(pod.thousandths for pod in pods) > MOST_PODS:
        raise InputError(f"it would take over {MOST_PODS:,} of these pods to ask for {gpus:,.0f} GPUs")
    chance = random.Random(seed)
    shuffled = chance.sample(pods, len(pods))
    drawn, asked = [], 0
    while asked < gpus * WHOLE_GPU:
        drawn.append(shuffled.pop() if shuffled else chance.choice(pods))
        asked += drawn[-1].thousandths
    return drawn


def count_misfits(nodes: Sequence[TraceNode], pods: Sequence[TracePod]) -> int:
    """How many pods would fit no node even in an empty cluster."""
    kinds = set(nodes)
    return sum(not any(map(pod.fits, kinds)) for pod in pods)


def models_of(row: Row) -> tuple[str, ...]:
    return tuple(sorted({_model(name) for name in re.split(r"[|,;]", row.text("gpu_spec"))} - {""}))


def _named_table(path: Path, name_column: str, required: Sequence[str]) -> Table:
    """Names are optional, and serve only to catch rows that are no node or pod, or the same one again."""
    table = parse_table(read_text(path), str(path), required)
    table.refuse_totals(name_column)
    lines: dict[str, int] = {}
    for row in table.rows:
        name = row.text(name_column)
        if name and lines.setdefault(name, row.line) != row.line:
            raise row.error(f"{name:.80} is already on line {lines[name]}")
    return table


def _sizes(row: Row, gpu_column: str) -> tuple[int, int, int]:
    return int(row.number("cpu_milli")), int(row.number("memory_mib")), int(row.number(gpu_column))


def _model(name: str) -> str:
    return "-".join(name.upper().split())


def _with_share(pod: TracePod, row: Row) -> TracePod:
    if not 0 < (gpu_milli := int(row.number("gpu_milli"))) <= WHOLE_GPU:
        raise row.error(f"gpu_milli is {gpu_milli}; it is the thousandths of each GPU, from 1 to {WHOLE_GPU}")
    return pod._replace(gpu_milli=gpu_milli)


def _with_times(pod: TracePod, row: Row) -> TracePod:
    arrives = float(row.number("creation_time", whole=False))
    leaves = float(row.number("deletion_time", whole=False)) if row.text("deletion_time") else None
    if leaves is not None and leaves < arrives:
        raise row.error("deletion_time is before creation_time")
    return pod._replace(arrives=arrives, leaves=leaves)
