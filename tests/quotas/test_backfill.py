"""Backfill under enforced quotas. Users of KAI and Volcano ask for it: large jobs starve there, or devices idle."""

import pytest

from tests.kit.rigs.quotas import Sharing

MINUTE = 60


def claimed_for_a(**teams):
    """n1 is claimed for all its 8 GPUs, which A is entitled to. Its last pod has no quota, and an hour left."""
    model = Sharing(n1=8)
    model.quotas(a=(8, 8), **teams)
    (last,) = model.submit("other", 2, activeDeadlineSeconds=65 * MINUTE)
    (member,) = model.submit_gang("a", "large", [8])
    model.advance(5 * MINUTE + 1)
    assert model.gang_reason("a", "large")["evidence"]["claimedNodes"] == "n1"
    return model, last, member


def submit(model, how, gpus, minutes):
    spec = {"activeDeadlineSeconds": minutes * MINUTE} if minutes else {}
    (name,) = model.submit_gang("b", "guest", [gpus], **spec) if how == "gang" else model.submit("b", gpus, **spec)
    model.play()
    return name


@pytest.mark.parametrize("how", ["gang", "lone pod"])
@pytest.mark.parametrize(("minutes", "runs"), [(20, True), (90, False), (None, False)])
def test_a_borrower_uses_the_idle_gpus_of_a_drain_only_if_it_ends_in_time(how, minutes, runs):
    model, last, _ = claimed_for_a(b=(0, 8))
    guest = submit(model, how, 4, minutes)
    assert (model.running().get("b"), model.evicted) == (4 if runs else None, [])
    model.end(*[guest] * runs, last)
    model.play()
    assert model.running() == {"a": 8}


@pytest.mark.parametrize("how", ["gang", "lone pod"])
def test_backfill_keeps_to_the_max(how):
    model, _, _ = claimed_for_a(b=(0, 2))
    submit(model, how, 4, 20)
    assert model.running() == {"other": 2}


def test_a_claim_ends_when_its_quota_no_longer_allows_it():
    model, _, _ = claimed_for_a(b=(0, 8))
    model.set_quota("a", min=4, max=4)
    submit(model, "lone pod", 4, None)
    assert model.running() == {"other": 2, "b": 4}
