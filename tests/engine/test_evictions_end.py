"""With fixed demand, a state is reached in which nobody is evicted, and no eviction has left a gang broken."""

import pytest

from extender.engine.preemption.victims import Victims
from extender.planning.victim_set import VictimGang
from tests.kit.fixed_demand import FixedDemand
from tests.kit.reference_model import Broken


@pytest.mark.parametrize("seed", [*range(5, 15), 42, 81])
def test_evictions_end(seed):
    FixedDemand(seed).run()


def test_some_storms_restart_a_gang():
    storms = map(FixedDemand, range(3, 40, 4))
    assert any(storm.run() and storm.model.counts["gang_restarted"] for storm in storms)


def equals_too(victims, priority, *rest, policy=Victims.policy, **named):
    return policy(victims, priority + 100, *rest, **named)


BREAKAGES = {
    "victims' priority": (Victims, "policy", equals_too, "evictions end", 6),
    "the scheduler's victims": (VictimGang, "can_spare", lambda gang, pods: True, "left broken", 14),
}


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_the_judge_finds_a_broken_mechanism(monkeypatch, mechanism):
    owner, name, broken, invariant, first_seed = BREAKAGES[mechanism]
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(Broken, match=invariant):
        for seed in range(first_seed, first_seed + 100):
            FixedDemand(seed).run()
