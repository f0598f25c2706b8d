"""Several teams under a seeded storm: no device idles for the order's sake, and the books match the API's objects."""

import random
from collections import Counter

import pytest

from extender.engine.admit.turns import Turns
from extender.engine.effects import Bind, Outcome, Result
from extender.memory.objects import GPU, node
from extender.objects import kinds
from tests.kit.sharing import quota
from tests.kit.teams import SharedModel

GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}


def storm(seed):
    dice, model = random.Random(seed), SharedModel({"claims": {"enabled": False}}, n0=4, n1=4)
    refusing = set()
    model.apply = lambda it: (
        Outcome(Result.REFUSED, "no") if isinstance(it, Bind) and it.target.name in refusing else model.api.apply(it)
    )
    for number in range(60):
        pods, name = list(model.api.objects(kinds.PODS)), f"{dice.choice('abc')}{number}"
        match dice.choice([*["submit"] * 6, *["end"] * 3, "delete", "refuse", "restart", "standby", "node", "quota"]):
            case "submit":
                model.submit(name, *[dice.randint(1, 2)] * dice.choice([1, 1, 2]), **dice.choice([{}, {}, GATED]))
            case "end" if model.running():
                model.end(dice.choice(model.running()))
            case "delete" if lone := [raw["metadata"] for raw in pods if "-" not in raw["metadata"]["name"]]:
                model.api.delete(kinds.PODS, *map(dice.choice(lone).get, ("namespace", "name")))
            case "refuse":
                refusing.add(name)
                model.submit(name, 1)
            case "restart":
                model.restart_extender()
            case "standby":
                model.engine.deactivate("the Lease is lost")
                model.engine.activate()
            case "node":
                model.add(node(f"n{number + 2}", 1))
            case "quota" if not model.api.get(kinds.ELASTIC_QUOTAS, name[0], "q"):
                model.add(quota(name[0], 2))
        model.advance(dice.choice([0, 0, 1, 15]))
    for name in refusing:
        model.api.delete(kinds.PODS, name[0], name)
    model.advance(700)
    judge(model)


def judge(model):
    free = {raw["metadata"]["name"]: int(raw["status"]["allocatable"][GPU]) for raw in model.api.objects(kinds.NODES)}
    used, waiting = Counter(), Counter()
    for raw in model.api.objects(kinds.PODS):
        gpus = int(raw["spec"]["containers"][0]["resources"]["requests"][GPU])
        if on := raw["spec"].get("nodeName"):
            free[on] -= gpus
            used[raw["metadata"]["namespace"]] += gpus
        else:
            waiting[raw["metadata"]["name"].partition("-")[0], gpus] += 1
    assert min(free.values()) >= 0 and not model.holds
    for (job, gpus), pods in waiting.items():
        assert sum(left // gpus for left in free.values()) < pods, f"devices idle while {job} waits"
    parts = model.engine.parts
    for namespace, usage in parts.usage.read():
        books = [parts.shares.use(team, GPU) for team in (namespace, f"{namespace}/q")]
        assert sum(each.devices for each in usage.meters.values()) == used[namespace]
        assert (sum(each.running for each in books), any(each.held for each in books)) == (used[namespace], False)
        assert usage.waiting.get(GPU, 0) == sum(n * gpus for (job, gpus), n in waiting.items() if job[0] == namespace)


@pytest.mark.parametrize("seed", range(4))
def test_storm(seed):
    storm(seed)


def test_the_judge_notices_gated_pods_that_get_no_turn(monkeypatch):
    monkeypatch.setattr(Turns, "visit", lambda turns, group: False)
    with pytest.raises(AssertionError, match="devices idle"):
        for seed in range(20):
            storm(seed)
