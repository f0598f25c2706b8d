"""A cluster in memory that several namespaces share. A job's name starts with its namespace's, which is one letter."""

from collections import Counter

from extender.memory.objects import pod, pod_group
from extender.objects import kinds
from tests.kit.model import Model


class SharedModel(Model):
    def submit(self, name, *gpus, **spec):
        """A lone pod, or with several amounts a gang. Each job is a second younger than the one before."""
        if len(gpus) == 1:
            self.add(pod(name, gpus[0], namespace=name[0], **spec))
        else:
            members = (pod(f"{name}-{n}", each, group=name, namespace=name[0], **spec) for n, each in enumerate(gpus))
            self.add(pod_group(name, len(gpus), namespace=name[0]), *members)
        self.advance(1)

    def running(self):
        return sorted({name.partition("-")[0] for name in self.bound()})

    def by_team(self):
        return dict(Counter(name[0] for name in self.running()))

    def end(self, *jobs):
        for name in self.bound():
            if name.partition("-")[0] in jobs:
                self.api.delete(kinds.PODS, name[0], name)
        self.advance(3)

    def one_at_a_time(self, turns, seconds=20):
        """The jobs that run, if each ends after so many seconds."""
        order = []
        for _ in range(turns):
            self.advance(seconds)
            self.end(*self.running())
            order += self.running()
        return order

    def pod(self, name):
        return self.api.get(kinds.PODS, name[0], name)
