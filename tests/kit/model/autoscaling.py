"""The model autoscaler at work on the cluster in memory."""

from extender.objects import kinds
from tests.kit.model.autoscaler import CONSUMES
from tests.kit.model.part import Part
from tests.kit.reference.objects import annotations_of, name_of, namespace_of

_KINDS = {kind.plural: kind for kind in (kinds.NODES, kinds.PODS, *kinds.PROVISIONING_KINDS)}


class Autoscaling(Part):
    """It looks at the cluster every `period` seconds, or with none only when `scale` is called."""

    def __init__(self, model, autoscaler, period=None):
        super().__init__(model)
        self.autoscaler, self.period, self._looked_at = autoscaler, period, model.clock.now

    def due(self):
        return self.period and self._looked_at + self.period

    def step(self):
        if is_due := bool(self.period) and self.due() <= self.model.clock.now:
            self.scale()
        return is_due

    def scale(self):
        self._looked_at = self.model.clock.now
        self.autoscaler.step(self, self._looked_at)

    def leftovers(self):
        consumers = [raw for raw in self.list("pods") if CONSUMES in annotations_of(raw)]
        return list(map(name_of, (*self.list("provisioningrequests"), *self.list("podtemplates"), *consumers)))

    def list(self, resource):
        return self.api.objects(_KINDS[resource])

    def create(self, raw):
        self.api.create(kinds.NODES, raw)

    def set_status(self, resource, name, status):
        for namespace in self._namespaces_with(resource, name):
            self.api.update(_KINDS[resource], namespace, name, {"status": status})

    def delete(self, resource, name):
        for namespace in self._namespaces_with(resource, name):
            self.api.delete(_KINDS[resource], namespace, name)

    def _namespaces_with(self, resource, name):
        return [namespace_of(raw) for raw in self.list(resource) if name_of(raw) == name]
