import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import programs
from tests.needs import skip_without_programs


@pytest.mark.one_version
def test_the_throughput_benchmark_reports_every_goal(tmp_path):
    """No figure is judged here."""
    with skip_without_programs():
        programs.find_all()
    sizes = ["--nodes=8", "--pods=4", "--gang-size=4", "--rounds=1", "--backlog=8", "--samples=2"]
    command = [sys.executable, "-m", "bench.throughput", *sizes, f"--json={tmp_path / 'rows.json'}"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stderr

    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    yardsticks = ["the null extender", *["the scheduler alone"] * 5, *["one a member"] * 4, "its wait with none"]
    assert [row["of"] for row in rows] == yardsticks
    assert all(row["ratio"] > 0 and row["met"] is not None for row in rows)
    assert all(row["detail"].startswith("4 bind") for row in rows if row["of"] == "one a member")
