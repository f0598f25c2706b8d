"""Workloads that never end, whose controllers replace every pod that goes. Only the API's objects are judged."""

import random
from dataclasses import dataclass, field
from itertools import count

from extender.engine.effects import Bind, Outcome, Result
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.preempting_model import PreemptingModel
from tests.kit.reference_model import require

_IN_A_RACK = {"gangway.dev/required-topology": "rack"}
_TICK_SECONDS = 20
_QUIET_SECONDS = 700  # longer than any pause after which Gangway would choose victims again
_LONGEST_SECONDS = 4000
_MOST_EVICTIONS = 100  # of at most 30 pods


@dataclass
class Workload:
    name: str
    gpus: int
    priorities: list  # one for each pod
    minimum: int  # 0 for lone pods
    denied: bool  # admission refuses its Bindings
    pods: dict = field(default_factory=dict)  # names, by index
    lost_a_node: bool = False


class FixedDemand:
    def __init__(self, seed):
        self.random = dice = random.Random(seed)
        self.begins_degraded = seed % 4 == 3  # chance alone hardly ever leads to a restart
        config = {
            "gangs": {
                "timeoutSeconds": 20,
                "onDegraded": dice.choice(["report", *["restart"] * 3]),
                "degradedSeconds": 30,
            },
            "preemption": {"victimWaitSeconds": 100, "minRuntimeSeconds": dice.choice([0, 0, 50])},
            "claims": {"afterSeconds": dice.choice([30, 10**6])},
        }
        self.model = model = PreemptingModel(config)
        model.apply = self._apply
        self.nodes = [f"n{number}" for number in range(dice.choice([4, 4, 8]))]
        model.add(*(node(name, 2, labels={"rack": f"r{number // 2}"}) for number, name in enumerate(self.nodes)))
        self.workloads, self.numbers = [], count()
        self.evictions, self.last_eviction = 0, 0

    def run(self):
        dice, model = self.random, self.model
        if self.begins_degraded:
            self.workloads.append(Workload("racked", 2, [dice.choice([0, 3])] * 2, minimum=2, denied=False))
            model.add(pod_group("racked", 2, annotations=_IN_A_RACK))
            self._tick(_TICK_SECONDS)
            self._kill_node()
            self._tick(dice.choice([1, 25, 40]))
        for number in range(dice.randint(4, 7)):
            self._submit(f"w{number}", usual_priority=dice.choice([0, number]))
            self._tick(dice.choice([1, _TICK_SECONDS]))
            dice.choice([self._kill_node, model.restart_extender, *[model.settle] * 4])()
        self.last_eviction = began = model.clock.now
        while model.clock.now < self.last_eviction + _QUIET_SECONDS:
            ending = model.clock.now < began + _LONGEST_SECONDS and self.evictions < _MOST_EVICTIONS
            require(ending, f"evictions end: {self.evictions} so far")
            self._tick(_TICK_SECONDS)
            self._judge_gangs()
        return self.evictions

    def _judge_gangs(self):
        for workload in self.workloads:
            bound = sum(name not in self.model.terminating() for name in self.model.bound(f"{workload.name}-"))
            whole = bound == 0 or bound >= workload.minimum or workload.lost_a_node
            require(whole, f"no gang is left broken: {workload.name} has {bound} of {workload.minimum}")

    def _submit(self, name, usual_priority):
        dice = self.random
        size = dice.randint(1, 4)
        priorities = [usual_priority + 2 * (dice.random() < 0.1) for _ in range(size)]
        minimum = dice.choice([0, size, size, max(1, size - 1)])
        self.workloads.append(Workload(name, dice.randint(1, 2), priorities, minimum, denied=dice.random() < 0.1))
        if minimum:
            in_a_rack = _IN_A_RACK if dice.random() < 0.5 else {}
            self.model.add(pod_group(name, minimum, annotations=in_a_rack))

    def _kill_node(self):
        self.model.kill(name := self.random.choice(list(self.model.bound().values()) or self.nodes))
        for workload in self.workloads:
            there = [each for each, on in self.model.bound(f"{workload.name}-").items() if on == name]
            workload.lost_a_node |= bool(there)
            self.model.remove(*there)

    def _tick(self, seconds):
        model = self.model
        if gone := model.finish_deletions():
            self.evictions, self.last_eviction = self.evictions + len(gone), model.clock.now
        for workload in self.workloads:
            for index, priority in enumerate(workload.priorities):
                if not model.get(workload.pods.get(index, "")):
                    workload.pods[index] = name = f"{workload.name}-{next(self.numbers)}"
                    group = workload.name if workload.minimum else ""
                    model.api.create(kinds.PODS, pod(name, workload.gpus, group=group, priority=priority))
        model.advance(seconds)

    def _apply(self, write):
        denied = (each.name for each in self.workloads if each.denied)
        if isinstance(write, Bind) and write.target.name.partition("-")[0] in denied:
            return Outcome(Result.REFUSED, "a webhook denies it")
        return self.model.api.apply(write)
