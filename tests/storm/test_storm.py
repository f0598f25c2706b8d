"""The invariants hold under any mix of features and faults, but for those that Gangway is known not to keep yet."""

import pytest

from tests.kit.storm.contests import CONTESTS, earning
from tests.kit.storm.findings import KNOWN_BROKEN, Check
from tests.kit.storm.run import play
from tests.kit.storm.script import FAULTS, FEATURES, Script, Step, script_of
from tests.kit.storm.shrink import shrink, story_of

SEEDS = [*range(30), 41, 42, 100, 1097, 5210, 5273, 6162, 6183, 10924, 20485]  # the later ones reach rare faults


def contest(name, seed=0, *traits):
    return Script(seed, CONTESTS[name].needs | {*traits}, (), name)


# When one of these passes, delete it. With the last of its check, take that out of KNOWN_BROKEN.
EXPECTED_TO_FAIL = [
    (Check.AGREES_BESIDE_CLAIMS, script_of(5026)),
    (Check.NOBODY_STARVES, contest("endless_pod_of_a_team_that_is_ahead")),
    (Check.NOBODY_STARVES, contest("long_job_after_short_ones")),
    (Check.NOBODY_STARVES, contest("deadline_that_does_not_bind")),
    (Check.NOTHING_IDLES, contest("gang_behind_its_own_endless_pod")),
    (Check.PROMISE_KEPT, contest("endless_pod_of_a_team_that_is_ahead")),
    (Check.PROMISE_KEPT, contest("deadline_that_does_not_bind")),
    (
        Check.HAS_DEVICES_AFTER_RESTART,
        script_of(7, ["devices", "extended resources", "scheduler restarts", "slow writes"]),
    ),
]


class StillBroken(AssertionError):
    pass


@pytest.mark.parametrize("seed", SEEDS)
def test_the_invariants_survive_a_storm(seed):
    script = script_of(seed)
    for finding in play(script).findings.unexpected():
        pytest.fail(story_of(shrink(script, finding.check), finding.check), pytrace=False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [contest.act.__name__ for contest in earning.CONTESTS])
def test_no_trick_earns_room_rank_or_immunity(name, seed):
    assert not play(contest(name, seed)).findings


def test_those_seeds_have_every_feature_and_fault():
    assert {trait for seed in SEEDS for trait in script_of(seed).traits} >= {*FEATURES, *FAULTS}


@pytest.mark.xfail(strict=True, raises=StillBroken)
@pytest.mark.parametrize(("check", "script"), EXPECTED_TO_FAIL, ids=lambda it: getattr(it, "name", None) or it.contest)
def test_the_checks_that_are_known_to_fail(check, script):
    findings = play(script).findings
    assert not findings.unexpected()
    if check in findings:
        raise StillBroken(findings[check])


def test_no_check_is_excused_without_a_test_that_fails():
    assert {check for check, _ in EXPECTED_TO_FAIL} == KNOWN_BROKEN


@pytest.mark.parametrize(
    ("count", "traits", "first"),
    [
        ("gang_backfilled", ["deadlines", "early claims"], 0),
        ("gang_restarted", ["degraded gangs restart", "controllers", "node changes"], 0),
        ("reclaimed", ["quotas", "devices"], 7),
    ],
)
def test_storms_reach_the_rarer_remedies(count, traits, first):
    assert any(play(script_of(seed, traits)).model.counts[count] for seed in range(first, first + 100))


def test_a_failure_is_shrunk_and_told(monkeypatch):
    monkeypatch.setattr("extender.engine.permit.commit.has_quorum", lambda gang, booking: True)
    steps = [Step(number, action) for number, action in enumerate(["add_lone_pods", "add_gang", "end_pod"] * 4)]
    script = shrink(Script(0, frozenset({"restarts", "teams"}), tuple(steps), "stream_of_small_work"), Check.QUORUM)
    assert (script.traits, [step.action for step in script.steps], script.contest) == (set(), ["add_gang"], None)
    *_, last = story = story_of(script, Check.QUORUM).splitlines()
    assert len(story) < 15 and last.startswith("This breaks invariant 1: all or nothing: g")
