"""When the gate's policy is switched on and off, at what cost, and whose gates Gangway takes off."""

from itertools import pairwise

import pytest

from extender.engine.effects import Annotate, Outcome, Result, Ungate
from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.kit.builders.constraints import GATED
from tests.kit.model import Model
from tests.kit.model.gate_policy import CONFIG, INSTALLATION, MARK, GatePolicy
from tests.kit.model.part import Part
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import gates_of


class Writes(Part):
    def __init__(self, model):
        super().__init__(model)
        self.to_the_switch = []

    def after_write(self, write):
        if write.target.kind == kinds.GATE_SWITCHES:
            self.to_the_switch.append(self.model.clock.now)


def full_cluster(names=("gangway",), **gate):
    model = Model({"gate": CONFIG | gate}, n1=1)
    model.policy, model.writes = model.plug(GatePolicy(model, names)), model.plug(Writes(model))
    model.run("busy", 1, "n1")
    return model


def submit(model, prefix, count, namespace="default", **spec):
    model.add(*(pod(f"{prefix}{number}", 1, namespace=namespace, **spec) for number in range(count)))
    model.advance(0.05)


def gated(model):
    return sorted(name_of(raw) for raw in model.api.objects(kinds.PODS) if gates_of(raw))


def test_the_sixteenth_waiting_pod_gates_the_namespaces_that_have_one_and_no_other():
    model = full_cluster()
    submit(model, "a", 14)
    submit(model, "b", 1, "b")
    model.advance(60)
    assert model.writes.to_the_switch == []

    submit(model, "last", 1)  # it joins like pods, and so gets no verdict of its own

    assert model.policy.listed == {"default", "b"}
    submit(model, "new", 1)
    submit(model, "first", 1, "c")
    assert gated(model) == ["new0"]
    model.advance(1)
    assert model.policy.listed == {"default", "b", "c"}


def test_members_count_once_their_gang_is_complete():
    model = full_cluster()
    model.gang("g", [1] * 16, minimum=17)
    model.advance(60)
    assert not model.policy.listed
    model.add(pod("g17", 1, group="g"))
    model.advance(0.05)
    assert model.policy.listed == {"default"}


@pytest.mark.parametrize("spec", [{}, GATED])
def test_a_burst_that_fits_does_not_count(spec):
    model = full_cluster()
    model.add(node("wide", 100, cpu=100))
    submit(model, "a", 50, **spec)
    model.gang("g", [1] * 50, **spec)
    model.advance(60)
    assert (len(model.bound()), model.writes.to_the_switch) == (101, [])


def test_a_namespace_is_let_off_after_its_last_pod_and_all_are_when_the_queue_is_short():
    model = full_cluster()
    submit(model, "a", 16)
    submit(model, "b", 1, "b")
    model.advance(1)
    for namespace, name, left in (("b", "b0", {"default"}), ("default", "a7", set())):
        before = model.policy.listed
        model.api.delete(kinds.PODS, namespace, name)
        model.advance(9)
        assert model.policy.listed == before
        model.advance(2)
        assert model.policy.listed == left


def test_a_queue_that_comes_and_goes_costs_no_write():
    model = full_cluster()
    submit(model, "a", 16)
    for number in range(15):
        model.remove(f"a{number}")
        model.advance(3)
        submit(model, f"again{number}-", 1)
        model.advance(1)
    assert len(model.writes.to_the_switch) == 1


def test_it_writes_at_most_four_times_a_second_and_lists_the_longest_queues(monkeypatch):
    monkeypatch.setattr("extender.engine.gate.switching.MOST_NAMESPACES", 10)
    model = full_cluster(minWaitingPods=1)
    for number in range(40):
        submit(model, f"p{number}-", 3 if number % 4 == 0 else 1, f"team{number}")
    model.advance(1)
    times = model.writes.to_the_switch
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.249
    assert model.policy.listed == {f"team{number}" for number in range(0, 40, 4)}


@pytest.mark.parametrize("text", [None, "", "[]", "{", '{"default":"soon"}', '{"other":"2020-01-01T00:00:00Z"}'])
def test_an_edit_is_undone(text):
    model = full_cluster()
    submit(model, "a", 16)
    right = model.policy.text
    model.policy.edit(text)
    model.advance(1)
    assert model.policy.text == right


def test_a_new_leader_keeps_what_is_right_and_drops_the_rest():
    model = full_cluster()
    submit(model, "a", 16)
    right = model.policy.text
    model.restart_extender()
    model.advance(60)
    assert (model.policy.text, len(model.writes.to_the_switch)) == (right, 1)

    model.api.delete(kinds.PODS, "default", "a0")
    model.restart_extender()
    model.advance(11)
    assert not model.policy.listed


def test_a_refused_write_is_tried_again_slowly_and_a_new_switch_is_written_at_once():
    model = full_cluster()
    apply = model.apply
    model.apply = lambda write: Outcome(Result.REFUSED, "forbidden") if isinstance(write, Annotate) else apply(write)
    submit(model, "a", 16)
    model.advance(35)
    assert len(model.writes.to_the_switch) == 4
    model.apply = apply
    model.advance(10)
    assert model.policy.listed == {"default"}

    model.policy.install_switch()
    model.advance(1)
    assert model.policy.listed == {"default"}


def test_without_a_policy_nothing_is_read_or_counted():
    engine = Model().engine
    hooks = engine.parts.hooks
    assert kinds.GATE_SWITCHES not in engine.kinds
    assert not [each for each in (*hooks.waits, *hooks.pod_changed) if ".gate." in each.__module__]


def test_the_pods_of_a_name_that_is_no_longer_served_lose_only_the_gates_of_our_own_policy():
    model = full_cluster(names=("gangway", "volcano"))
    submit(model, "a", 16)
    model.engine.deactivate("a rollout")
    submit(model, "before", 20, scheduler="volcano")
    submit(model, "foreign", 1, scheduler="volcano", annotations={MARK: "second/gangway"}, **GATED)
    submit(model, "own", 1, scheduler="volcano", **GATED)
    assert len(gated(model)) == 22
    apply = model.apply
    model.apply = lambda write: Outcome(Result.FAILED, "500") if isinstance(write, Ungate) else apply(write)

    model.restart_extender()
    submit(model, "during", 1, scheduler="volcano")
    model.apply = apply
    model.advance(6)

    assert gated(model) == ["foreign0", "own0"]


def test_a_forged_mark_earns_no_turn_and_no_warning():
    model = full_cluster()
    submit(model, "honest", 1, **GATED)
    model.advance(1)
    submit(model, "forger", 1, annotations={MARK: INSTALLATION}, **GATED)
    model.remove("busy")
    model.advance(5)
    assert (list(model.bound()), gated(model)) == (["honest0"], ["forger0"])
    assert not model.events("UnknownAnnotation")
