"""The invariants hold under any mix of features and faults, but for those that Gangway is known not to keep yet."""

import pytest

from tests.kit.storm.contests import CONTESTS
from tests.kit.storm.findings import KNOWN_BROKEN, Check
from tests.kit.storm.run import play
from tests.kit.storm.script import FAULTS, FEATURES, Script, Step, script_of
from tests.kit.storm.shrink import shrink, story_of

SEEDS = range(30)
# A contest and a seed with which each fails. When one passes, take its check out of KNOWN_BROKEN.
EXPECTED_TO_FAIL = [
    (Check.NOBODY_STARVES, "endless_pod_of_a_team_that_is_ahead", 0),
    (Check.NOBODY_STARVES, "long_job_after_short_ones", 0),
    (Check.NOBODY_STARVES, "deadline_that_does_not_bind", 0),
    (Check.NOTHING_IDLES, "gang_behind_its_own_endless_pod", 0),
    (Check.NO_ROOM_EARNED, "large_members_after_a_cut_commit", 0),
    (Check.NO_RANK_EARNED, "jobs_as_missing_members", 0),
    *((Check.NO_IMMUNITY_EARNED, "borrower_that_will_not_go", seed) for seed in range(3)),
    (Check.IN_PROPORTION, "small_gang_that_repels_a_team", 0),
    (Check.IN_PROPORTION, "fragmented_work_that_comes_and_goes", 0),
    (Check.PROMISE_KEPT, "endless_pod_of_a_team_that_is_ahead", 0),
    (Check.PROMISE_KEPT, "deadline_that_does_not_bind", 0),
]


class StillBroken(AssertionError):
    pass


@pytest.mark.parametrize("seed", SEEDS)
def test_the_invariants_survive_a_storm(seed):
    script = script_of(seed)
    for finding in play(script).findings.unexpected():
        pytest.fail(story_of(shrink(script, finding.check), finding.check), pytrace=False)


def test_those_seeds_have_every_feature_and_fault():
    assert {trait for seed in SEEDS for trait in script_of(seed).traits} >= {*FEATURES, *FAULTS}


@pytest.mark.xfail(strict=True, raises=StillBroken)
@pytest.mark.parametrize(("check", "contest", "seed"), EXPECTED_TO_FAIL, ids=lambda each: getattr(each, "name", None))
def test_no_trick_breaks_an_invariant(check, contest, seed):
    findings = play(Script(seed, CONTESTS[contest].needs, (), contest)).findings
    assert not findings.unexpected()
    if check in findings:
        raise StillBroken(findings[check])


def test_no_check_is_excused_without_a_test_that_fails():
    assert {check for check, _, _ in EXPECTED_TO_FAIL} == KNOWN_BROKEN


@pytest.mark.parametrize(
    ("count", "traits"),
    [
        ("gang_backfilled", ["deadlines", "early claims"]),
        ("gang_restarted", ["degraded gangs restart", "controllers", "constraints", "node changes"]),
        ("reclaimed", ["quotas", "devices"]),
    ],
)
def test_storms_reach_the_rarer_remedies(count, traits):
    assert any(play(script_of(seed, traits)).model.counts[count] for seed in range(FIRST[count], 300))


def test_a_failure_is_shrunk_and_told(monkeypatch):
    monkeypatch.setattr("extender.engine.permit.commit.has_quorum", lambda gang, booking: True)
    steps = [Step(number, action) for number, action in enumerate(["add_lone_pods", "add_gang", "end_pod"] * 4)]
    script = shrink(Script(0, frozenset({"restarts", "teams"}), tuple(steps), "stream_of_small_work"), Check.QUORUM)
    assert (script.traits, [step.action for step in script.steps], script.contest) == (set(), ["add_gang"], None)
    *_, last = story = story_of(script, Check.QUORUM).splitlines()
    assert len(story) < 15 and last.startswith("This breaks invariant 1: all or nothing: g")
