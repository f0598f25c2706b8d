"""Drops steps, features and faults from a failing script while the same check still fails."""

from tests.kit.storm.run import play

_MOST_RUNS = 300


def shrink(script, check):
    runs = 0

    def fails(smaller):
        nonlocal runs
        runs += 1
        return runs <= _MOST_RUNS and check in play(smaller, until=check).findings

    before = None
    while script != before:
        before = script
        if script.contest and fails(smaller := script._replace(contest=None)):
            script = smaller
        script = _with_fewer_steps(script, fails)
        for trait in sorted(script.traits):
            if fails(smaller := script._replace(traits=script.traits - {trait})):
                script = smaller
    return script


def _with_fewer_steps(script, fails):
    size = len(script.steps)
    while size:
        for start in reversed(range(0, len(script.steps), size)):
            if fails(smaller := script._replace(steps=script.steps[:start] + script.steps[start + size :])):
                script = smaller
        size //= 2
    return script


def story_of(script, check):
    stage = play(script, until=check)
    settings = [f"{section}.{key}={value}" for section, its in stage.config.items() for key, value in its.items()]
    lines = (
        f"Seed {script.seed}, with {', '.join(sorted(script.traits)) or 'no feature and no fault'}.",
        f"Configuration: {' '.join(settings)}",
        stage.story,
        f"This breaks {stage.findings[check]}" if check in stage.findings else f"This time {check} held.",
    )
    return "\n".join(map(str, lines))
