"""`gangway nodes` and `gangway gangs`."""

import asyncio
import random

import orjson
import pytest
from click.testing import CliRunner

from extender.cli import main
from extender.memory.objects import GPU, node, pod
from tests.kit.builders.quotas import quota
from tests.server.clusters import (
    A100,
    CORDONED,
    EFA,
    H100,
    MODEL,
    UNREACHABLE,
    cloud_cluster,
    gang,
    owned,
    with_healthy,
)
from tests.server.rig import rig_of

RACK = "example.com/rack"
NODES = [
    node("cpu"),
    node("a1", 4, labels={MODEL: A100, RACK: "r10", "generation": "3"}),
    node("h1", 8, labels={MODEL: H100, RACK: "r2", "generation": "4"}, resources={EFA: 32}),
    node("h2", 8, labels={MODEL: H100, RACK: "r2"}, **CORDONED),
    node("h3", 8, labels={MODEL: H100, RACK: "r10"}, **UNREACHABLE),
    with_healthy(node("h4", 8, labels={MODEL: H100, RACK: "r10"}), 7),
    pod("p", 3, nodeName="h2"),
]


def gangway(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def ask(tmp_path):
    def run(objects, *arguments):
        (path := tmp_path / "cluster.json").write_bytes(orjson.dumps({"kind": "List", "items": list(objects)}))
        return gangway(*arguments, f"--snapshot={path}")

    return run


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_nodes_has_models_dead_nodes_and_totals(ask):
    assert lines(ask(NODES, "nodes")) == [
        "NAME DEVICE ALLOCATABLE USED RESERVED FREE UNHEALTHY UNAVAILABLE PODS STATUS MODEL TAINTS",
        f"a1 {GPU} 4 0 0 4 0 0 0 Ready {A100} -",
        "cpu - - - - - - - 0 Ready - -",
        f"h1 {GPU} 8 0 0 8 0 0 0 Ready {H100} -",
        f"h1 {EFA} 32 0 0 32 0 0 0 Ready - -",
        f"h2 {GPU} 8 3 0 0 0 5 1 Cordoned {H100} node.kubernetes.io/unschedulable:NoSchedule",
        f"h3 {GPU} 8 0 0 0 0 8 0 Unreachable {H100} node.kubernetes.io/unreachable:NoSchedule",
        f"h4 {GPU} 7 0 0 7 1 0 0 Ready,Suspect {H100} -",
        "",
        "TOTAL MODEL NODES WHOLE-FREE ALLOCATABLE USED RESERVED FREE UNHEALTHY UNAVAILABLE",
        f"{GPU} {A100} 1 1 4 0 0 4 0 0",
        f"{GPU} {H100} 4 1 31 3 0 15 1 13",
        f"{GPU} (all) 5 2 35 3 0 19 1 13",
        f"{EFA} - 1 1 32 0 0 32 0 0",
        "",
        "SUSPECT CAUSE WHEN EVIDENCE",
        f"h4 LostDevice now 1 of 8 {GPU} unhealthy",
    ]


def test_nodes_shows_what_a_quota_keeps(ask):
    objects = [node("n1", 8), node("n2", 8), quota("team", 6, keep=f"{GPU}=6")]
    assert lines(ask(objects, "nodes")) == [
        "NAME DEVICE ALLOCATABLE USED RESERVED KEPT FREE UNHEALTHY UNAVAILABLE PODS STATUS MODEL TAINTS",
        f"n1 {GPU} 8 0 0 6 2 0 0 0 Ready - -",
        f"n2 {GPU} 8 0 0 0 8 0 0 0 Ready - -",
        "",
        "TOTAL MODEL NODES WHOLE-FREE ALLOCATABLE USED RESERVED KEPT FREE UNHEALTHY UNAVAILABLE",
        f"{GPU} - 2 1 16 0 0 6 10 0 0",
    ]
    (total,) = orjson.loads(ask(objects, "nodes", "-ojson").stdout)["totals"]
    assert (total["kept"], total["free"]) == (6, 10)


def test_nodes_groups_by_a_label(ask):
    assert lines(ask(NODES, "nodes", "--group-by", RACK))[:7] == [
        "RACK DEVICE MODEL NODES WHOLE-FREE ALLOCATABLE USED RESERVED FREE UNHEALTHY UNAVAILABLE",
        f"r2 {GPU} {H100} 2 1 16 3 0 8 0 5",
        f"r2 {EFA} - 1 1 32 0 0 32 0 0",
        f"r10 {GPU} {A100} 1 1 4 0 0 4 0 0",
        f"r10 {GPU} {H100} 2 0 15 0 0 7 1 8",
        "- - - 1 - - - - - - -",
        "",
    ]
    groups = orjson.loads(ask(NODES, "nodes", "--group-by", RACK, "-l", f"{MODEL}={H100}", "-ojson").stdout)["groups"]
    assert [(each["value"], each["free"]) for each in groups] == [("r2", 8), ("r2", 32), ("r10", 7)]

    mistyped = ask(NODES, "nodes", "--group-by", "rack")
    assert mistyped.exit_code == 2 and f"no node has the label 'rack'; there are {RACK}\n" in mistyped.stderr


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (f"{RACK}=r2", "h1 h2"),
        (f"{RACK} == r2, generation", "h1"),
        (f"{RACK}!=r10", "cpu h1 h2"),
        (f"{RACK} in (r2, r10),{MODEL} notin ({H100},x)", "a1"),
        (f"!{RACK}", "cpu"),
        ("generation>3", "h1"),
        ("generation=", ""),
        ("", "a1 cpu h1 h2 h3 h4"),
    ],
)
def test_nodes_takes_kubectls_selectors(ask, selector, names):
    items = orjson.loads(ask(NODES, "nodes", "-l", selector, "-ojson").stdout)["items"]
    assert [each["name"] for each in items] == names.split()


