"""The invariants hold while claims stand and work is backfilled around them."""

import pytest

from tests.kit.deadline_fuzzer import ConstraintDeadlineFuzzer, DeadlineFuzzer


@pytest.mark.parametrize("storm", [DeadlineFuzzer, ConstraintDeadlineFuzzer])
def test_the_invariants_survive_storms_with_deadlines(storm):
    backfilled = 0
    for seed in range(4):
        each = storm(seed)
        each.run()
        backfilled += each.model.counts["gang_backfilled"]
    assert backfilled
