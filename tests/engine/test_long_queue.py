"""Behind a long queue, work grows with what changed. Decisions and writes are counted, and nothing is timed."""

from collections import Counter

import pytest

from extender.engine.admit.decide import Decider
from extender.engine.effects import RecordEvent
from extender.engine.informer import Informer
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import GATED, mounting
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.model import Model
from tests.kit.model.part import Part
from tests.kit.rigs.devices import Rig

TEAMS = [f"team{number}" for number in range(4)]


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: (counts.update([name]), real(*arguments))[1])

    count(Decider, "decide")
    count(Informer, "store")
    return counts


def owned(raw, kind="Job"):
    name = raw["metadata"]["name"]
    owner = {"apiVersion": "batch/v1", "kind": kind, "name": name, "uid": f"of-{name}", "controller": True}
    raw["metadata"]["ownerReferences"] = [owner]
    return raw


def jobs(count, gpus=1, **spec):
    return [owned(pod(f"job{number}", gpus, namespace=TEAMS[number % 4], **GATED, **spec)) for number in range(count)]


def gangs(count):
    for number in range(count):
        name, team = f"gang{number}", TEAMS[number % 4]
        yield pod_group(name, 2, namespace=team)
        yield from (pod(f"{name}-{member}", 1, namespace=team, group=name, **GATED) for member in range(2))


QUEUES = {
    "jobs": jobs,
    "gangs": gangs,
    "over their quota": lambda count: [*(quota(team, 0, 0) for team in TEAMS), *jobs(count)],
    "with a limit that cannot be read": lambda count: jobs(count, annotations={"gangway.dev/time-limit": "soon"}),
    "without their volume": lambda count: jobs(count, volumes=mounting("typo")),
}


def full(config=None):
    model = Model(config, n1=8)
    for number in range(8):
        model.run(f"old{number}", 1, "n1")
    return model


@pytest.mark.parametrize("queue", QUEUES)
def test_a_pod_that_ends_costs_no_more_decisions_behind_a_longer_queue(calls, queue):
    def decisions(count):
        model = full()
        model.add(*QUEUES[queue](count))
        model.advance(1)
        calls.clear()
        model.remove("old0", "old1")
        return calls["decide"], len(model.bound())

    short, long = decisions(80), decisions(320)
    assert long == short
    assert long[0] <= 20


def test_a_quiet_minute_with_consolidation_costs_no_more_behind_a_longer_queue(calls):
    def decisions(count):
        model = Model({"preemption": {"consolidate": True}}, n1=8, n2=8)
        model.run("left", 6, "n1")
        model.run("right", 6, "n2")
        model.add(*jobs(count, gpus=4))
        model.advance(70)
        calls.clear()
        model.advance(60)
        return calls["decide"]

    assert 0 < decisions(400) <= 1.5 * decisions(100)


def test_a_new_template_outdates_only_the_pods_that_name_it(calls):
    rig = Rig(n1=1)
    for number in range(30):
        rig.add(dra.template(f"t{number}", dra.request(2)), dra.pod(f"p{number}", f"t{number}"))
    calls.clear()
    rig.add(dra.template("another", dra.request(1)))
    assert calls["store"] == 0


def test_a_new_claim_has_only_its_own_users_decided_again(calls):
    model = full()
    model.add(*(pod(f"p{number}", 1, **GATED, volumes=mounting(f"claim{number}")) for number in range(80)))
    model.advance(1)
    calls.clear()
    model.add({"metadata": {"name": "claim7"}, "spec": {}}, kind=kinds.VOLUME_CLAIMS)
    model.advance(0.2)
    assert calls["decide"] == 1


class Messages(Part):
    """Counts the times that a pod's message changes, each of which is a write by the scheduler."""

    def __init__(self, model):
        super().__init__(model)
        self.changes, self._last = 0, dict(model.failures)

    def before_step(self):
        self.changes += sum(self._last.get(uid, text) != text for uid, text in self.model.failures.items())
        self._last = dict(self.model.failures)


