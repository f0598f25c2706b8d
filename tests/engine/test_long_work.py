"""Large inputs cost work in proportion, and in short steps. Calls are counted here; bench.hard_use has the times."""

import sys

import pytest

from extender.config import parse_config
from extender.engine.engine import Engine
from extender.memory.objects import node, pod, pod_group
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.selectors import HOSTNAME
from tests.kit.builders.constraints import mounting, pod_term, volume
from tests.kit.model import KINDS, Model

RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def engine_with(objects):
    engine = Engine(parse_config({}), lambda: 1.7e9)
    for raw in objects:
        raw["metadata"]["uid"] = raw["metadata"]["name"]
        engine.put(KINDS[raw["kind"]], raw)
    for kind in engine.kinds:
        engine.end_list(kind)
    engine.do_without_a_scheduler()
    engine.activate()
    return engine


def calls_in_each_step(engine):
    counts = [0]

    def count(frame, event, argument):
        counts[-1] += event == "call"

    before = sys.getprofile()
    sys.setprofile(count)
    try:
        while engine.step():
            counts.append(0)
    finally:
        sys.setprofile(before)
    return counts


def nodes(count):
    return [node(f"n{number}", 8) for number in range(count)]


def gang(name, size, gpus, **spec):
    return [pod_group(name, size), *(pod(f"{name}-{number}", gpus, group=name, **spec) for number in range(size))]


def apart(name):
    return {"labels": {"app": name}, "affinity": {"podAntiAffinity": pod_term(app=name)}}


def like_members(size):
    return [*nodes(size), *gang("a", size, 8)]


def local_volumes(size):
    volumes = [raw for number in range(size) for raw in volume(f"v{number}", [f"n{number}"])]
    members = [pod(f"a-{n}", 1, group="a", volumes=mounting(f"v{n}"), **apart("a")) for n in range(size)]
    return [*nodes(size), *volumes, pod_group("a", size), *members]


def victims_under_budgets(size):
    victims = [pod(f"r{n}", 2, nodeName=f"n{n % size}", labels={"app": f"b{n // 8}"}) for n in range(4 * size)]
    budgets = [
        {
            "kind": "PodDisruptionBudget",
            "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {"app": name}}},
            "status": {"disruptionsAllowed": 8},
        }
        for name in (f"b{number}" for number in range(size // 2))
    ]
    return [*nodes(size), *(raw | RUNNING for raw in victims), *budgets, *gang("a", size, 8, priority=9)]


@pytest.mark.parametrize("objects", [like_members, local_volumes, victims_under_budgets])
def test_three_times_the_gang_is_three_times_the_work(objects):
    small, large = engine_with(objects(40)), engine_with(objects(120))
    assert sum(calls_in_each_step(large)) < 3.6 * sum(calls_in_each_step(small))
    assert len(large.parts.gangs.named("default", "a").assigned) == 120


def with_roles(model, size):
    group = pod_group("a", size, annotations={annotations.ROLE_MIN_MEMBER: f"r0={size // 2},r1={size // 2}"})
    members = (pod(f"a{n}", cpu=0, group="a", labels={annotations.ROLE: f"r{n % 2}"}) for n in range(size))
    model.add(group, *members)


def test_a_members_bind_costs_no_pass_over_the_roles_of_the_others(monkeypatch):
    looks, marked, counts = [], Pod.marked, []
    monkeypatch.setattr(Pod, "marked", lambda *given: looks.append(1) or marked(*given))
    for size in (60, 180):
        looks.clear()
        with_roles(model := Model(n1=1, n2=1), size)
        counts.append(len(looks))
        assert len(model.bound("a")) == size
    assert counts[1] < 3.6 * counts[0]


def test_many_terms_beside_many_pods_are_looked_up_in_steps():
    others = [pod(f"r{n}", cpu=0, nodeName=f"n{n % 100}", labels={f"k{n % 70}": "v"}) for n in range(8000)]
    terms = [{"labelSelector": {"matchLabels": {f"k{n}": "other"}}, "topologyKey": HOSTNAME} for n in range(70)]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    engine = engine_with([*nodes(100), *others, *gang("a", 2, 0, affinity=affinity)])
    counts = calls_in_each_step(engine)
    assert max(counts) < sum(counts) / 2
    assert engine.parts.gangs.named("default", "a").assigned


def test_pods_that_come_and_go_while_the_table_of_neighbours_is_built_are_counted():
    model = Model(n1=1, n2=1, n3=1, n4=1)
    for number in (1, 4):
        model.run(f"early{number}", 0, f"n{number}", labels={"app": "a"})
    next(model.engine.parts.cluster.ledger.neighbours.build_table())
    model.remove("early1", "early4")
    for number in (2, 3):
        model.run(f"late{number}", 0, f"n{number}", labels={"app": "a"})
    model.gang("a", [1, 1], **apart("a"))
    assert sorted(model.bound("a").values()) == ["n1", "n4"]


def test_a_label_is_looked_up_rightly_after_rows_of_the_table_have_changed_hands():
    model = Model(n1=1, n2=1, n3=1)
    model.run("stays", 0, "n1", labels={"app": "a"})
    assert model.engine.parts.cluster.ledger.neighbours.table
    for number in range(50):
        model.run(f"gone{number}", 0, "n2", labels={"app": "a"})
        model.remove(f"gone{number}")
    model.run("unlabelled", 0, "n3")
    model.gang("a", [1, 1], **apart("a"))
    assert sorted(model.bound("a").values()) == ["n2", "n3"]


@pytest.mark.parametrize("spec", [lambda name: {}, apart], ids=["plain", "one to a host"])
def test_a_node_that_comes_free_costs_a_long_queue_a_glance(spec):
    fillers = [pod(f"r{number}", 8, nodeName=f"n{number}") for number in range(4)]
    queued = [raw for number in range(60) for raw in gang(f"g{number}", 2, 8, **spec(f"g{number}"))]
    engine = engine_with([*nodes(4), *fillers, *queued])
    planning = sum(calls_in_each_step(engine))
    engine.delete(kinds.PODS, fillers[0])
    assert sum(calls_in_each_step(engine)) < planning / 5
