"""`gangway quotas`, and the same figures in the status API."""

import asyncio

import orjson
import pytest

from extender.memory.objects import GPU, node, pod
from tests.cli.test_tables import gangway
from tests.kit.builders.quotas import quota
from tests.server.clusters import gang
from tests.server.rig import rig_of

SHARED = [
    node("n1", 8),
    node("n2", 8),
    *gang("big", 2, 8, nodes=["n1", "n2"], namespace="vision"),
    *gang("next", 2, 8, namespace="vision"),
    pod("one", 4, namespace="speech"),
    pod("web", namespace="site", nodeName="n1"),
]


@pytest.fixture
def saved(tmp_path):
    def save(objects):
        (path := tmp_path / "cluster.json").write_bytes(orjson.dumps({"kind": "List", "items": objects}))
        return str(path)

    return save


def test_without_quotas_each_namespace_with_devices_is_a_team(saved):
    header, *lines = (line.split() for line in gangway("quotas", "--snapshot", saved(SHARED)).stdout.splitlines())
    assert header == ["TEAM", "SHARE", "RECENT", "RESOURCE", "USED", "FAIR", "BORROWED", "WAITING", "PODS", "LONGEST"]
    assert [line[:2] + line[3:-1] for line in lines] == [
        ["speech", "0%", GPU, "0", "4", "0", "4", "1"],
        ["vision", "100%", GPU, "16", "12", "4", "16", "2"],
    ]


def test_a_quota_has_borrowed_only_of_what_some_min_names(saved):
    limited = quota("vision", 8, {GPU: 24, "memory": "1Ti"}, weight=2)
    header, *lines = map(str.split, gangway("quotas", "--snapshot", saved([*SHARED, limited])).stdout.splitlines())
    columns = [header.index(name) for name in ("TEAM", "WEIGHT", "RESOURCE", "USED", "MIN", "MAX", "BORROWED")]
    assert [[line[at] for at in columns] for line in lines] == [
        ["speech", "1", GPU, "0", "-", "-", "0"],
        ["vision/q", "2", GPU, "16", "8", "24", "8"],
        ["vision/q", "2", "memory", "2Gi", "-", "1Ti", "-"],
    ]


def test_an_idle_cluster_says_so(saved):
    result = gangway("quotas", "--snapshot", saved([node("n1", 8)]))
    assert (result.exit_code, result.stdout, result.stderr.startswith("No team")) == (0, "", True)


async def test_the_service_and_a_snapshot_give_the_same_json(saved):
    def lasting(*source):
        items = orjson.loads(gangway("quotas", "-o", "json", *source).stdout)["items"]
        return [
            {key: value for key, value in it.items() if key not in ("waitingSeconds", "recentShare")} for it in items
        ]

    async with rig_of(*SHARED) as rig:
        live = await asyncio.to_thread(lasting, "--url", rig.status_url)
    for team in (from_file := lasting("--snapshot", saved(SHARED))):
        assert team["resources"][GPU]["capacity"] == 16
    assert (live, [team["waitingGangs"] for team in live]) == (from_file, [0, 1])
