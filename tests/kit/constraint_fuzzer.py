"""A storm with every kind of constraint among gangs and their victims, budgets, takeovers and the preempt verb."""

from contextlib import ExitStack
from unittest.mock import patch

from extender.engine.effects import Evict, Outcome, Result
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from tests.kit.fuzzer import Fuzzer
from tests.kit.judge import Judged, draws_on
from tests.kit.model import mounting, pod_term, spread, volume
from tests.kit.reference.objects import name_of
from tests.kit.what_if import gates_of, is_live, phase_of, takes_room

SERVICES = ("web", "db")  # the labels of pods outside any gang
_SAMPLING_MODULES = ("ledger.nodes", "engine.pods.candidate_nodes", "simulate.scheduler")


class ConstraintFuzzer(Fuzzer):
    def __init__(self, seed, model=Judged):
        super().__init__(seed, model)
        self._samples = seed % 2
        self.set_budget()

    def run(self, steps=60):
        """With an odd seed the scheduler offers two nodes at a time, as if the cluster were large."""
        with ExitStack() as stack:
            for module in _SAMPLING_MODULES if self._samples else ():
                stack.enter_context(patch(f"extender.{module}.SMALLEST_SAMPLE", 2))
            super().run(steps)

    def actions(self):
        return super().actions() | {
            self.take_over: 2, self.call_preempt: 2, self.toggle_volume: 1, self.ungate: 1,
            self.add_lone_pod: 8, self.set_budget: 2, self.start_pods: 2,
        }  # fmt: skip

    def add_node(self):
        if len(self.api.objects(kinds.NODES)) < 7:
            labels = {"rack": self.random.choice("ab")} if self.random.random() < 0.9 else {}
            self.api.create(kinds.NODES, node(f"n{next(self.numbers)}", self.random.choice([2, 4]), labels=labels))

    def add_gang(self):
        self.start_pods()
        choice, name, size = self.random.choice, f"g{next(self.numbers)}", self.random.randint(1, 4)
        topology = [{}, {}, {"gangway.dev/required-topology": "rack"}, {"gangway.dev/preferred-topology": "rack"}]
        extra = choice([{}, {}, {}, {"minResources": {GPU: "5"}}])
        self.api.create(
            kinds.POD_GROUPS, pod_group(name, choice([1, size, size]), annotations=choice(topology), **extra)
        )
        priority, gate = choice([0, 0, 5, 7]), choice([None, None, "gangway.dev/gang"])
        constraints = [
            *self._constraints(name),
            *self._constraints(choice(SERVICES)),
            {"affinity": {"podAffinity": pod_term("rack", role=f"{name}-0")}},
            {"volumes": mounting("data")},
            {"schedulingGates": [{"name": choice(["gangway.dev/gang", "other"])}]},
        ]
        kinds_of_member = [*self.random.sample(constraints, 2), {}]
        service = choice([{}, {"service": choice(SERVICES)}])
        for number in range(size):
            labels = {"app": name, "role": f"{name}-{number}"} | service
            member = pod(f"{name}-{number}", choice([0, 1, 1, 2]), group=name, labels=labels, priority=priority)
            member["spec"] |= {"schedulingGates": [{"name": gate}]} if gate else {}
            self._create(member, choice(kinds_of_member))
            for _ in range(choice([0, 0, 10])):
                self.model.step()

    def add_lone_pod(self):
        choice, service = self.random.choice, self.random.choice(SERVICES)
        raw = pod(
            f"lone{next(self.numbers)}", choice([0, 1, 2]), labels={"service": service}, priority=choice([0, 0, 5])
        )
        self._create(raw, choice([{}, {}, *self._constraints(choice([service, service, *SERVICES]))]))

    def _constraints(self, name):
        labels, keys = {"service" if name in SERVICES else "app": name}, ["rack", "kubernetes.io/hostname"]
        return [
            {"affinity": {"podAntiAffinity": pod_term(self.random.choice(keys), **labels)}},
            {"affinity": {"podAffinity": pod_term(self.random.choice(keys), **labels)}},
            {"topologySpreadConstraints": spread(self.random.choice(keys), **labels)},
            {"ports": [{"containerPort": 80, "hostPort": 80}]},
        ]

    def _create(self, raw, constraint):
        (raw["spec"]["containers"][0] if "ports" in constraint else raw["spec"]).update(constraint)
        self.api.create(kinds.PODS, raw)

    def start_pods(self):
        """Budgets cover only pods that have begun."""
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        for raw in self.api.objects(kinds.PODS):
            if takes_room(raw) and phase_of(raw) == "Pending":
                self.api.update(kinds.PODS, "default", name_of(raw), {"status": status})

    def set_budget(self):
        service = self.random.choice(SERVICES)
        budget = {
            "kind": "PodDisruptionBudget",
            "metadata": {"name": service, "uid": service},
            "spec": {"selector": {"matchLabels": {"service": service}}},
            "status": {"disruptionsAllowed": self.random.choice([0, 0, 1, 2])},
        }
        self.api.create(kinds.BUDGETS, budget)

    def _apply(self, write):
        """The Eviction API draws on budgets."""
        victim = isinstance(write, Evict) and self.model.get(write.target.name)
        for budget in self.api.objects(kinds.BUDGETS) if victim else ():
            if draws_on(budget, victim):
                if not (allowed := budget["status"]["disruptionsAllowed"]):
                    self.writes += 1
                    return Outcome(Result.FAILED, "it would violate the pod's disruption budget")
                self.api.update(
                    kinds.BUDGETS, "default", name_of(budget), {"status": {"disruptionsAllowed": allowed - 1}}
                )
        return super()._apply(write)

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
        if raw := self._any(kinds.PODS, lambda raw: gates_of(raw) == {"other"}):
            self.api.update(kinds.PODS, "default", name_of(raw), {"spec": {"schedulingGates": None}})
