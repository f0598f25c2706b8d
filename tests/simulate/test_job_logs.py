"""Job logs as Slurm, the Parallel Workloads Archive and people write them."""

import pytest

from extender.config import Config
from extender.documents import InputError
from extender.simulate.job_replay import replay_jobs
from extender.simulate.jobs import TraceJob, fitting, read_jobs
from extender.simulate.trace import TraceNode, read_nodes, read_pods

MIDNIGHT = 1_767_225_600  # 2026-01-01 in UTC
SACCT = """\
JobID|JobName|Account|QOS|Submit|Start|Elapsed|Timelimit|AllocTRES|ReqTRES|State
7|fit|maps|high|2026-01-01T00:01:00|2026-01-01T00:02:00|1-01:00:00|3-00:00:00|cpu=12,gres/gpu=8,mem=1.50T,node=4||COMPLETED
7.0|python|maps||2026-01-01T00:02:00|2026-01-01T00:02:00|1-01:00:00||cpu=12,gres/gpu=8,node=4||COMPLETED
8_2|scan|ads|low|2026-01-01T00:03:00|2026-01-01T00:03:00|00:10:30|Partition_Limit|cpu=1,gres/gpu:l4=2,mem=500M,node=1|gres/gpu:l4=2|FAILED
9|late|ads|low|2026-01-01T00:04:00|Unknown|00:00:00|01:00:00||cpu=1,node=1|PENDING
"""
SWF = """\
; MaxProcs: 8

  1   0  9  300  4 -1 -1  4  900 -1 1 5 2 -1 1 -1 -1 -1
  2  40 -1   -1 -1 -1 -1  2  600 -1 5 5 2 -1 1 -1 -1 -1
  3  50  0   70 -1 -1 -1  8   -1 -1 0 6 3 -1 2 -1 -1 -1
  3  50  0   30  8 -1 -1  8   -1 -1 2 6 3 -1 2 -1 -1 -1
"""


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def run(text, reader=read_jobs):
        (tmp_path / "log").write_bytes(text.encode())
        return reader(tmp_path / "log", note=lambda note: notes.append(note.partition(": ")[2]))

    return run


def one_of_sacct(**cells):
    cells = {"JobID": "1", "Submit": "0", "Elapsed": "00:01:00", "AllocTRES": "node=1"} | cells
    given = {name: value for name, value in cells.items() if value is not None}
    return f"{'|'.join(given)}\n{'|'.join(given.values())}\n"


@pytest.mark.parametrize("text", [SACCT, SACCT.replace("\n", "|\r\n"), SACCT.replace("|", ";"), f"$ sacct -P\n{SACCT}"])
def test_saccts_jobs_have_a_member_for_each_node(read, notes, text):
    assert read(text) == [
        TraceJob("fit", "maps", 4, 2, 3000, 384 * 1024, MIDNIGHT + 60, 25 * 3600, 72 * 3600),
        TraceJob("scan", "ads", 1, 2, 1000, 500, MIDNIGHT + 180, 630, None, models=("L4",)),
    ]
    assert notes[0] == "columns that are not read: qos"
    assert notes[1].startswith("jobs left out, because they never started: 1, the first on line")


@pytest.mark.parametrize(
    ("cells", "field", "value"),
    [
        ({}, "gpus", 0),
        ({"Elapsed": None, "ElapsedRaw": "75"}, "duration", 75),
        ({"Elapsed": None, "Start": "2026-01-01T23:00:00", "End": "2026-01-02T01:00:00"}, "duration", 7200),
        ({"TimelimitRaw": "90"}, "deadline", 5400),
        ({"User": "ada"}, "team", "ada"),
        ({"AllocTRES": "cpu=2", "NNodes": "2"}, "members", 2),
        ({"AllocTRES": "cpu=2K,node=64"}, "cpu_milli", 32_000),
        ({"AllocTRES": "gres/gpu:a100=2,gres/gpu=2,node=1"}, "gpus", 2),
        ({"AllocTRES": None, "ReqTRES": "gres/gpu=6,node=2"}, "gpus", 3),
    ],
)
def test_any_of_saccts_columns_that_says_it_will_do(read, cells, field, value):
    assert getattr(read(one_of_sacct(**cells))[0], field) == value


@pytest.mark.parametrize(
    ("cells", "told"),
    [
        ({"AllocTRES": "gres/gpu=3,node=2"}, "rounded up"),
        ({"AllocTRES": "gres/shard=3,node=1"}, "without their gres/shard"),
        ({"AllocTRES": "gres/gpu:a100=1,node=1"}, "any GPU model"),
        ({"State": "RUNNING"}, "still running"),
        ({"Priority": "4294901759"}, "not read: priority"),
    ],
)
def test_what_a_replay_changes_of_a_slurm_job_is_told(read, notes, cells, told):
    assert read(one_of_sacct(**cells))[0].priority == 0
    assert told in notes[0]


