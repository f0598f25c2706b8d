"""The invariants hold under any interleaving of work and faults, and the test of that can fail."""

import re

import pytest

from extender.cluster.scenario import Scenario
from extender.engine.effects import RecordEvent
from extender.engine.engine import Engine
from extender.engine.holds.revoke import Revoker
from extender.engine.permit import commit
from extender.engine.preemption.victims import Victims
from extender.engine.writes.nominator import Nominator
from extender.gangs.declaration import Declaration
from extender.planning.victim_set import VictimPolicy, VictimSet
from extender.planning.victims import Eviction, _VictimSearch
from tests.kit.constraint_fuzzer import ConstraintFuzzer
from tests.kit.fuzzer import Fuzzer
from tests.kit.reference_model import Broken, ReferenceModel
from tests.kit.role_fuzzer import RoleFuzzer

# A wrong plural, a sentence with no subject, and one that repeats its code.
ILL_WORDED = re.compile(r"(?<!of )\b1 (members|nodes|pods)\b|\bmember [\w-]+, \w+-\d|: (is|has|are) |^(\w+): \3\b")


@pytest.mark.parametrize("seed", [*range(25), 29])
def test_the_invariants_survive_a_storm(seed):
    Fuzzer(seed).run()


@pytest.mark.parametrize("seed", [*range(40), 93, 208, 1361, 1371, 1865])
def test_the_invariants_survive_all_constraints_and_sampling(seed):
    (fuzzer := ConstraintFuzzer(seed)).run()
    for event in fuzzer.model.events():
        assert not ILL_WORDED.search(f"{event.reason}: {event.text}"), event


@pytest.mark.parametrize("seed", range(8))
def test_the_invariants_hold_for_every_role(seed):
    RoleFuzzer(seed).run()


def any_member_is_a_quorum(gang, booking):
    return bool(booking.waiting_on_permit)


def ignore_disturbance(revoker, node):
    revoker.cluster.ledger.disturbed.pop(node, None)


def spare_the_needed(search, found, units):
    yield 1
    return Eviction(found, [pod for unit in units[1:] or units for pod in unit])


def any_priority(victims, priority, *rest, policy=Victims.policy, **named):
    return policy(victims, priority + 100, *rest, **named)


def room_alone(model, pod):
    return Scenario(model.view).room.fits(pod.requests)


def chatter(engine, activate=Engine.activate):
    def again():
        for pod in engine.parts.cluster.pods.values():
            engine.parts.outbox.emit(RecordEvent(pod.ref, "Still", "here"))
        engine.parts.timers.at("chatter", engine.parts.timers.now() + 5, again)

    activate(engine)
    again()


def nothing(*_, **__):
    return None


def never_at_rest(engine, step=Engine.step):
    return step(engine) or True


# What to replace and by what, the invariant that then fails, and a storm that shows it.
BREAKAGES = {
    "quorum check": (commit, "has_quorum", any_member_is_a_quorum, "all or nothing", Fuzzer, 0),
    "booking check": (Revoker, "check", ignore_disturbance, "never overbook", Fuzzer, 93),
    "wake": (Nominator, "wake", nothing, "nothing waits in silence", Fuzzer, 0),
    "rest": (Engine, "step", never_at_rest, "no spinning", Fuzzer, 0),
    "victims' gangs": (VictimSet, "_would_end", nothing, "below its minimum", Fuzzer, 0),
    "victims' priority": (Victims, "policy", any_priority, "not of lower priority", Fuzzer, 7),
    "plan without the victims": (_VictimSearch, "_spare_the_unneeded", spare_the_needed, "for nothing", Fuzzer, 0),
    "filters": (ReferenceModel, "feasible", room_alone, "every Binding is feasible", ConstraintFuzzer, 1),
    "roles": (Declaration, "_with_roles", lambda _, spec, said: spec, "every role or nothing", RoleFuzzer, 1),
    "silence": (Engine, "activate", chatter, "writes in a quiet cluster", Fuzzer, 0),
    "budgets": (VictimPolicy, "budgets_of", lambda policy, pod: [], "a budget was broken", ConstraintFuzzer, 5),
}


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_a_storm_finds_a_broken_mechanism(monkeypatch, mechanism):
    owner, name, broken, invariant, storm, first_seed = BREAKAGES[mechanism]
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(Broken, match=invariant):
        for seed in range(first_seed, first_seed + 200):
            storm(seed).run()
