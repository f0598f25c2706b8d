"""Whatever a cluster holds, every pod that waits gets a reason, and `fit` never overbooks a node."""

import random
from collections import Counter

import pytest
import yaml

from extender.doctor.checkup import examine
from extender.fit.trial import try_out
from extender.fit.workloads import read_submission
from extender.memory.objects import GPU, node, pod, pod_group
from extender.why.inquiry import Inquiry
from extender.why.listing import gang_rows
from tests.explain.rig import aged, local_volume, namespaced_survey, pinned, refused, running, said, snapshot_of
from tests.kit.builders.constraints import mounting, pod_term

QUIRKS = [
    *[{}] * 12,
    {"scheduler": "default-scheduler"},
    {"scheduler": "other"},
    {"priority": 5},
    {"priority": 5},
    {"schedulingGates": [{"name": "example.com/gate"}]},
    {"schedulingGates": [{"name": "gangway.dev/gang"}]},
    {"volumes": mounting("data")},
    {"volumes": mounting("lost")},
    {"affinity": pinned("n0")},
    {"affinity": pinned("gone")},
    {"labels": {"app": "x"}, "affinity": {"podAntiAffinity": pod_term(app="x")}},
    {"affinity": {"podAffinity": pod_term(app="x")}},
    {"annotations": {"gangway.dev/required-topology": "rack"}},
]
GROUPS = [{}, {}, {"minResources": {GPU: 3}}, said("Queued", "TimedOut", "late"), said("Queued", "NoRoom", "full")]


def some_pods(rng, name):
    group, shared = rng.choice(["", name, name]), rng.choice(QUIRKS)
    quirks = [rng.choice([shared, shared, rng.choice(QUIRKS)]) for _ in range(rng.randint(0, 4))]
    pods = [pod(f"{name}{number}", rng.randint(0, 3), group=group, **quirk) for number, quirk in enumerate(quirks)]
    return pods + [pod_group(name, rng.randint(1, 4), **rng.choice(GROUPS))] * (bool(group) and rng.random() < 0.9)


def some_cluster(rng):
    objects = [node(f"n{number}", 4, labels={"rack": str(number % 2)}) for number in range(3)]
    objects += [*local_volume("data", ["n1", "gone"]), running("base", 1, "n0")]
    for raw in (raw for name in "abc" for raw in some_pods(rng, name)):
        if raw["kind"] == "Pod" and rng.random() < 0.25:
            raw["spec"]["nodeName"] = f"n{rng.randrange(3)}"
        elif raw["kind"] == "Pod" and rng.random() < 0.5:
            raw = refused(raw, rng.choice(["no room", "nodeinfo not found"]))
        objects.append(aged(raw, rng.choice([1, 1000])))
    return objects


@pytest.mark.parametrize("seed", range(4))
def test_every_pod_that_waits_gets_a_reason(seed, installation):
    rng, healthy = random.Random(seed), installation.survey()
    for _ in range(25):
        objects = some_cluster(rng)
        snapshot = snapshot_of(*objects, survey=rng.choice([healthy, healthy, namespaced_survey()]))
        inquiry = Inquiry(snapshot)
        waiting = [raw["metadata"]["name"] for raw in objects if raw["kind"] == "Pod" and "nodeName" not in raw["spec"]]

        assert all(inquiry.pod("default", name).reasons for name in waiting)
        everything = inquiry.everything(None)
        assert all(each.reasons for each in everything)
        assert {name for each in everything for name in each.pods} == set(waiting)
        assert all(row["reason"] for row in gang_rows(snapshot, None) if row["members"] > row["bound"])
        assert all(fault.remedy for fault in examine(snapshot).faults)


@pytest.mark.parametrize("seed", range(4))
def test_fit_overbooks_no_node(seed, installation, tmp_path):
    rng, healthy, path = random.Random(seed), installation.survey(), tmp_path / "job.yaml"
    for _ in range(25):
        objects, new = some_cluster(rng), [pod("first", 1), *some_pods(rng, "x"), *some_pods(rng, rng.choice("ay"))]
        snapshot = snapshot_of(*objects, survey=healthy)
        path.write_text(yaml.safe_dump_all(new))

        forecasts = try_out(snapshot, read_submission([path], "default", snapshot)).forecasts

        specs = {raw["metadata"]["name"]: raw["spec"] for raw in (*objects, *new) if raw["kind"] == "Pod"}
        placed = {name: where for each in forecasts for name, where in each.placements.items()}
        victims = {victim.partition("/")[2] for each in forecasts for victim in each.victims}
        used, gained = Counter(), set()
        for name, spec in specs.items():
            gpus = int(spec["containers"][0]["resources"]["requests"].get(GPU, 0))
            used[placed.get(name) or spec.get("nodeName")] += gpus * (name not in victims)
            gained |= {placed[name]} if gpus and name in placed else set()
        assert all(used[name] <= 4 for name in gained)
