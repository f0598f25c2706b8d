"""The columns `interruptible` and `priority`, and the pods that they make."""

import pytest

from extender.documents import InputError
from extender.simulate.jobs import read_jobs


@pytest.fixture
def read(tmp_path):
    def run(interruptible="", priority="", **flags):
        header = "members;submit_time;duration;deadline;Interruptible;Priority"
        (tmp_path / "jobs.csv").write_text(f"{header}\n1;0;900;600;{interruptible};{priority}\n", encoding="utf-8")
        (job,) = read_jobs(tmp_path / "jobs.csv", **flags)
        return job

    return run


def test_truth_is_read_as_spreadsheets_save_it(read):
    assert all(read(word).interruptible for word in ("true", "TRUE", "Yes", "1", "1.0", "1,00", "'1"))
    assert not any(read(word).interruptible for word in ("false", "FALSE", "No", "0", "0.0", "", "N/A"))


@pytest.mark.parametrize(("text", "priority"), [("", 0), ("+7", 7), ("-10", -10), ("\u22121 000", -1000), ("'-3", -3)])
def test_a_priority_may_be_negative(read, text, priority):
    (pod,) = read(priority=text).pods("job", "gangway")
    assert pod["spec"].get("priority", 0) == priority


@pytest.mark.parametrize(
    ("column", "text"),
    [
        *(("interruptible", text) for text in ("maybe", "2", "10", "1.000")),
        *(("priority", text) for text in ("high", "1,5", "--1", "-+1", "2147483648")),
    ],
)
def test_anything_else_names_its_line_and_column(read, column, text):
    with pytest.raises(InputError, match=f"line 2: {column} is .*; it must be"):
        read(**{column: text})


def test_the_deadline_of_an_interruptible_job_is_an_assured_run(read):
    for job in (read("yes"), read("no", all_interruptible=True)):
        (pod,) = job.pods("job", "gangway")
        assert pod["metadata"]["annotations"] == {"gangway.dev/interruptible": "true", "gangway.dev/time-limit": "600s"}
        assert (job.duration, "activeDeadlineSeconds" in pod["spec"]) == (900, False)


def test_that_of_any_other_job_ends_it(read):
    (pod,) = (job := read("no")).pods("job", "gangway")
    assert (job.duration, pod["spec"]["activeDeadlineSeconds"], "annotations" in pod["metadata"]) == (600, 600, False)
