"""`gangway serve --snapshot`: the commands' answers for the same file, until it is driven."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from extender.memory.objects import node, pod
from tests.cli.running import ANY_PORTS, running
from tests.explain import rig
from tests.explain.rig import Installation, aged, gang, gangway, snapshot_of
from tests.kit.builders.constraints import mounting
from tests.kit.builders.quotas import quota
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch

GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
BUSY = [
    *(node(name, 8) for name in ("n1", "n2", "n3")),
    quota("capped", 0, 1),
    aged(rig.running("low", 8, "n1"), 900),
    aged(rig.running("timed", 8, "n2", priority=9, activeDeadlineSeconds=3600), 600),
    *gang("urgent", [8, 8], priority=5),
    *(aged(raw, 400) for raw in gang("large", [8] * 3)),
    *gang("over", [1, 1], namespace="capped", group={"namespace": "capped"}),
]


@pytest.fixture
def save(tmp_path):
    def save(*objects, config="{}"):
        installation = Installation()
        installation.files["gangway.yaml"] = config
        document = snapshot_of(*objects, survey=installation.survey()).as_document()
        (path := tmp_path / "cluster.json").write_text(json.dumps(document))
        return path

    return save


@contextlib.contextmanager
def serving(path, *flags):
    """Yields a function that reads the status API, and one that calls a verb."""
    with running(path.parent, "serve", "--snapshot", path, *flags, *ANY_PORTS, until="verbs on") as process:
        verbs, status = process.urls
        yield (
            lambda page: json.loads(fetch(f"{status}/api/v1/{page}")[1]),
            lambda verb, **arguments: json.loads(fetch(f"{verbs}/{verb}", body=json.dumps(arguments).encode())[1]),
        )


def of_gangs(listing):
    fields = ("state", "position", "waitingSeconds", "start")
    return {row["name"]: [*map(row.get, fields)] for row in listing["items"]}


@pytest.mark.parametrize("given", [None, "quotas: {mode: report}"], ids=["saved configuration", "--config"])
def test_states_shares_and_times_are_those_of_the_commands(save, tmp_path, given):
    path, flags = save(*BUSY, config="quotas: {mode: enforce}"), []
    if given:
        (tmp_path / "given.yaml").write_text(given)
        flags = ["--config", tmp_path / "given.yaml"]

    def command(*words):
        return json.loads(gangway(*words, "--snapshot", path, *flags, "-o", "json").stdout)

    gangs = of_gangs(command("gangs", "-A"))
    assert (gangs["urgent"][0], gangs["large"][2]) == ("Preempting", 400)
    with serving(path, *flags) as (get, _):
        assert of_gangs(get("gangs")) == gangs
        assert (get("gangs/capped/over")["reason"]["code"] == "NeverFitsQuota") == (not given)
        assert get("teams")["items"] == command("quotas")["items"]
        assert get("nodes")["items"] == command("nodes")["items"]
        assert get("status")["snapshot"] == {"takenAt": "2023-11-14T22:13:20Z", "driven": False}


def test_a_verb_sets_it_going_from_its_own_moment(save):
    with serving(save(*BUSY)) as (get, call):
        call("prioritize", Pod=pod("asked", 1), NodeNames=["n1"])
        assert not get("status")["snapshot"]["driven"]

        call("filter", Pod=pod("new"), NodeNames=["n1"])

        assert get("status")["snapshot"]["driven"]
        wait_until(lambda: get("gangs/default/urgent")["state"] == "Reserved", "the victim has gone")
        wait_until(lambda: 400 < get("gangs/default/large")["waitingSeconds"] < 1000, "time passes")


def test_a_gated_gang_can_be_started_by_hand(save):
    with serving(save(node("n1", 2), *gang("a", [1, 1], **GATED))) as (_, call), ThreadPoolExecutor() as pool:
        for name in ("a1", "a2"):
            assert call("filter", Pod={"metadata": {"name": name}}, NodeNames=["n1"])["NodeNames"] == ["n1"]
        assert list(pool.map(lambda name: call("bind", PodName=name, Node="n1")["Error"], ("a1", "a2"))) == ["", ""]


def test_claims_that_the_file_leaves_out_block_nothing(tmp_path):
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps([node("n1", 2), *gang("a", [1, 1], volumes=mounting("data"))]))
    with serving(path) as (get, _):
        assert get("gangs/default/a")["state"] == "Reserved"
