"""Plays a script: its steps, then the calm, the questions and the contest."""

import traceback
from contextlib import ExitStack, suppress
from unittest.mock import patch

from tests.kit.model.spin_guard import Spinning
from tests.kit.storm import calm, questions
from tests.kit.storm.contests import CONTESTS
from tests.kit.storm.findings import Broken, Check, Findings
from tests.kit.storm.players import ACTIONS, admins
from tests.kit.storm.stage import Stage
from tests.kit.storm.tracer import Tracer

_SAMPLING_MODULES = ("ledger.nodes", "engine.pods.candidate_nodes", "simulate.scheduler")


def play(script, *, until=None, trace=False):
    """The stage afterwards, with its `findings` and its `story`. The run ends as soon as the check `until` fails."""
    stage = Stage(script, Findings(stop_at=lambda finding: finding.check is until))
    if trace:
        stage.story.aloud = True
        stage.model.plug(Tracer(stage.model))
    with ExitStack() as stack, suppress(Broken):
        for module in _SAMPLING_MODULES if stage.has("sampling") else ():  # as if the cluster were large
            stack.enter_context(patch(f"extender.{module}.SMALLEST_SAMPLE", 2))
        if script.dice("queue").random() < 0.3:  # as if the scheduler's queue were long
            stack.enter_context(patch("extender.engine.writes.nominator._LONG_QUEUE", 2))
        try:
            _play(stage)
        except Broken:
            raise
        except Spinning as error:
            stage.require(False, Check.NO_SPINNING, str(error))
        except Exception:
            stage.require(False, Check.NO_ERROR, traceback.format_exc(-4))
    return stage


def _play(stage):
    script = stage.script
    admins.set_up(stage)
    for step in script.steps:
        if (action := ACTIONS[step.action]).needs <= script.traits:
            dice = script.dice(step.number)
            # Stopping after a little work lets the next fault strike in the middle of a hold or a commit.
            pause = dice.choice([1, 3, 6, 12, 25, 400])
            action.act(stage, dice, step.number)
            stage.work(pause)
    calm.come_to_rest(stage)
    questions.ask(stage)
    calm.empty_the_cluster(stage)
    if script.contest and (contest := CONTESTS[script.contest]).needs <= script.traits:
        contest.act(stage, script.dice("contest"))
    calm.leave_nothing(stage)
    stage.history.judge()
