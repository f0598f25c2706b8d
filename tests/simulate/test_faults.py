"""`gangway simulate --faults`."""

import orjson
import pytest
from click.testing import CliRunner

from extender.cli import main

TRAIN = "train,2,0,100000"


@pytest.fixture
def simulate(tmp_path):
    def run(faults, *flags, jobs=(TRAIN,), nodes=2, names=()):
        files = {
            "nodes": "sn,cpu_milli,memory_mib,gpu\n" + "".join(f"{it},8000,8192,1\n" for it in names or range(nodes)),
            "jobs": "\n".join(["name,members,submit_time,duration", *jobs]),
            "faults": "\n".join(["node,start_time,end_time", *faults]),
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        named = (f"--{name}={tmp_path / name}" for name in files)
        return CliRunner().invoke(main, ["simulate", *named, *flags], catch_exceptions=False)

    return run


def means(result):
    return orjson.loads(result.stdout)["strategies"][0]["mean"]


def test_the_figures_are_those_worked_out_on_paper(simulate):
    """It loses the 2,800 s since its second checkpoint, waits 5,000 s for both faults to end, and loads for 600 s."""
    flags = ("--checkpoint-interval=1h", "--restart-time=10m")
    figures = means(simulate(["a,10000,14000", "a,12000,15000"], *flags, "-ojson"))
    assert (figures["interruptions"], figures["gpuHoursWaitingAgain"]) == (1, pytest.approx(2 * 5000 / 3600, abs=0.01))
    assert figures["usefulPercent"] == pytest.approx(100 * 100_000 / 108_400, abs=0.01)
    assert "a checkpoint every 1h and 10m to restart" in simulate(["a,1,2"], *flags).stdout


def test_a_job_that_waits_longer_for_a_repair_than_anything_runs_still_ends(simulate):
    figures = means(simulate(["a,1000,9000000"], "-ojson"))
    assert (figures["jobsNeverStarted"], figures["interruptions"]) == (0, 1)


@pytest.mark.parametrize(
    ("faults", "flags", "said"),
    [
        (["a,5,4"], [], "line 2: end_time is before start_time"),
        ([",5,6"], [], "line 2: node is empty"),
        (["a,soon,6"], [], "line 2: start_time is 'soon'"),
        (["a,1,2", "b,1,2", "c,1,2"], [], "names 3 nodes, and the cluster has only 2"),
        (["a,1,2"], ["--checkpoint-interval=0"], "is no duration above zero"),
        (["a,1,2"], ["--restart-time=long"], "is no duration"),
    ],
)
def test_bad_input_is_named(simulate, faults, flags, said):
    result = simulate(faults, *flags)
    assert result.exit_code == 2 and said in result.stderr


def test_nodes_go_by_their_names_where_the_list_has_them(simulate):
    def interruptions(name):
        result = simulate([f"{name},5000,6000"], "-o", "json", names="abc", jobs=("train,1,0,100000",))
        return means(result)["interruptions"]

    assert sorted(map(interruptions, "abc")) == [0, 0, 1]
    assert "has a but not x" in simulate(["a,1,2", "x,1,2"], names="abc").output


def test_logs_on_different_clocks_are_refused(simulate):
    assert "same clock" in simulate(["x,5000,6000"], jobs=("train,2,2027-01-01T00:00:00Z,100000",)).output
