"""The model with history kept, and the commands on what it has stored."""

import contextlib
from unittest.mock import patch

from extender.cli import history_source
from extender.history.stored import HISTORIES
from extender.memory import objects
from extender.memory.objects import GPU
from extender.objects.kinds import PODS
from tests.explain.rig import gangway
from tests.kit.model import Model
from tests.kit.model.history import KeptHistory
from tests.kit.model.kubelet import Kubelet


def node(name, gpus=8, model="H100", **spec):
    return objects.node(name, gpus, labels={f"{GPU}.product": model}, **spec)


def of_job(raw, name, kind="Job"):
    owner = {"apiVersion": "batch/v1", "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}}


class Recorded(Model):
    def __init__(self, *nodes, config=None, standby=False):
        super().__init__(config)
        self.add(*(nodes or [node("n1")]))
        self.kubelet = self.plug(Kubelet(self))
        self.kept = self.plug(KeptHistory(self, standby=standby))
        self.store, self.wait = self.kept.store, self.kept.pass_time
        self.settle()

    def work(self, name, gpus, seconds, members=0, **spec):
        """A lone pod or, with `members`, a Job's gang."""
        names = [f"{name}-{number}" for number in range(members)] or [name]
        self.kubelet.work_seconds |= dict.fromkeys(names, seconds)
        if members:
            self.add(objects.pod_group(name, members, namespace=spec.get("namespace", "default")))
        pods = [objects.pod(each, gpus, group=name if members else "", **spec) for each in names]
        self.add(*(of_job(raw, name) if members else raw for raw in pods))

    def delete(self, name, namespace="default"):
        self.api.delete(PODS, namespace, name)
        self.settle()

    def jobs(self):
        return {job.name: job for detail in self.store.details() for job in detail.jobs()}

    def seconds(self, namespace="default"):
        return sum(sum(series.seconds) for series in self.store.totals()[namespace].series)

    def cli(self, *arguments, only=None):
        """`only` is the one namespace that the user may read."""
        with reading(self.store, only):
            return gangway(*arguments)


@contextlib.contextmanager
def reading(store, only=None):
    class Client:
        class credentials:
            namespace = only or "default"

    async def listed(client, kind, selector="", namespace=""):
        if only and (kind != HISTORIES or namespace != only):
            raise history_source.Forbidden(f"you may not list {kind.resource}")
        found = [raw async for raw in store.objects(kind, selector)]
        return [raw for raw in found if namespace in ("", raw["metadata"].get("namespace"))]

    def connected(source, read):
        try:
            read(Client).send(None)
        except StopIteration as end:
            return end.value

    with patch.object(history_source, "_list", listed), patch.object(history_source, "_connected", connected):
        yield
