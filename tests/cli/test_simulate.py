import random

import orjson
import pytest
from click.testing import CliRunner

from extender.cli import main

NODES = "cpu_milli,memory_mib,gpu,model"
PODS = "cpu_milli,memory_mib,num_gpu,gpu_spec,creation_time,deletion_time"


@pytest.fixture
def simulate(tmp_path):
    def run(nodes, pods, *flags):
        (tmp_path / "nodes.csv").write_text("\n".join([NODES, *nodes]))
        (tmp_path / "pods.csv").write_text("\n".join([PODS, *pods]))
        files = ["--nodes", tmp_path / "nodes.csv", "--pods", tmp_path / "pods.csv"]
        return CliRunner().invoke(main, ["simulate", *map(str, [*files, *flags])], catch_exceptions=False)

    return run


def means(result):
    assert result.exit_code == 0, result.output
    return {each["strategy"]: each["mean"] for each in orjson.loads(result.stdout)["strategies"]}


def test_the_table_compares_the_strategies(simulate):
    result = simulate(["8000,8192,4,T4"] * 4, ["1000,1024,1"])
    rows = [line.split() for line in result.stdout.splitlines()]
    assert result.stdout.startswith("4 nodes, 16 GPUs; 1 pods drawn to 130% of the GPUs; seed 1")
    assert ["pack", "100.00%", "100.00%", "100.0%"] in rows
    assert ["least-allocated", "100.00%", "100.00%", "0.0%"] in rows


def test_cpu_limits_what_is_allocated(simulate):
    figures = means(simulate(["8000,8192,4,T4"], ["3000,1024,1"], "-o", "json"))["pack"]
    assert (figures["firstRefusal"], figures["end"]) == (50, 50)


def test_pods_keep_to_their_models(simulate):
    nodes = ["8000,8192,1,T4", "8000,8192,2,V100", "8000,8192,5,A10"]
    figures = means(simulate(nodes, ["1000,1024,1,T4|V100"], "-o", "json"))
    assert {each["end"] for each in figures.values()} == {37.5}


def test_pods_that_fit_nowhere_are_pointed_out(simulate):
    result = simulate(["8000,8192,4,T4"], ["1000,1024,1", "1000,1024,1,H100"])
    assert "1 of 2 pods would fit no node" in result.stderr


def test_pack_beats_the_baselines_on_a_mix_of_its_own(simulate):
    chance = random.Random(7)
    nodes = ["64000,524288,8,A"] * 15 + ["128000,1048576,8,B"] * 10 + ["48000,196608,4,C"] * 15
    sizes = chance.choices([0, 1, 2, 4, 8], [15, 50, 15, 12, 8], k=300)
    pods = [f"{(n or 1) * chance.randint(2000, 14000)},{(n or 1) * chance.randint(8000, 90000)},{n}" for n in sizes]
    figures = means(simulate(nodes, pods, "--seeds", 3, "-o", "json"))
    pack = figures.pop("pack")
    assert pack["end"] > figures["best-fit"]["end"] + 1
    assert all(pack["firstRefusal"] > other["firstRefusal"] for other in figures.values())


def test_a_seed_gives_the_same_run_alone_or_among_others(simulate):
    def runs(*flags):
        pods = [f"{cpu}000,1024,{1 + cpu % 3}" for cpu in range(1, 9)]
        result = simulate(["12000,8192,4,T4"] * 5, pods, "--strategy", "spread", "-o", "json", *flags)
        return orjson.loads(result.stdout)["strategies"][0]["runs"]

    three = runs("--seeds", 3)
    assert three[2:] == runs("--seed", 3)
    assert len({run["firstRefusal"] for run in three}) > 1


def test_sampling_hides_the_best_node_from_some_pods(simulate):
    flags = ["8000,8192,4,T4"] * 400, ["1000,1024,1"], "--strategy", "best-fit", "--load", 0.25, "-o", "json"
    whole = [means(simulate(*flags, *more))["best-fit"]["wholeAtHalf"] for more in ([], ["--sample-nodes"])]
    assert whole[0] == 100 > whole[1]


def test_in_a_replay_pods_wait_for_room_and_may_give_up(simulate):
    pods = ["1000,1024,4,,0,40", "1000,1024,2,,10,100", "1000,1024,4,,20,30", "1000,1024,2,,50,", "1,1,1,,7,7"]
    expected = {
        "peakAllocated": 100,
        "meanAllocated": 95,
        "meanNodesInUse": 1,
        "podsThatWaited": 1,
        "meanWaitSeconds": 10,
        "podsNeverPlaced": 1,
    }
    figures = means(simulate(["8000,8192,4,T4"], pods, "--replay", "-o", "json"))["pack"]
    assert figures == pytest.approx(expected, rel=0.01)  # a woken pod backs off for a moment


@pytest.mark.parametrize("flags", [[], ["--replay"]])
def test_a_plot_names_every_strategy(simulate, tmp_path, flags):
    result = simulate(["8000,8192,4,T4"], ["1000,1024,1,,0,9"], "--plot", tmp_path / "p.svg", *flags)
    assert result.exit_code == 0
    assert all(name in (tmp_path / "p.svg").read_text() for name in ("best-fit", "fgd", "least-allocated"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "p.bmp"], "must end in one of .png"),
        (["--plot", "nowhere/p.png"], "there is no folder nowhere"),
        (["--replay", "--load", 130], "--load does not go with --replay"),
        (["--load", "nan"], "--load must be a number"),
        (["--replay"], "pods.csv: line 2: creation_time is ''"),
    ],
)
def test_mistakes_are_named(simulate, flags, message):
    result = simulate(["8000,8192,4,T4"], ["1000,1024,1"], *flags)
    assert result.exit_code == 2
    assert message in result.stderr


def test_with_shares_small_pods_fill_a_card_together(tmp_path):
    (tmp_path / "nodes.csv").write_text(f"{NODES}\n64000,65536,2,T4")

    def run(gpu_milli, *flags):
        (tmp_path / "pods.csv").write_text(f"cpu_milli,memory_mib,num_gpu,gpu_milli\n100,128,1,{gpu_milli}")
        files = [f"--{name}={tmp_path / name}.csv" for name in ("nodes", "pods")]
        return CliRunner().invoke(main, ["simulate", *files, *flags], catch_exceptions=False)

    for figures in means(run(300, "--shares", "-ojson")).values():
        assert (figures["atFullDemand"], figures["end"]) == (90, 90)
    assert means(run(300, "-ojson"))["pack"]["end"] == means(run("", "--shares", "-ojson"))["pack"]["end"] == 100
    assert "at 100%" in run(300, "--shares").stdout
    assert "line 2: gpu_milli is 1500" in run(1500, "--shares").stderr


def test_a_replay_gives_a_share_back(tmp_path):
    (tmp_path / "nodes.csv").write_text(f"{NODES}\n64000,65536,1,T4")
    rows = ["cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time", "1,1,1,600,0,50", "1,1,1,600,10,100"]
    (tmp_path / "pods.csv").write_text("\n".join(rows))
    files = [f"--{name}={tmp_path / name}.csv" for name in ("nodes", "pods")]
    figures = means(CliRunner().invoke(main, ["simulate", *files, "--shares", "--replay", "-ojson"]))["pack"]
    assert (figures["peakAllocated"], figures["podsThatWaited"], figures["podsNeverPlaced"]) == (60, 1, 0)
