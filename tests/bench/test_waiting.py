"""The model and the report, on logs that can be worked out on paper."""

from click.testing import CliRunner

from bench.waiting import main, whatever_fits
from extender.simulate.jobs import TraceJob
from extender.simulate.trace import TraceNode


def test_the_model_fills_the_fullest_node_and_lets_small_jobs_pass():
    log = [(1, 3, 0, 100), (1, 1, 1, 100), (1, 4, 2, 10), (2, 4, 3, 10), (1, 2, 20, 200), (3, 4, 21, 1)]
    jobs = [TraceJob("job", "team", members, gpus, 0, 0, at, seconds, None) for members, gpus, at, seconds in log]
    assert whatever_fits([TraceNode(1, 1, 4)] * 2, jobs) == [0, 0, 0, 0, 217]


def test_both_are_reported_with_their_ratios(tmp_path):
    (tmp_path / "nodes.csv").write_text("cpu_milli,memory_mib,gpu\n" + "8000,8192,1\n" * 2)
    rows = ["1,90000,1,1", "1,0,7200,7200", "2,3600,3600,3600", "1,5400,9000,9000"]
    (tmp_path / "jobs.csv").write_text("\n".join(["members,submit_time,duration,deadline", *rows]))
    flags = [f"--nodes={tmp_path / 'nodes.csv'}", f"--jobs={tmp_path / 'jobs.csv'}", "--first=3"]
    result = CliRunner().invoke(main, flags, catch_exceptions=False)

    assert [" ".join(line.split()) for line in result.stdout.splitlines()[2:6]] == [
        "whatever fits 1.00 h 3.00 h",
        "gangway 0.83 h 1.50 h",
        "ratio 0.83 0.50",
        'told "by": 2, late: 0',
    ]
