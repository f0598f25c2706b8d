"""The choice of victims against brute force."""

import random
from collections import Counter
from itertools import combinations

import pytest

from extender.memory.objects import GPU, node, pod
from extender.objects.budgets import DisruptionBudget
from extender.objects.pods import parse_pod
from extender.objects.selectors import equalities
from extender.planning.victim_set import VictimGang, VictimPolicy
from extender.planning.victims import Eviction, choose_victims
from extender.planning.work import finish
from tests.kit.reference.world import packs
from tests.planning.test_planner import shapes_of, view_of

PRIORITY = 5


class Occupants:
    """Three full nodes of 4 GPUs, with two gangs and a budget among their pods."""

    def __init__(self, seed):
        dice = random.Random(seed)
        self.view = view_of(*(node(f"n{number}", 4) for number in range(3)))
        self.pods = []
        for number in range(3):
            for gpus in dice.choice([[4], [2, 2], [3, 1], [2, 1, 1]]):
                labels = {"gang": dice.choice("-ab"), "guarded": dice.choice("nny")}
                priority = dice.choice([0, 0, 1, 1, PRIORITY])
                record = parse_pod(pod("p", gpus, nodeName=f"n{number}", labels=labels, priority=priority))
                record.uid, record.phase = str(len(self.pods)), "Running"
                self.pods.append(record)
                self.view.scenario.cluster.ledger.place(record, record.node)
        members = {name: [each for each in self.pods if each.labels["gang"] == name] for name in "ab"}
        self.gangs = {name: VictimGang(pods, dice.randrange(len(pods))) for name, pods in members.items() if pods}
        self.allowed = dice.randint(0, 2)
        self.wanted = [dice.randint(1, 4)] * dice.randint(1, 2)

    def choose(self):
        budgets = {("default", "pdb"): DisruptionBudget(equalities({"guarded": "y"}), self.allowed)}
        rules = VictimPolicy(PRIORITY, budgets, lambda each: self.gangs.get(each.labels["gang"]), lambda _: False)
        return finish(choose_victims(Counter(shapes_of(pod("m", gpus) for gpus in self.wanted)), self.view, rules, []))

    def acceptable(self, victims):
        lost = Counter(victim.labels["gang"] for victim in victims)
        freed = [sum(dict(victim.requests)[GPU] for victim in victims if victim.node == f"n{n}") for n in range(3)]
        return (
            all(victim.priority < PRIORITY for victim in victims)
            and sum(victim.labels["guarded"] == "y" for victim in victims) <= self.allowed
            and all(lost[name] <= gang.spare or lost[name] == len(gang.members) for name, gang in self.gangs.items())
            and packs(self.wanted, freed)
        )


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in (0, 100, 200)], ids=str)
def test_victims_are_always_acceptable_and_nearly_always_found(seeds):
    found = missed = 0
    for seed in seeds:
        crowd = Occupants(seed)
        if isinstance(choice := crowd.choose(), Eviction):
            assert crowd.acceptable(choice.victims), seed
            assert not any(crowd.acceptable(rest) for rest in combinations(choice.victims, len(choice.victims) - 1)), (
                seed
            )
            found += 1
        else:
            sets = (some for size in range(len(crowd.pods) + 1) for some in combinations(crowd.pods, size))
            missed += any(map(crowd.acceptable, sets))
    # The choice is greedy. Where budgets and gangs interlock it can miss a set, and then it harms nobody.
    assert found >= 20 * missed + 30, (found, missed)
