"""A cluster with an autoscaler, which looks at it after every ten seconds that a test lets pass."""

from extender.memory.objects import node
from extender.objects import kinds
from tests.kit.model import Model
from tests.kit.model.autoscaler import Autoscaler
from tests.kit.model.autoscaling import Autoscaling
from tests.kit.model.spin_guard import SpinGuard

_LOOP_SECONDS = 10


class Cloud(Model):
    def __init__(self, mode, *pools, nodes=(), config=None, **manner):
        """`nodes` exist already, with 8 GPUs each. One that is given by its name belongs to no pool."""
        super().__init__({"autoscaling": {"mode": mode}} | (config or {}))
        self.plug(SpinGuard(self))
        self.autoscaler = Autoscaler(*pools, **manner)
        loop = self.plug(Autoscaling(self, self.autoscaler))
        self.scale, self.leftovers = loop.scale, loop.leftovers
        self.add(*(node(each, 8) if isinstance(each, str) else each for each in nodes))

    def advance(self, seconds):
        for _ in range(int(seconds // _LOOP_SECONDS)):
            super().advance(_LOOP_SECONDS)
            self.scale()
        super().advance(seconds % _LOOP_SECONDS)

    @property
    def requests(self):
        return self.api.objects(kinds.PROVISIONING_REQUESTS)

    def counts_asked_for(self):
        return [[each["count"] for each in request["spec"]["podSets"]] for request in self.requests]
