"""Workloads' controllers: a second after one of their pods is gone, they make another like it."""

from itertools import count

from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import uid_of


class Controllers(Part):
    def __init__(self, model):
        super().__init__(model)
        self._templates = {}  # by the UID of the pod that was made from it
        self._missing, self._numbers = [], count(1)

    def create(self, template):
        self._templates[uid_of(self.api.create(kinds.PODS, template))] = template

    def abandon(self, wanted=lambda template: True):
        self._templates = {uid: each for uid, each in self._templates.items() if not wanted(each)}
        self._missing = [(when, each) for when, each in self._missing if not wanted(each)]

    def observe(self, changes):
        for _, raw, deleted in changes:
            if deleted and (template := self._templates.pop(uid_of(raw), None)):
                self._missing.append((self.model.clock.now + 1, template))

    def due(self):
        return self._missing[0][0] if self._missing else None

    def step(self):
        if not self._missing or self.due() > self.model.clock.now:
            return False
        _, template = self._missing.pop(0)
        name = f"{name_of(template).partition('.')[0]}.{next(self._numbers)}"
        self.create(template | {"metadata": template["metadata"] | {"name": name}})
        return True
