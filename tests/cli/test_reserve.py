"""`gangway reserve` and `gangway reservations`, on snapshots. It is Tuesday 2023-11-14 17:13 where the reader is."""

import asyncio
import time

import orjson
import pytest
import yaml

from extender.memory.objects import GPU, node
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.objects.reservations import GKE_MAINTENANCE, MAINTENANCE_PLANNED
from extender.snapshot.saved import open_snapshot
from tests.explain.rig import NOW, gangway, running, snapshot_of
from tests.kit.builders.bookings import reservation, with_condition
from tests.server.rig import rig_of

pytestmark = pytest.mark.usefixtures("in_new_york")

HOUR = 3600
NODES = [node(name, 8, labels={"rack": name[0]}) for name in ("a1", "a2", "b1")]
RACK_A = ("-l", "rack=a", "--maintenance")


@pytest.fixture
def saved(tmp_path):
    def save(*objects):
        (path := tmp_path / "snapshot.json").write_bytes(orjson.dumps(snapshot_of(*objects).as_document()))
        return path

    return save


@pytest.fixture
def reserve(saved):
    def run(*flags, beside=(), name="work"):
        source = ("--dry-run", "--snapshot", saved(*NODES, *beside))
        return gangway("reserve", name, "--from=Thursday 9:00 Europe/Berlin", "--for=4h", *source, *flags)

    return run


def test_it_says_what_is_booked_in_the_readers_zone(reserve):
    result = reserve(*RACK_A)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "maintenance work would be created (dry run)",
        "  Thu 2023-11-16 03:00 EST to Thu 2023-11-16 07:00 EST",
        f"  2 nodes with 16 {GPU}: a1, a2",
        "It can be kept.",
    ]


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_the_object_is_all_that_is_on_standard_output(reserve, form):
    flags = ("--team=vision", "--team=speech", f"--amount={GPU}=12", "-l", "rack in (a,b),!spot", "--reason=no")
    result = reserve(*flags, "-o", form)
    raw = yaml.safe_load(result.stdout)
    assert raw["spec"] == {
        "start": "2023-11-16T08:00:00Z",
        "end": "2023-11-16T12:00:00Z",
        "nodeSelector": {
            "matchExpressions": [
                {"key": "rack", "operator": "In", "values": ["a", "b"]},
                {"key": "spot", "operator": "DoesNotExist"},
            ]
        },
        "teams": ["vision", "speech"],
        "amount": {GPU: "12"},
        "reason": "no",
    }
    assert (raw["status"]["kept"], raw["status"]["nodeCount"]) == ("yes", 2)
    assert "reservation work would be created" in result.stderr


def test_one_at_risk_is_booked_and_names_the_pods_in_its_way(reserve):
    def limited(name, hours):
        raw = running(name, 2, "a1", activeDeadlineSeconds=hours * HOUR, terminationGracePeriodSeconds=0)
        return raw | {"status": {"phase": "Running", "startTime": format_time(NOW)}}

    pods = [running("notebook", 1, "a2"), running("elsewhere", 1, "b1"), limited("long", 48), limited("short", 1)]
    result = reserve(*RACK_A, beside=pods)
    assert result.exit_code == 0 and "At risk:" in result.stdout and "activeDeadlineSeconds" in result.stdout
    assert sorted(line.strip() for line in result.stdout.splitlines() if line.startswith("  default/")) == [
        "default/long on a1 may run until Thu 2023-11-16 17:13 EST",
        "default/notebook on a2 has no time limit",
    ]


@pytest.mark.parametrize(
    ("flags", "beside"),
    [
        (("-l", "rack=c", "--maintenance"), []),
        (("--team=vision", f"--amount={GPU}=25"), []),
        (("--team=vision", "-l", "rack=a"), [reservation("first", NOW, 100 * HOUR, teams=["speech"])]),
    ],
    ids=["no node", "too little", "a clash"],
)
def test_one_that_cannot_be_kept_is_refused(reserve, flags, beside):
    result = reserve(*flags, "-o", "yaml", beside=beside)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "work cannot be kept, and is not created" in result.stderr


def test_a_change_says_so_and_may_keep_a_start_that_is_past(reserve):
    old = reservation("work", NOW - HOUR, 2 * HOUR, teams=["vision"])
    result = reserve("--team=vision", "--all-nodes", "--from=today 16:13", "-o", "json", beside=[old])
    assert "would be changed" in result.stderr
    assert "It was: Tue 2023-11-14 16:13 EST to Tue 2023-11-14 18:13 EST, for vision" in result.stderr
    assert orjson.loads(result.stdout)["spec"]["start"] == old["spec"]["start"]


