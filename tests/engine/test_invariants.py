"""The invariants hold under any interleaving of work and faults, and the test of that can fail."""

import pytest

from extender.engine.holds.revoke import Revoker
from extender.engine.permit import commit
from extender.engine.writes.nominator import Nominator
from tests.kit.constraint_fuzzer import ConstraintFuzzer
from tests.kit.fuzzer import Broken, Fuzzer

SEEDS = [*range(60), 440]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_invariants_survive_a_storm(seed):
    Fuzzer(seed).run()


@pytest.mark.parametrize("seed", range(40))
def test_nothing_breaks_or_leaks_under_all_constraints_and_sampling(monkeypatch, seed):
    for module in ("cluster.nodes", "engine.pods.candidate_nodes", "offline.scheduler") if seed % 2 else ():
        monkeypatch.setattr(f"extender.{module}.SMALLEST_SAMPLE", 2)
    ConstraintFuzzer(seed).run()


@pytest.mark.parametrize(
    ("owner", "name", "broken", "invariant"),
    [
        (commit, "has_quorum", lambda gang, reservation: bool(reservation.waiting_on_permit), "all or nothing"),
        (Revoker, "check", lambda self, node: self.cluster.ledger.disturbed.pop(node, None), "never overbook"),
        (Nominator, "wake", lambda self, pod, node="": None, "nothing waits in silence"),
    ],
    ids=["quorum check", "reservation check", "wake"],
)
def test_a_storm_finds_a_broken_mechanism(monkeypatch, owner, name, broken, invariant):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(Broken, match=invariant):
        for seed in SEEDS:
            Fuzzer(seed).run()
