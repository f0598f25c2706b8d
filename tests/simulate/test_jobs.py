"""`gangway simulate --jobs`, and what the engine promises in a replay."""

import random

import orjson
import pytest
from click.testing import CliRunner

from extender.cli import main
from extender.config import parse_config
from extender.engine.calendar.lending import Lending
from extender.engine.engine import Engine
from extender.simulate.job_replay import replay_jobs
from extender.simulate.jobs import TraceJob
from extender.simulate.trace import TraceNode

HEADER = "name,team,members,submit_time,duration,deadline"
# Both nodes are claimed for `wide` from 400 s on. Only `short` will have ended when `first` must.
LOG = ["first,a,1,0,3000,3600", "wide,a,2,100,100,600", "long,a,1,500,50,7200", "short,a,1,600,5,600"]


@pytest.fixture
def simulate(tmp_path):
    def run(rows, *flags, header=HEADER, gpus=1):
        (tmp_path / "nodes.csv").write_text("cpu_milli,memory_mib,gpu\n" + f"8000,8192,{gpus}\n" * 2)
        (tmp_path / "jobs.csv").write_text("\n".join([header, *rows]))
        files = ["--nodes", tmp_path / "nodes.csv", "--jobs", tmp_path / "jobs.csv"]
        return CliRunner().invoke(main, ["simulate", *map(str, [*files, *flags])], catch_exceptions=False)

    return run


def means(result):
    assert result.exit_code == 0, result.output
    (only,) = orjson.loads(result.stdout)["strategies"]
    return only["mean"]


def test_the_figures_are_those_of_the_schedule_worked_out_on_paper(simulate):
    figures = means(simulate(reversed(LOG), "-o", "json"))
    assert figures["meanWaitSeconds"] == pytest.approx((2900 + 2600) / 4, abs=1)
    assert figures["meanBoundedSlowdown"] == pytest.approx((1 + 30 + 53 + 1) / 4, abs=0.1)
    assert figures["longestWaitSeconds"] == pytest.approx(2900, abs=1)
    assert (figures["jobsToldBy"], figures["jobsLaterThanTold"], figures["jobsNeverStarted"]) == (2, 0, 0)


def test_the_table_and_the_plot(simulate, tmp_path):
    result = simulate(LOG, "--plot", tmp_path / "jobs.svg")
    assert result.stdout.startswith("2 nodes, 2 GPUs; 4 jobs at their own times")
    assert 'of 2 claimants told "by" when, 0 started later' in result.stdout
    assert "<svg" in (tmp_path / "jobs.svg").read_text()


def test_only_three_columns_are_needed_and_members_may_have_several_gpus(simulate):
    header, rows = "members,submit_time,duration,num_gpu", ["2,0,100,8", "16,0,100,", "3,0,100,8"]
    result = simulate(rows, "-o", "json", header=header, gpus=8)
    assert (round(means(result)["longestWaitSeconds"]), means(result)["jobsNeverStarted"]) == (100, 1)
    assert "1 of 3 jobs would not fit an empty cluster" in result.stderr


def test_a_job_is_cut_at_its_deadline(simulate):
    assert round(means(simulate(["a,t,2,0,900,60", "b,t,2,0,1,"], "-o", "json"))["longestWaitSeconds"]) == 60


def test_one_flag_makes_every_job_interruptible(simulate):
    header, rows = "members,submit_time,duration,priority", ["2,0,5000,-1", "2,1000,100,"]
    figures = means(simulate(rows, "--interruptible", "-o", "json", header=header))
    assert figures["longestWaitSeconds"] == pytest.approx(400, abs=2)
    assert "restarts after an eviction: 1;" in simulate(rows, header=header).stdout


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (["a,t,0,0,1,1"], [], "line 2: members is 0"),
        (["a,t,1,0,2h,1"], [], "line 2: duration is '2h'"),
        (["a,t,1,0,1,-1"], [], "line 2: deadline is '-1'"),
        (["a,t,1,0,1,1", "b,t,1,1700000000000,1,1"], [], "span over 100 years"),
        (LOG, ["--load", "90"], "--load does not go with --jobs"),
        (LOG, ["--pods", __file__], "either --pods or --jobs"),
    ],
)
def test_bad_input_names_its_cause(simulate, rows, flags, message):
    result = simulate(rows, *flags)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("deadline", ["", "{}"])
def test_time_in_which_nothing_happens_costs_next_to_nothing(simulate, monkeypatch, deadline):
    steps, step = [], Engine.step
    monkeypatch.setattr(Engine, "step", lambda engine: steps.append(1) or step(engine))
    years = 5 * 365 * 86400
    rows = ["past,t,1,0,60,", f"a,t,1,100,{years},{deadline.format(years)}", "b,t,2,101,1,", f"c,t,2,{3 * years},1,"]
    assert means(simulate(rows, "-o", "json"))["longestWaitSeconds"] == pytest.approx(years, abs=2)
    assert len(steps) < 1000


def replay_at_random(seed):
    dice, jobs, time = random.Random(seed), [], 0
    for number in range(40):
        time += dice.choice([0, 10, 400, 900])
        gpus, deadline = dice.choice([1, 1, 2, 4]), dice.choice([60, 600, 3600, 10_000])
        duration, known = deadline * dice.choice([0.1, 0.6, 1, 1]), seed % 2 or dice.random() < 0.8
        members = dice.randint(1, min(5, 12 // gpus))
        jobs.append(TraceJob("job", f"t{number % 3}", members, gpus, 0, 0, time, duration, deadline if known else None))
    config = parse_config({"queue": {"order": "age"}, "claims": {"max": dice.choice([1, 2])}})
    return replay_jobs([TraceNode(1, 1, 4)] * 3, jobs, config, seed=seed).figures


@pytest.mark.parametrize("seed", range(6))
def test_in_the_order_of_age_no_claimant_starts_later_than_it_was_told(seed):
    figures = replay_at_random(seed)
    assert figures["jobsToldBy"] > 0
    assert (figures["jobsLaterThanTold"], figures["jobsNeverStarted"]) == (0, 0)


def test_that_fails_if_work_of_any_length_may_use_claimed_room(monkeypatch):
    monkeypatch.setattr(Lending, "_lends", lambda *_: True)
    assert any(replay_at_random(seed)["jobsLaterThanTold"] for seed in range(6))