def ungated_sweep(pods):
    """The other team has had nothing, and is last in the scheduler's queue."""
    model = full()
    model.add(*(pod(f"sweep{number}", 1) for number in range(pods)))
    model.add(pod("late", 1, namespace="other"))
    model.advance(5)
    return model


def stall(monkeypatch, model):
    """The scheduler tries no pod."""
    monkeypatch.setattr(model, "_schedule_one", lambda: False)
    monkeypatch.setattr(model, "_deadlines", lambda: [model.engine.next_deadline()])


def test_a_turn_changes_no_other_pods_message():
    model = ungated_sweep(60)
    messages = model.plug(Messages(model))
    model.remove("old0")
    model.advance(2)
    assert model.bound("late") == {"late": "n1"}
    assert messages.changes <= 2


@pytest.mark.parametrize(("pods", "minor", "nominated"), [(5, 34, False), (60, 34, True), (60, 33, False)])
def test_a_turn_is_nominated_in_a_long_queue_where_a_withdrawal_wakes_the_others(monkeypatch, pods, minor, nominated):
    model = ungated_sweep(pods)
    model.engine.parts.cluster.minor = minor
    stall(monkeypatch, model)
    model.remove("old0")
    assert model.nominations() == ({"late": "n1"} if nominated else {})


def test_a_turn_outlasts_a_slow_round_of_the_scheduler(monkeypatch):
    model = ungated_sweep(500)
    with monkeypatch.context() as stalled:
        stall(stalled, model)
        model.remove("old0")
        model.advance(18)
    model.advance(1)
    assert model.bound("late") == {"late": "n1"}


def test_a_turn_ends_soon_after_the_scheduler_has_refused_the_pod(monkeypatch):
    model = ungated_sweep(500)
    feasible = model.feasible
    monkeypatch.setattr(model, "feasible", lambda pod: feasible(pod) & (pod.name != "late"))
    model.remove("old0")
    model.advance(13)
    assert list(model.bound("sweep")) == ["sweep0"]


def test_a_newcomer_has_its_place_before_the_scheduler_has_come_to_it(monkeypatch):
    model = full()
    model.add(*(pod(f"sweep{number}", 1) for number in range(60)))
    stall(monkeypatch, model)
    model.add(pod("late", 1, namespace="other"))
    model.advance(1)
    model.remove("old0")
    assert model.nominations() == {"late": "n1"}


def test_deleting_each_pod_in_its_turn_keeps_no_room_idle(monkeypatch):
    model = ungated_sweep(60)
    stall(monkeypatch, model)
    model.add(pod("later", 1, namespace="other"))
    model.advance(1)
    model.remove("old0")
    model.api.delete(kinds.PODS, "other", "late")
    model.advance(1)
    assert model.nominations() == {"sweep0": "n1"}


@pytest.mark.parametrize(("minor", "is_woken"), [(29, True), (34, False)])
def test_an_older_scheduler_is_sent_to_the_next_pod_when_a_nominee_is_deleted(monkeypatch, minor, is_woken):
    model = ungated_sweep(60)
    model.engine.parts.cluster.minor = minor
    stall(monkeypatch, model)
    model.remove("old0")
    model.api.delete(kinds.PODS, "other", "late")
    model.advance(1)
    assert ("gangway.dev/wake" in model.get("sweep0")["metadata"].get("annotations", {})) == is_woken


def test_a_pod_from_before_the_gate_is_not_overtaken_by_its_teams_gated_ones():
    model = full()
    model.add(owned(pod("first", 1)))
    model.advance(2)
    model.add(owned(pod("second", 1, **GATED)))
    model.remove("old0")
    model.advance(2)
    assert (model.bound("first"), model.bound("second")) == ({"first": "n1"}, {})


def test_every_gated_pod_gets_its_event_and_few_wait_to_be_written():
    model = Model()
    model.add(node("n1", 1))
    model.run("old", 1, "n1")
    model.writes_stalled = True
    model.add(*jobs(150), *(pod(f"sweep{number}", 1, **GATED) for number in range(300)))
    assert sum(isinstance(write, RecordEvent) for write in model.unwritten) == 100

    model.writes_stalled = False
    model.advance(1)
    assert len(model.events()) == len({event.target for event in model.events()}) == 450
