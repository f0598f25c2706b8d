"""The benchmark runs and reports every measure. No figure is judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bench.policy_data import POLICY_DATA
from bench.report import Report
from extender.config import Policies
from extender.memory.objects import node
from tests.cli.running import ANY_PORTS, running

SMALL = ["--nodes=40", "--calls=4", "--gangs=5", "--queue-seconds=1", "--minutes=2"]


def verbs(*arguments):
    command = [sys.executable, "-m", "bench.verbs", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)


def rows_of(folder, *arguments):
    result = verbs(*arguments, f"--json={folder / 'rows.json'}")
    assert result.returncode == 0, result.stderr
    rows = json.loads((folder / "rows.json").read_text())["rows"]
    assert all(row["ratio"] > 0 and row["measure"] in result.stdout for row in rows)
    return rows


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_every_goal_and_every_policy_gets_a_row(tmp_path):
    measures = [f"--measure={name}" for name in ("calls", "planning", "stalls", "memory")]
    rows = rows_of(tmp_path, *SMALL, *measures, "--policies")
    goals = sorted(row["goal"] for row in rows if row["met"] is not None)
    assert goals == ["at most 1.02", "at most 1.2", "at most 1.5", *["at most 2"] * 2, "under 1", *["under 50"] * 5]
    assert set(POLICY_DATA) == {field.alias for field in Policies.model_fields.values()} - {"load"}
    assert all(any(f"{name} on" in row["measure"] for row in rows) for name in POLICY_DATA)


def test_it_times_a_running_service_with_that_services_nodes(tmp_path):
    snapshot = tmp_path / "cluster.yaml"
    snapshot.write_text(yaml.safe_dump_all([node("n1", 8), node("n2", 8), node("cpu")]))
    with running(tmp_path, "serve", f"--snapshot={snapshot}", *ANY_PORTS, until="status on") as service:
        rows = rows_of(tmp_path, "--calls=4", f"--url={service.urls[0]}", f"--status-url={service.urls[1]}")
    assert "3 names" in rows[1]["measure"] and rows[1]["detail"].endswith("2 passed")


def test_a_goal_is_met_or_missed(capsys):
    report = Report()
    for ratio, goal in ((2, ("at most", 2)), (50, ("under", 50)), (0.69, ("at least", 0.7)), (1, None)):
        report.add("measure", ratio, "yardstick", goal)
    assert [row.met for row in report.rows] == [True, False, False, None]
    report.show()
    assert capsys.readouterr().out.count("MISSED") == 2
