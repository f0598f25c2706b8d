import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bench import binds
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

    every = json.loads((tmp_path / "rows.json").read_text())["rows"]
    rows = [row for row in every if "with the policy" not in row["measure"]]
    of_the_policy = [("all there was", None), ("the other scheduler", "at most 0.333"), ("Gangway", "at least 0.95")]
    expected = of_the_policy if programs.kubernetes_minor() >= 34 else []
    assert [(row["of"], row["goal"]) for row in every if row not in rows] == expected
    yardsticks = [*["the null extender"] * 2, "the scheduler alone", *["the other scheduler"] * 2]
    yardsticks += ["the scheduler alone", *["one a member"] * 4, "its wait with none"]
    assert [row["of"] for row in rows if row["met"] is not None] == yardsticks
    without_goals = ["all there was"] * 3 + ["the other scheduler"] * 2 + ["the scheduler alone"] * 4
    assert [row["of"] for row in rows if row["met"] is None] == without_goals
    assert all(row["ratio"] > 0 for row in every)
    assert all(row["detail"].startswith("4 bind") for row in rows if row["of"] == "one a member")


@pytest.mark.one_version
def test_the_long_queue_benchmark_reports_every_goal(tmp_path):
    """No figure is judged here."""
    with skip_without_programs():
        programs.find_all()
    command = [sys.executable, "-m", "bench.long_queue", "--pods=12", "--samples=1", f"--json={tmp_path / 'rows.json'}"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stderr

    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    gated, ungated = (["one write", "one write", "5 s", last] for last in ("1 s", "the slowest bare round"))
    assert [row["of"].partition(" (")[0] for row in rows if row["met"] is not None] == gated + ungated
    assert [" pods/binding by Gangway" in row["detail"] for row in rows] == [True, False, False, False] * 2


@pytest.mark.one_version
def test_binds_are_counted_once_each_across_watches_that_the_api_server_ends(cluster, monkeypatch):
    watches, start = [], binds._BindWatch._start
    monkeypatch.setattr(binds._BindWatch, "_start", lambda watch: watches.append(start(watch)))
    with binds.watching_binds(cluster, watch_seconds=1) as wait_for, ThreadPoolExecutor(1) as background:
        cluster.api.create(objects.pod("first", nodeName="node"))
        assert b"first" in wait_for(1)
        before, second = len(watches), background.submit(wait_for, 1)
        cluster.wait_until(lambda: len(watches) > before or second.done(), "a new watch repeats the first bind")
        cluster.api.create(objects.pod("second", nodeName="node"))
        assert b"second" in second.result()
