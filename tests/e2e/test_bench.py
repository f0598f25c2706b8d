import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bench import drain, population, trials
from bench.binds import StalledError, watching_binds
from extender.memory import objects
from tests.kit.harness import programs
from tests.needs import skip_without_programs


@pytest.mark.one_version
def test_the_throughput_benchmark_reports_every_goal(tmp_path):
    """No figure is judged here."""
    with skip_without_programs():
        programs.find_all()
    (tmp_path / "other.yaml").write_text("profiles: [{schedulerName: other}]")
    other = [f"--other-scheduler={programs.program('kube-scheduler')}", f"--other-config={tmp_path / 'other.yaml'}"]
    sizes = ["--nodes=8", "--pods=4", "--gang-size=4", "--rounds=1", "--backlog=8", "--samples=2", "--gangs=2"]
    command = [sys.executable, "-m", "bench.throughput", *sizes, *other, f"--json={tmp_path / 'rows.json'}"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stderr

    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    yardsticks = [*["the null extender"] * 2, *["the scheduler alone"] * 4, *["one a member"] * 4, "its wait with none"]
    assert [row["of"] for row in rows if row["met"] is not None] == yardsticks
    assert [row["of"] for row in rows if row["met"] is None] == ["all there was"] * 3 + ["the scheduler alone"] * 4
    assert all(row["ratio"] > 0 for row in rows)
    assert all(row["detail"].startswith("4 bind") for row in rows if row["of"] == "one a member")


@pytest.mark.one_version
def test_binds_are_counted_once_each_across_watches_that_the_api_server_ends(cluster):
    with watching_binds(cluster, watch_seconds=1) as wait_for, ThreadPoolExecutor(1) as background:
        cluster.api.create(objects.pod("first", nodeName="node"))
        wait_for(1)
        second = background.submit(wait_for, 1)
        time.sleep(2.5)
        assert not second.done()
        cluster.api.create(objects.pod("second", nodeName="node"))
        second.result()


@pytest.mark.one_version
def test_patience_starts_anew_with_each_bind_and_then_runs_out(cluster):
    with watching_binds(cluster, watch_seconds=1, patience=3) as wait_for, ThreadPoolExecutor(1) as background:
        slowly = background.submit(wait_for, 5)
        for number in range(4):
            time.sleep(1)
            cluster.api.create(objects.pod(f"p{number}", nodeName="node"))
        with pytest.raises(StalledError, match=r"^1 pods were not seen bound"):
            slowly.result()


@pytest.mark.one_version
def test_a_drain_counts_the_gangs_that_are_left_waiting_and_needs_nine_in_ten(cluster):
    cluster.api.create_all(map(population.bare_node, range(drain.NODES)))
    too_large = population.GPUS + 1
    queue = [drain.Job(f"job{number}", 2, 1 if number else too_large, 0.1) for number in range(10)]
    with trials.behind_gangway(cluster) as running:
        assert drain.drain(cluster, running, queue, patience=8).stranded == 1
        with pytest.raises(StalledError):
            drain.drain(cluster, running, [drain.Job("job10", 2, too_large, 0.1)], patience=1)
