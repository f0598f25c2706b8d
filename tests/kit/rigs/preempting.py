"""A cluster whose scheduler preempts, and whose victims stay until the test lets them go."""

from extender.objects import kinds
from tests.kit.model import Model
from tests.kit.model.preemption import StockPreemption


class PreemptingModel(Model):
    def __init__(self, config=None, **nodes):
        super().__init__(config, **nodes)
        self.api.eviction_grace = 30
        self.deleted_by_scheduler = self.plug(StockPreemption(self)).deleted

    def finish_deletions(self):
        names = self.terminating()
        self.remove(*names)
        return names

    def kill(self, node, taint="unreachable"):
        taints = [{"key": f"node.kubernetes.io/{taint}", "effect": "NoExecute"}] if taint else None
        self.patch(node, {"spec": {"taints": taints}}, kinds.NODES)
