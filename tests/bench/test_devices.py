"""The benchmark runs and reports every measure. No figure is judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_every_goal_gets_a_row(tmp_path):
    sizes = ["--nodes=100", "--pods-per-node=3", "--calls=2"]
    command = [sys.executable, "-m", "bench.devices", *sizes, f"--json={tmp_path / 'rows.json'}"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)

    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [row["goal"] for row in rows] == [*["at most 1.5"] * 5, "under 1"]
    assert all(row["ratio"] > 0 and row["measure"] in result.stdout for row in rows)
