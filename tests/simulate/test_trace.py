import pytest

from extender.documents import InputError
from extender.simulate.trace import TraceNode, TracePod, count_misfits, draw, read_nodes, read_pods

HEADER = "sn,cpu_milli,memory_mib,gpu,model"
TIMED = "name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "list.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na,64000,1024,2,T4\n",
        f"{HEADER}\r\na,64000,1024,2,T4",
        f"{HEADER}\ra,64000,1024,2,T4\r",
        f"Our nodes\n\n{HEADER},,\n,,,,\n# a remark\na,64000,1024,2,T4,,\n{HEADER},,\n",
        "sep=;\nsn;cpu_milli;memory_mib;gpu;model\na;64.000,00;1024,0;2;T4\n",
        "Model\tGPU\tMemory (MiB)\tCPU milli\n t4 \t2.0\t1 024\t6.4E+04\n",
        f'{HEADER},note\n"a", "64,000",1024,+2,T4,"two\nlines"\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(saved, text, encoding):
    assert [it._replace(name="") for it in read_nodes(saved(text, encoding))] == [TraceNode(64000, 1024, 2, "T4")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column cpu_milli, memory_mib, gpu"),
        ("sn;cpu_milli;gpu\na;1;1", "no column memory_mib;"),
        (HEADER, "no rows"),
        (f"{HEADER},GPU\na,1,1,1,T4,2", "line 1: the column gpu appears twice"),
        (f"{HEADER}\na,1,1,0,", "no node has a GPU"),
        (f"{HEADER}\na,1,1,1,T4\n\nb,1,1Gi,1,T4", "line 4: memory_mib is '1Gi'"),
        (f"{HEADER}\na,1,1,0.5,T4", "gpu is '0.5'; it must be a whole number"),
        (f"{HEADER}\na,-1,1,1,T4", "cpu_milli is '-1'"),
        (f"{HEADER}\na,1,1", "gpu is ''"),
        (f"{HEADER}\na,1e99,1,1,T4", "too large"),
        (f"{HEADER}\na,64.000,1,1,T4", "may mean thousands or a fraction"),
        ("cpu_milli;memory_mib;gpu\n64,000;1;1", "may mean thousands or a fraction"),
        (f"{HEADER}\na,64,000,1024,1,T4", "line 2: has more values than the header"),
        (f'{HEADER}\na,1,1,1,"T4\nb,1,1,1,T4', "line 2: not valid CSV"),
        (f"{HEADER}\na,1,1,1,T4\na,1,1,1,T4", "line 3: a is already on line 2"),
        (f"{HEADER}\na,1,1,1,T4\nTotal,1,1,1,", "line 3: looks like a row of totals"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_nodes(saved(text))


def test_a_share_of_a_gpu_counts_as_one_and_models_are_a_set(saved):
    text = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,1,2,1,460,V100|T4| t4\nb,1,2,0,0,\n"
    assert read_pods(saved(text)) == [TracePod(1, 2, 1, ("T4", "V100")), TracePod(1, 2, 0)]


def test_times_are_read_only_for_a_replay(saved):
    path = saved(f"{TIMED}\na,1,1,1,0.5,12.125\nb,1,1,1,7,\n")
    assert [(pod.arrives, pod.leaves) for pod in read_pods(path, timed=True)] == [(0.5, 12.125), (7, None)]
    path = saved(f"{TIMED}\na,1,1,1,9,8\n")
    assert read_pods(path) == [TracePod(1, 1, 1)]
    with pytest.raises(InputError, match="line 2: deletion_time is before creation_time"):
        read_pods(path, timed=True)


def test_pods_are_dropped_or_repeated_to_reach_the_load():
    pods = [TracePod(cpu, 1, 1) for cpu in range(100)]
    fewer, more = draw(pods, 60, seed=1), draw(pods, 130, seed=1)
    assert len(fewer) == len(set(fewer)) == 60
    assert (len(more), set(more)) == (130, set(pods))
    assert fewer == draw(pods, 60, seed=1) != draw(pods, 60, seed=2)
    with pytest.raises(InputError, match="over 1,000,000"):
        draw(pods, 10**9, seed=1)


def test_pods_that_no_node_could_take_are_counted():
    pods = [TracePod(8, 8, 2, ("T4",)), TracePod(9, 8, 2), TracePod(8, 8, 3), TracePod(8, 8, 1, ("A10",))]
    assert count_misfits([TraceNode(8, 8, 2, "T4")], pods) == 3
