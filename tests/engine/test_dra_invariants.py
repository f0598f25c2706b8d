"""The invariants hold for pods that ask by claims, and the test of that can fail."""

import pytest

from extender.dra.claims import ResourceClaim
from extender.engine.admit.checks import UncountedDevices
from extender.engine.pods.stranded_claims import StrandedClaims
from extender.rules.dynamic_resources import DynamicResources
from tests.kit.dra.fuzzer import DeviceFuzzer
from tests.kit.reference_model import Broken


@pytest.mark.parametrize("seed", range(10))
def test_the_invariants_survive_a_storm_of_claims(seed):
    DeviceFuzzer(seed).run()


def nothing(*_):
    return None


even_if_reserved = property(lambda claim: claim.allocation and claim.by_scheduler)
even_if_by_hand = property(lambda claim: claim.allocation and not claim.reserved_for)

# What to replace and by what, the invariant that then fails, and a storm that shows it.
BREAKAGES = {
    "clearing": (StrandedClaims, "_deallocate", nothing, "the devices of claim", 4),
    "unreserving": (StrandedClaims, "is_reserved_for", nothing, "the devices of claim", 2),
    "reservations": (ResourceClaim, "idle", even_if_reserved, "no reserved claim is cleared", 2),
    "finalizer": (ResourceClaim, "idle", even_if_by_hand, "no foreign claim is cleared", 4),
    "turns": (UncountedDevices, "objection", nothing, "one gang that is not modelled", 4),
    "doubt": (DynamicResources, "doubt", nothing, "evicts for", 11),
}


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_a_storm_of_claims_finds_a_broken_mechanism(monkeypatch, mechanism):
    owner, name, broken, invariant, first_seed = BREAKAGES[mechanism]
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(Broken, match=invariant):
        for seed in range(first_seed, first_seed + 200):
            DeviceFuzzer(seed).run()
