"""Like gangs share one diagnosis, and it must read as if each had had its own."""

import pytest

from extender.engine.admit.causes import Causes
from extender.memory.objects import GPU
from tests.kit.model import Model

GANGS = {
    "plain": {"gpus": [2, 2]},
    "larger": {"gpus": [2, 2, 2]},
    "with-spares": {"gpus": [2, 2, 2], "minimum": 2},
    "launcher": {"gpus": [0, 4, 4]},
    "launcher-last": {"gpus": [4, 4, 0]},
    "too-large": {"gpus": [1, 16]},
    "sum": {"gpus": [1], "group": {"minResources": {GPU: 3}}},
    "larger-sum": {"gpus": [1], "group": {"minResources": {GPU: 30}}},
    "elsewhere": {"gpus": [2, 2], "nodeSelector": {"pool": "none"}},
}


def reasons():
    model = Model(n1=4, n2=4)
    model.run("filler1", 3, "n1")
    model.run("filler2", 3, "n2")
    for team in "ab":
        for name, given in GANGS.items():
            model.gang(f"{team}-{name}", **given)
    return {name: model.reason(name) for name in (f"{team}-{name}" for team in "ab" for name in GANGS)}


def test_a_shared_cause_is_the_one_that_the_gang_would_have_been_given(monkeypatch):
    worked_out, work_out = [], Causes.work_out
    monkeypatch.setattr(Causes, "work_out", lambda *given: worked_out.append(given[1].key.name) or work_out(*given))
    shared = reasons()
    assert set(worked_out) == {f"a-{name}" for name in GANGS}
    monkeypatch.setattr(Causes, "of_its_kind", lambda *_: None)
    assert shared == reasons()


@pytest.mark.parametrize(("selector", "helps"), [({}, True), ({"kubernetes.io/hostname": "n1"}, False)])
def test_more_nodes_help_a_gang_behind_another_only_if_it_could_use_them(selector, helps):
    model = Model(n1=2)
    model.writes_stalled = True
    model.gang("a", [1, 1])
    model.gang("b", [1, 1], nodeSelector=selector)
    reason = model.reason("b")
    assert reason["code"] == "Queued"
    assert reason["evidence"]["moreNodesWouldHelp"] == ("add nodes" in reason["remedy"]) == helps
