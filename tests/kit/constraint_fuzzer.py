"""A storm with every kind of constraint, takeovers and the preempt verb. Its judge cannot say what would fit."""

from extender.cluster import kinds
from extender.offline.objects import GPU, node, pod, pod_group
from tests.kit.fuzzer import Fuzzer, is_live, name_of, takes_room
from tests.kit.model import mounting, pod_term, spread, volume


class ConstraintFuzzer(Fuzzer):
    def actions(self):
        return super().actions() | {self.take_over: 2, self.call_preempt: 3, self.toggle_volume: 1, self.ungate: 1}

    def add_node(self):
        if len(self.api.objects(kinds.NODES)) < 7:
            labels = {"rack": self.random.choice("ab")} if self.random.random() < 0.9 else {}
            self.api.create(kinds.NODES, node(f"n{next(self.numbers)}", self.random.choice([2, 4]), labels=labels))

    def add_gang(self):
        choice, name, size = self.random.choice, f"g{next(self.numbers)}", self.random.randint(1, 4)
        topology = [{}, {}, {"gangway.dev/required-topology": "rack"}, {"gangway.dev/preferred-topology": "rack"}]
        extra = choice([{}, {}, {"minResources": {GPU: "5"}}])
        self.api.create(
            kinds.POD_GROUPS, pod_group(name, choice([1, size, size]), annotations=choice(topology), **extra)
        )
        priority = choice([0, 0, 5])
        constraints = [
            {},
            {"affinity": {"podAntiAffinity": pod_term(app=name)}},
            {"affinity": {"podAffinity": pod_term("rack", app=name)}},
            {"affinity": {"podAffinity": pod_term("rack", role=f"{name}-0")}},
            {"topologySpreadConstraints": spread("rack", app=name)},
            {"volumes": mounting("data")},
            {"schedulingGates": [{"name": choice(["gangway.dev/gang", "other"])}]},
        ]
        kinds_of_member = [*self.random.sample(constraints, 2), {}]
        for number in range(size):
            labels = {"app": name, "role": f"{name}-{number}"}
            member = pod(f"{name}-{number}", choice([0, 1, 1, 2]), group=name, labels=labels, priority=priority)
            member["spec"] |= choice(kinds_of_member)
            self.api.create(kinds.PODS, member)
            for _ in range(choice([0, 0, 10])):
                self.model.step()

    def take_over(self):
        self.model.engine.deactivate("not the leader", clean_up=self.random.random() < 0.5)
        for _ in range(self.random.choice([0, 3, 30])):
            self.model.step()
        self.model.engine.activate()

    def call_preempt(self):
        if preemptor := self._any(kinds.PODS, lambda raw: is_live(raw) and not takes_room(raw)):
            ledger = self.model.view.ledger
            victims = {name: list(ledger.residents(name))[:2] for name in ledger.nodes.index}
            self.model.engine.preempt(preemptor, victims)

    def toggle_volume(self):
        hosts = [name_of(raw) for raw in self.api.objects(kinds.NODES)[:2]]
        for kind, raw in zip((kinds.VOLUMES, kinds.VOLUME_CLAIMS), volume("data", [*hosts, "gone"]), strict=True):
            self.api.create(kind, raw) if self.random.random() < 0.8 else self.api.delete(kind, "default", "data")

    def ungate(self):
        if raw := self._any(kinds.PODS, lambda raw: raw["spec"].get("schedulingGates") == [{"name": "other"}]):
            self.api.update(kinds.PODS, "default", name_of(raw), {"spec": {"schedulingGates": None}})

    def calm_down(self):
        """Once every pod is gone, nothing may be left of them."""
        model = self.model
        model.watch_stalled = model.writes_stalled = False
        self.failure_rate = 0
        model.advance(30)
        for kind in (kinds.PODS, kinds.POD_GROUPS):
            model.remove(*map(name_of, self.api.objects(kind)), kind=kind)
        model.advance(1000)
        parts = model.engine.parts
        assert (model.holds, model.calls, list(parts.gangs), len(parts.queue)) == ([], {}, [], 0)
        assert not any(parts.cluster.ledger.used[resource].any() for resource in parts.cluster.ledger.used)
        assert model.engine.next_deadline() is None
