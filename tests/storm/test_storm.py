"""The invariants hold under any mix of features and faults."""

import pytest

from tests.kit.storm.contests import CONTESTS
from tests.kit.storm.findings import Check
from tests.kit.storm.run import play
from tests.kit.storm.script import DRAWN_APART, FAULTS, FEATURES, Script, Step, script_of
from tests.kit.storm.shrink import shrink, story_of


def without(features, *seeds):
    return [script_of(seed, script_of(seed).traits - set(features)) for seed in seeds]


# These reach rare faults.
PINNED = without(DRAWN_APART, 41, 42, 100, 1097, 5210, 5273, 6162, 6183, 10924, 20485)
PINNED += without(["gate policy"], 50107, 50226, 50295, 50336)
PINNED += [script_of(7, ["devices", "extended resources", "scheduler restarts", "slow writes"])]
PINNED += map(
    script_of, (80077, 100057, 100076, 100112, 100285, 100354, 100549, 100849, 101247, 101517, 102376, 102486)
)
PINNED += map(script_of, (104283,))
SCRIPTS = [*map(script_of, range(30)), *PINNED]


def contest(name, seed=0, *traits):
    return Script(seed, CONTESTS[name].needs | {*traits}, (), name)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.seed)
def test_the_invariants_survive_a_storm(script):
    for finding in play(script).findings.values():
        pytest.fail(story_of(shrink(script, finding.check), finding.check), pytrace=False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CONTESTS)
def test_the_invariants_survive_a_contest(name, seed):
    traits = [(), ("deadlines", "gates", "liar"), ("devices", "node changes", "restarts")][seed]
    assert not play(contest(name, seed, *traits)).findings


def test_those_seeds_have_every_feature_and_fault():
    assert {trait for script in SCRIPTS for trait in script.traits} >= {*FEATURES, *DRAWN_APART, *FAULTS}


@pytest.mark.parametrize(
    ("count", "traits", "first"),
    [
        ("gang_backfilled", ["deadlines", "early claims"], 0),
        ("gang_restarted", ["degraded gangs restart", "controllers", "node changes"], 0),
        ("rotated", ["interruptible"], 0),
        ("loan_recalled", ["interruptible", "reservations"], 0),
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