def test_swf_has_a_member_for_each_processor(read, notes):
    assert read(SWF) == [
        TraceJob("job-1", "group-2", 4, 1, 0, 0, 0, 300, 900),
        TraceJob("job-3", "group-3", 8, 1, 0, 0, 50, 70, None),
    ]
    assert notes == [
        "fields that are not read: queue",
        "jobs left out, because they have no submit time, run time or processors: 1, the first on line 4",
    ]


def test_a_list_may_have_slurms_times_and_jobs_of_one_name(read):
    rows = "sh,1,2026-01-01 00:00:10,2-00:00:01,UNLIMITED\nsh,1,2026-01-01T01:00:00,100:00:00,0:20:00\n"
    jobs = read(f"name,members,submit_time,duration,deadline\n{rows}")
    assert [(job.submitted - MIDNIGHT, job.duration, job.deadline) for job in jobs] == [
        (10, 172_801, None),
        (3600, 1200, 1200),
    ]


OWN = "members,submit_time,duration"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("JobID|JobName|AllocCPUS|State\n1|a|4|FAILED", "no Submit, Elapsed, AllocTRES; print it with `sacct"),
        (one_of_sacct(AllocTRES="cpu=64,gres+"), r"line 2: alloctres has 'gres\+'"),
        (one_of_sacct(AllocTRES=""), "line 2: the job ran, but has no alloctres"),
        (one_of_sacct(State="PENDING"), "has no job that started"),
        (one_of_sacct(Submit="03/02/26 08:00"), "line 2: submit is '03/02/26 08:00'"),
        (SWF + "4 60 0 10\n", "line 7: has 4 fields; a job in SWF has 18"),
        (f"{OWN}\n1,0,10:30", "duration is '10:30'; it must be seconds, HH:MM:SS"),
        (
            f"{OWN}\n1,0,9\n1,2026-01-01T00:00:00,9",
            "line 3: submit_time is a time with no zone, but line 2 has a number",
        ),
        (f"{OWN},GPUs\n1,0,9,8", "the column gpus is not read; if it means num_gpu, rename it"),
        (f"{OWN},num_gpus\n1,0,9,8", "if it means num_gpu"),
        (f"{OWN},Memory (GB)\n1,0,9,8", "if it means memory_mib"),
        (f"{OWN},gpu_type\n1,0,9,T4", "if it means gpu_spec"),
    ],
)
def test_a_log_that_cannot_be_trusted_is_refused_with_its_cause(read, text, told):
    with pytest.raises(InputError, match=told):
        read(text)


def test_every_other_column_that_has_a_value_is_named(read, notes):
    read(f"{OWN},num_gpu,gpus,account,empty\n1,0,9,2,2,maps,")
    read("cpu_milli,memory_mib,gpu,rack\n1,1,1,a", read_nodes)
    read("cpu_milli,memory_mib,num_gpu,gpu_milli\n1,1,1,500", read_pods)
    assert [note.removeprefix("columns that are not read: ") for note in notes] == [
        "gpus, account",
        "rack",
        "gpu_milli",
    ]


def test_dates_that_a_spreadsheet_has_turned_into_numbers_are_pointed_out(read, notes):
    read(f"{OWN}\n1,46023.25,60\n1,46024.5,60")
    assert "look like a spreadsheet's days" in notes[0]


def test_a_row_of_nodes_may_stand_for_many(read):
    rows = "cpu_milli,memory_mib,gpu,{}\n1,1,8,{}\n1,1,4,1\n".format
    assert [node.gpus for node in read(rows("count", 3), read_nodes)] == [8, 8, 8, 4]
    with pytest.raises(InputError, match="line 3: looks like a row of totals"):
        read("model,count,cpu_milli,memory_mib,gpu\nT4,2,1,1,1\nTotal,2,1,1,1", read_nodes)
    with pytest.raises(InputError, match="if it means count"):
        read(rows("nodes", 3), read_nodes)
    with pytest.raises(InputError, match="line 2: makes more than 100,000 nodes"):
        read(rows("count", 10**12), read_nodes)


def test_a_job_waits_for_its_model_while_another_is_free(read):
    nodes = [TraceNode(1000, 1000, 1, "T4"), TraceNode(1000, 1000, 1, "L4")]
    jobs = read(f"{OWN},gpu_spec\n1,0,600,t4\n1,100,600,T4|A10\n1,0,600,H100\n")
    assert fitting(jobs, nodes) == [0, 1]
    assert replay_jobs(nodes, jobs[:2], Config(), seed=1).figures["longestWaitSeconds"] == pytest.approx(500, abs=1)
