"""The invariants hold under any interleaving of work and faults, and the test of that can fail."""

import pytest

from extender.engine import committing
from extender.engine.overbooking import Overbooking
from extender.engine.waking import Waker
from tests.engine.storm import Broken, Storm
from tests.engine.wild_storm import WildStorm

SEEDS = [*range(60), 440]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_invariants_survive_a_storm(seed):
    Storm(seed).run()


@pytest.mark.parametrize("seed", range(40))
def test_nothing_breaks_or_leaks_under_all_constraints_and_sampling(monkeypatch, seed):
    for module in ("cluster.nodes", "engine.offer", "offline.scheduler") if seed % 2 else ():
        monkeypatch.setattr(f"extender.{module}.SMALLEST_SAMPLE", 2)
    WildStorm(seed).run()


@pytest.mark.parametrize(
    ("owner", "name", "broken", "invariant"),
    [
        (committing, "has_quorum", lambda gang, reservation: bool(reservation.held), "all or nothing"),
        (Overbooking, "check", lambda self, node: self._world.ledger.disturbed.pop(node, None), "never overbook"),
        (Waker, "wake", lambda self, pod, node="": None, "nothing waits in silence"),
    ],
    ids=["quorum check", "reservation check", "wake"],
)
def test_a_storm_finds_a_broken_mechanism(monkeypatch, owner, name, broken, invariant):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(Broken, match=invariant):
        for seed in SEEDS:
            Storm(seed).run()
