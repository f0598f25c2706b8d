"""The benchmark of racks runs and reports every measure. No time is judged here."""

import json

from click.testing import CliRunner

from bench import racks


def test_every_measure_gets_a_row(tmp_path):
    (tmp_path / "nodes.csv").write_text("cpu_milli,memory_mib,gpu\n" + "64000,500000,8\n" * 12)
    jobs = "".join(f"j{number},{2 + number % 3},8,{60 * number},600\n" for number in range(12))
    (tmp_path / "jobs.csv").write_text(f"name,members,num_gpu,submit_time,duration\n{jobs}")
    files = [f"--nodes={tmp_path}/nodes.csv", f"--jobs={tmp_path}/jobs.csv", f"--json={tmp_path}/rows.json"]

    result = CliRunner().invoke(racks.main, [*files, "--rack-size=4", "--members=256"])

    assert result.exit_code == 0, result.output
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [row["goal"] for row in rows] == ["at most 3", None, None, "at most 0.5"]