def test_it_warns_of_a_team_that_does_not_exist_and_of_harm_to_another(reserve):
    first, second = (reservation(name, NOW + at * HOUR, HOUR, teams=[name]) for name, at in (("work", 1), ("b", 35)))
    first["metadata"]["creationTimestamp"] = format_time(NOW - HOUR)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "vision"}}
    result = reserve("--team=vison", "--all-nodes", beside=[first, second, namespace])
    assert "no namespace vison" in result.stderr and "reservation b can then not be kept" in result.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--maintenance",), "--all-nodes"),
        (("--maintenance", "-l", " "), "--all-nodes"),
        (("--maintenance", "-l", "rakc!=b"), "leaves out no node"),
        (("--team=vision",), "--all-nodes"),
        ((*RACK_A, "--all-nodes"), "either --selector or --all-nodes"),
        (("-l", "rack=a"), "either --maintenance or --team"),
        ((*RACK_A, "--team=vision"), "either --maintenance or --team"),
        ((*RACK_A, f"--amount={GPU}=1"), "only for --team"),
        (("--team=a,b", "--all-nodes"), "repeat the flag"),
        (("--team=a", f"--amount={GPU}=0"), "above 0"),
        (("--team=a", "--amount=64"), "RESOURCE=N"),
        (("--team=a", "--amount=cpu=1", "--amount=cpu=2"), "twice"),
        (("--maintenance", "-l", "rack>3"), "cannot compare"),
        ((*RACK_A, "--for=4"), "not a duration"),
        ((*RACK_A, "--from=9:00"), "is past: that is Tue 2023-11-14 09:00 EST"),
        ((*RACK_A, "--from=03/04"), "--from: '03/04': 03/04 is ambiguous"),
        ((*RACK_A, "--reason=" + "x" * 257), "256"),
    ],
)
def test_a_slip_is_refused(reserve, flags, said):
    result = reserve(*flags)
    assert (result.exit_code, result.stdout) == (2, "") and said in result.stderr


def test_neither_an_odd_name_nor_a_snapshot_is_written(reserve, saved):
    assert "no name for an object" in reserve(*RACK_A, name="Rack 7").stderr
    result = gangway("reserve", "work", "--from=now", "--for=1h", *RACK_A, "--snapshot", saved(*NODES))
    assert result.exit_code == 2 and "add --dry-run" in result.stderr


def test_the_whole_cluster_can_be_asked_for(reserve):
    raw = orjson.loads(reserve("--maintenance", "--all-nodes", "-o", "json").stdout)
    assert (raw["spec"]["nodeSelector"], raw["status"]["nodeCount"]) == ({"matchLabels": {}}, 3)


def booked(now):
    return [
        *NODES,
        with_condition(node("c1", 8), MAINTENANCE_PLANNED),
        node("c2", 8, labels={GKE_MAINTENANCE: str(now + 5 * HOUR)}),
        running("notebook", 1, "a2"),
        reservation("rack-a", now + 2 * HOUR, HOUR, nodes={"rack": "a"}, reason="new \x1b[31mPDU"),
        reservation("paper", now - HOUR, 2 * HOUR, teams=["vision"], gpus=4, nodes={"rack": "b"}),
    ]


def test_the_list_has_reservations_and_what_nodes_announce(saved):
    result = gangway("reservations", "--snapshot", saved(*booked(NOW)))
    header, *rows = ([cell.strip() for cell in line.split("   ") if cell] for line in result.stdout.splitlines())
    assert header == ["NAME", "FOR", "PHASE", "FROM", "UNTIL", "NODES", "DEVICES", "KEPT", "REASON"]
    assert [row[:4] + row[5:8] for row in rows] == [
        ["paper", "vision", "Active", "Tue 2023-11-14 16:13 EST", "1", "gpu=4", "yes"],
        ["rack-a", "(maintenance)", "Planned", "Tue 2023-11-14 19:13 EST", "2", "gpu=16", "at risk"],
        ["node/c2", "(maintenance)", "Planned", "Tue 2023-11-14 22:13 EST", "1", "gpu=8", "yes"],
        ["node/c1", "(maintenance)", "Planned", "-", "1", "gpu=8", "yes"],
    ]
    assert "default/notebook on a2 has no time limit" in result.stderr and "\x1b" not in result.output


def test_doctor_gives_the_start_in_the_readers_zone(saved):
    assert "Begins at: Tue 2023-11-14 19:13 EST" in gangway("doctor", "--snapshot", saved(*booked(NOW))).stdout


async def test_the_service_and_a_snapshot_list_the_same(tmp_path):
    def items(*source):
        return orjson.loads(gangway("reservations", "-o", "json", *source).stdout)["items"]

    objects = booked(int(time.time()))
    (path := tmp_path / "cluster.json").write_bytes(orjson.dumps(objects))
    async with rig_of(*objects) as rig:
        live = await asyncio.to_thread(items, "--url", rig.status_url)
    assert len(live) == 4 and live == await asyncio.to_thread(items, "--snapshot", path)


def test_a_snapshot_keeps_a_reservation_whole(saved):
    raw = reservation("paper", NOW, HOUR, teams=["vision"], gpus=4, nodes={"rack": "b"}, reason="a deadline")
    raw["status"] = {"phase": "Active", "nodes": ["b1"], "nodeCount": 1, "kept": "yes", "message": ""}
    (kept,) = open_snapshot(saved(*NODES, raw)).of(kinds.RESERVATIONS)
    assert (kept["spec"], kept["status"]) == (raw["spec"], raw["status"])


def test_a_snapshot_from_before_reservations_says_that_it_lacks_them(request):
    result = gangway("reservations", "--snapshot", request.path.parents[1] / "compatibility/format-1.snapshot.yaml")
    assert result.exit_code == 0 and kinds.RESERVATIONS.resource in result.stderr
