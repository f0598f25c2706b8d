"""Under random quotas no max is exceeded, only borrowed room is reclaimed, it does come back, and evictions end."""

import pytest

from extender.engine.quotas import lone_pods as quota_pods
from extender.engine.quotas.check import QuotaCheck
from extender.memory.objects import GPU
from extender.planning import victim_rights
from extender.planning.victim_set import VictimPolicy
from extender.quotas import accounts as quota_accounts
from extender.quotas.entitlement import QuotaTerms, entitled_levels
from tests.kit.quota_storm import RESOURCES, QuotaStorm, Team, Workload
from tests.kit.reference_model import Broken


@pytest.mark.parametrize("seed", range(6))
def test_quotas_hold(seed):
    QuotaStorm(seed).run()


def within_min_in_any_one(use, path, charge):
    """Volcano's rule."""
    return max(entitled_levels(use, path, (each,)) for each in charge)


ANY_ONE_RESOURCE = [
    (victim_rights, "entitled_levels", within_min_in_any_one),
    (quota_accounts, "entitled_levels", within_min_in_any_one),
    (victim_rights, "QuotaTerms", lambda *given: QuotaTerms(*given)._replace(contested=frozenset(RESOURCES))),
    (quota_pods, "entitled_copies", lambda *_: 1),
]
BREAKAGES = {
    "the entitlement rule": (ANY_ONE_RESOURCE, "only work within its min reclaims", 2),
    "the victim's min": ([(QuotaTerms, "may_take", lambda *_: True)], "below min|only work within", 0),
    "the veto on the scheduler": ([(VictimPolicy, "within_quotas", lambda *_: True)], "by the scheduler", 2),
    "the check": ([(QuotaCheck, "of_lone_pod", lambda *_: None)], "no max is exceeded", 0),
    "reclaim": ([(victim_rights, "entitled_levels", lambda *_: 0)], "borrowed room comes back", 6),
}


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_the_judge_finds_a_broken_mechanism(monkeypatch, mechanism):
    patches, invariant, first_seed = BREAKAGES[mechanism]
    for patch in patches:
        monkeypatch.setattr(*patch)
    with pytest.raises(Broken, match=invariant):
        for seed in range(first_seed, first_seed + 30):
            QuotaStorm(seed).run()


def rivals():
    """Two teams that are far below their mins in cpu each want more GPUs than there are."""
    storm = QuotaStorm(0, judges_victims=False)
    for team in "ab":
        storm.declare(team, Team({GPU: 2, "cpu": 40}, {GPU: 99}))
        storm.workloads.append(Workload(team, f"w{team}", 7, 0, {"gpus": 2, "cpu": 1, "priority": 0}))
    return storm


def test_evictions_end_only_because_entitlement_takes_every_resource(monkeypatch):
    assert rivals().come_to_rest() <= 1
    for patch in ANY_ONE_RESOURCE:
        monkeypatch.setattr(*patch)
    with pytest.raises(Broken, match="evictions end"):
        rivals().come_to_rest()