@pytest.mark.parametrize("selector", ["=a", "a=b,", "a in (b", "a in b", "a=b=c", "a>b", "a b"])
def test_a_bad_selector_is_named(ask, selector):
    result = ask(NODES, "nodes", "-l", selector)
    assert result.exit_code == 2 and "--selector: " in result.stderr


async def test_the_service_gives_the_same_tables_as_a_snapshot(ask):
    async with rig_of(*NODES) as rig:
        for flags in ([], ["-ojson"], ["-l", "generation"], ["--group-by", RACK]):
            live = await asyncio.to_thread(gangway, "nodes", f"--url={rig.status_url}", *flags)
            assert live.stdout == ask(NODES, "nodes", *flags).stdout != ""


def test_gangs_has_devices_and_pending_members_and_tells_namesakes_apart(ask):
    objects = [node("n1", 2), *gang("run", 2, 1, pods=5, nodes=["n1", "n1"]), *gang("a", 2, 1, resources={EFA: 4})]
    for kind, size in (("Job", "2"), ("StatefulSet", "3")):
        objects.append(owned(pod(kind.lower(), annotations={"gangway.dev/min-member": size}), kind, "same"))
    header, *rows = (line.split(" ", 8) for line in lines(ask(objects, "gangs", "-owide")))
    assert header == ["NAME", "STATE", "BOUND", "PODS", "PRIORITY", "QUEUE", "WAITING", "DEVICES", "REASON"]
    by_name = {(row[0], row[2]): row[7:] for row in rows}
    assert by_name["a", "0/2"][0] == "gpu=2,efa=8"
    assert by_name["run", "2/5"][0] == "gpu=2" and by_name["run", "2/5"][1].startswith("NoRoom: pod default/run-2")
    assert "1 of 2" in by_name["same", "0/2"][1] and "1 of 3" in by_name["same", "0/3"][1]


async def test_the_service_counts_the_pending_members_of_a_started_gang():
    async with rig_of(node("n1", 2), *gang("run", 2, 1, pods=5, nodes=["n1", "n1"])) as rig:
        result = await asyncio.to_thread(gangway, "gangs", f"--url={rig.status_url}")
    assert lines(result)[1] == "default run Started 2/5 5 0 - - gpu=2 3 members pending"


def test_gangs_fits_120_columns_with_cloud_names_whole(ask):
    table = ask(cloud_cluster(), "gangs", "-A").stdout
    assert max(map(len, table.splitlines())) <= 120
    assert "moe-ablation-lr-sweep-20250114-093012" in table and "gpu=64" in table and "TooFewMembers" in table


@pytest.mark.parametrize("seed", range(12))
def test_gangs_fits_120_columns_whatever_the_names(ask, seed):
    chance = random.Random(seed)
    objects = [node("n1", 1)]
    for number in range(3):
        name, namespace, device = (letter * chance.randint(1, 5 * seed + 5) for letter in "gnd")
        spec = {"namespace": namespace, "device": f"example.com/{device}", "priority": chance.choice((0, -(10**9)))}
        objects += gang(f"{name}-{number}", 2, 1000, pods=chance.choice((1, 2)), **spec)
    cut, whole = (ask(objects, "gangs", "-A", *flags).stdout.splitlines() for flags in ([], ["-owide"]))
    assert max(map(len, cut)) <= 120
    for short, long in zip(cut[1:], whole[1:], strict=True):
        assert short.split()[1][-2:] == long.split()[1][-2:] and long.split()[9].rstrip(":") in short


def test_gangs_keeps_the_vendor_where_two_have_one_name_and_marks_expedited_work(ask):
    spec = {"action": "Expedite", "workloads": [{"kind": "PodGroup", "name": "b"}]}
    order = {"apiVersion": "gangway.dev/v1alpha1", "kind": "Intervention", "metadata": {"name": "b"}, "spec": spec}
    objects = [node("n1", 2), *gang("a", 2, 0, resources={"amd.com/gpu": 1}), *gang("b", 2, 2), order]
    first, second = lines(ask(objects, "gangs", "-owide"))[1:]
    assert "nvidia.com/gpu=4 Expedited; " in first and "amd.com/gpu=2" in second
