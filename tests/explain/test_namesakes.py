"""A preemption is told of its victim, and not of a later pod that has the same name."""

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod, pod_group
from extender.objects.pods import format_time
from tests.explain.rig import NOW, aged, event, gangway, owned, owner, running


@pytest.fixture
def why(tmp_path):
    def ask(target, *objects):
        (tmp_path / "saved.yaml").write_text(yaml.safe_dump_all([aged(node("n1", 8), 0), *objects]))
        result = gangway("why", target, f"--snapshot={tmp_path / 'saved.yaml'}")
        assert result.exit_code == 0, result.output
        return result.output

    return ask


def member(uid, age):
    raw = aged(running("a-0", 1, "n1", group="a"), age)
    return raw | {"metadata": raw["metadata"] | {"uid": uid}}


RECORD = orjson.dumps({"at": format_time(NOW - 540), "victims": {"old": "default/a-0"}}).decode()
TRACES = {
    "an event": event(member("old", 900), "Preempted", "Evicted to make room for gang default/big", ago=540),
    "an event with no UID": event(pod("a-0"), "Preempted", "Evicted to make room for gang default/big", ago=540),
    "the preemptor's record": pod_group("big", 1, annotations={"gangway.dev/victims": RECORD}),
}
each_trace = pytest.mark.parametrize("trace", TRACES.values(), ids=TRACES)


@each_trace
@pytest.mark.parametrize("target", ["pod/a-0", "podgroup/a"])
def test_only_the_victim_itself_was_preempted(why, trace, target):
    victim = member("old", 900)
    victim["metadata"]["deletionTimestamp"] = format_time(NOW + 30)
    assert "by gang default/big, 9m ago" in why(target, pod_group("a", 1), victim, trace)
    assert "preempt" not in why(target, pod_group("a", 1), member("new", 60), trace).lower()


@each_trace
@pytest.mark.parametrize(("age", "is_told"), [(900, True), (60, False)])
def test_an_owner_that_made_both_pods_has_still_lost_one(why, trace, age, is_told):
    maker = aged(owner("StatefulSet", "a"), age)
    printed = why("sts/a", maker, pod_group("a", 1), owned(member("new", 60), maker), trace)
    assert ("StatefulSet default/a lost 1 pod to preemption" in printed) == is_told
