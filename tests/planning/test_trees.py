"""The planner against brute force on trees of subgroups: a plan keeps to every level, and "no fit" is true."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from extender.memory.objects import node, pod
from extender.objects.shapes import Subgroup
from extender.planning import nesting
from extender.planning.diagnosis import diagnose
from extender.planning.planner import plan, plan_some
from extender.planning.view import NoFit, Plan
from extender.planning.work import finish
from tests.planning.test_planner import HOST, shapes_of, view_of


class Puzzle:
    """A rack may span blocks, and a node may lack a label."""

    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        self.nodes, is_nested = {}, dice.random() < 0.7
        for number in range(dice.randint(3, 6)):
            rack = dice.randrange(4)
            labels = {"rack": f"r{rack}", "block": f"b{rack // 2 if is_nested else dice.randrange(2)}"}
            labels = {key: value for key, value in labels.items() if dice.random() < 0.93} | {HOST: f"n{number}"}
            self.nodes[f"n{number}"] = (dice.randint(1, 5), labels)
        self._sizes = dice.choice([[1], [1], [2], [1, 2], [1, 2, 3]])
        self.has_ports = dice.random() < 0.15
        self.members = self._grow((), "", ["block", "rack", HOST])[:8]
        tied = dice.choice([None, None, *(each for _, path in self.members for each in path if each.required)])
        self.placed = {(tied.level, tied.name): ["n0"]} if tied and tied.level in self.nodes["n0"][1] else {}

    def _grow(self, path, name, levels):
        dice = self._dice
        if levels and dice.random() < 0.75:
            level = dice.choice(levels[:2])
            path, levels = (*path, Subgroup(name, level, dice.random() < 0.8)), levels[levels.index(level) + 1 :]
        children = dice.choice([2, 2, 3] if not name else [0, 0, 2] if len(name) == 1 else [0])
        own = [(dice.choice(self._sizes), path) for _ in range(dice.choice([0, 0, 1] if children else [1, 2, 2]))]
        return own + [each for number in range(children) for each in self._grow(path, f"{name}{number}", levels)]

    def keeps_the_rules(self, placed):
        """Pairs of a member and a node."""
        used, domains = Counter(), defaultdict(set)
        for (level, name), hosts in self.placed.items():
            domains[level, name].add(self.nodes[hosts[0]][1][level])
        for (gpus, path), host in placed:
            used[host] += gpus
            for name, level, _ in (each for each in path if each.required):
                domains[level, name].add(self.nodes[host][1].get(level))
        if self.has_ports and len(used) < len(placed):
            return False
        has_room = all(gpus <= self.nodes[host][0] for host, gpus in used.items())
        return has_room and all(len(values) == 1 and None not in values for values in domains.values())

    def is_solvable(self, placed=()):
        if len(placed) == len(self.members):
            return True
        more = ((*placed, (self.members[len(placed)], host)) for host in self.nodes)
        return any(self.keeps_the_rules(each) and self.is_solvable(each) for each in more)


@pytest.mark.parametrize("by_count", [False, True])
@pytest.mark.parametrize("first", [0, 300])
def test_the_planner_agrees_with_brute_force(first, by_count, monkeypatch):
    if by_count:
        monkeypatch.setattr(nesting, "_MOST_SHAPES_SCORED", 0)
    outcomes = Counter()
    for seed in range(first, first + 300):
        puzzle = Puzzle(seed)
        view = view_of(*(node(name, gpus, labels=labels) for name, (gpus, labels) in puzzle.nodes.items()))
        view = replace(view, levels=("rack", "block")[: seed % 3], placed_domains=puzzle.placed)
        raws = [pod("p", gpus) for gpus, _ in puzzle.members]
        for raw in raws if puzzle.has_ports else ():
            raw["spec"]["containers"][0]["ports"] = [{"hostPort": 80}]
        shapes = shapes_of(raws, [path for _, path in puzzle.members])
        members, demand = dict(zip(shapes, puzzle.members, strict=True)), Counter(shapes)

        found, some = finish(plan(demand, view)), finish(plan_some(demand, view))

        outcomes[type(found)] += 1
        assert isinstance(found, Plan if puzzle.is_solvable() else NoFit), seed
        assert puzzle.keeps_the_rules([(members[shape], host) for shape, host in some.placements]), seed
        if isinstance(found, Plan):
            assert Counter(shape for shape, _ in found.placements) == demand, seed
            assert puzzle.keeps_the_rules([(members[shape], host) for shape, host in found.placements]), seed
        else:
            codes = {"NeverFits", *["NoDomainFits"] * puzzle.has_ports}  # a diagnosis searches for less long
            assert finish(diagnose("gang", demand, view, found)).code in codes, seed
    assert min(outcomes[Plan], outcomes[NoFit]) > 60


@pytest.mark.parametrize(
    ("pods", "racks", "fits"), [(640, 40, True), (646, 40, False), (642, 40, True), (656, 40, False)]
)
def test_many_segments_are_settled_by_counting(pods, racks, fits):
    """There are nodes enough each time, and racks of 18 leave two beside a segment of 16."""
    view = view_of(*(node(f"n{n}", 4, labels={"rack": f"r{n // 18}"}) for n in range(18 * racks)))
    paths = [(Subgroup(f"segment {rank // 16}", "rack", True),) for rank in range(pods)]
    found = finish(plan(Counter(shapes_of([pod("p", 4)] * pods, paths)), view))
    assert isinstance(found, Plan if fits else NoFit)
