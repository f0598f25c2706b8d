"""Declared features, required CSI drivers and DeviceTaintRules in the commands, each through a saved snapshot."""

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.snapshot.survey import Denial
from tests.explain.fitting import fit
from tests.explain.rig import Installation, gang, gangway, refused, running, snapshot_of
from tests.kit.builders.software import RESTART_ALL, RESTARTS_IN_PLACE, csi_driver, declaring, taint_rule
from tests.kit.dra import objects as dra
from tests.rules.cases import DRIVER, bound, csi_node, mounts

OLD, NEW = node("old", 2), declaring(node("new", 2), RESTART_ALL)
STORAGE, MOUNTING = [csi_driver(DRIVER), *bound("data")], {"volumes": mounts("data")}
DEVICES = [node("n1"), dra.device_class(), dra.gpu_slice("n1", 2), dra.template("t", dra.request(2))]
NEEDS = {
    "NodeFeatureMissing": (RESTARTS_IN_PLACE, f"declare the feature {RESTART_ALL}", "upgrade the kubelet"),
    "CsiDriverMissing": (MOUNTING, f"have the CSI driver {DRIVER}", "install the driver"),
}
each_need = pytest.mark.parametrize("code", NEEDS)


def survey(version="v1.36.2"):
    made = Installation().survey()
    made.server_version = made.schedulers[0].version = version
    return made


@pytest.fixture
def ask(saved):
    def run(command, *objects, of=None):
        return gangway(*command.split(), saved(snapshot_of(*objects, survey=of or survey()))).stdout

    return run


def reason_of(ask, *objects):
    return orjson.loads(ask("why podgroup/a -o json", *objects))["reason"]


@each_need
def test_why_says_that_no_node_has_it(ask, code):
    spec, lack, remedy = NEEDS[code]
    reason = reason_of(ask, OLD, *STORAGE, running("low", 2, "old"), *gang("a", [1, 1], priority=9, **spec))
    assert reason["code"] == "NeverFits"
    assert f"the nodes that suit it do not {lack}" in reason["text"]
    assert remedy in reason["remedy"].lower()
    assert ("Waiting will not help" in reason["remedy"]) == (code == "NodeFeatureMissing")
    assert [(step["code"], step["nodes"]) for step in reason["evidence"]["funnel"]] == [(code, 1)]
    assert not reason["evidence"]["moreNodesWouldHelp"]


@each_need
def test_why_says_that_the_free_node_lacks_it(ask, code):
    spec, lack, remedy = NEEDS[code]
    cluster = [OLD, NEW, *STORAGE, csi_node("new"), running("busy", 2, "new")]
    reason = reason_of(ask, *cluster, *gang("a", [1, 1], **spec))
    assert reason["code"] == "NoRoom"
    assert f"where there is room, the node does not {lack}" in reason["text"]
    assert remedy in reason["remedy"].lower()
    assert reason["evidence"]["moreNodesWouldHelp"]


@each_need
def test_fit_takes_its_victim_from_the_node_that_has_it(saved, code):
    cluster = [OLD, NEW, *STORAGE, csi_node("new"), running("lowest", 2, "old", priority=-9)]
    cluster.append(running("low", 2, "new", priority=-1))
    answer = fit(saved, [pod("p", 2, **NEEDS[code][0])], *cluster, survey=survey())
    assert (answer.first["placements"], answer.first["victims"]) == ({"p": "new"}, ["default/low"])


@each_need
def test_doctor_names_the_nodes_that_waiting_pods_cannot_use(ask, code):
    cluster = [OLD, NEW, *STORAGE, csi_node("new")]
    assert code not in ask("doctor", *cluster, pod("p"))
    warnings = orjson.loads(ask("doctor -o json", *cluster, pod("p", **NEEDS[code][0])))["warnings"]
    assert [each["evidence"]["lackingNodes"] for each in warnings if each["code"] == code] == [["old"]]


def test_nodes_gives_features_and_missing_drivers(ask):
    rows = orjson.loads(ask("nodes -o json", NEW, OLD, *STORAGE, csi_node("new")))["items"]
    found = [(row.get("declaredFeatures"), row.get("missingCsiDrivers")) for row in rows]
    assert found == [([RESTART_ALL], None), (None, [DRIVER])]


def test_why_names_the_taint_rule_and_nodes_counts_its_devices_as_unhealthy(ask):
    rules = [taint_rule(device="gpu-1"), taint_rule("elsewhere", pool="n2")]
    reason = reason_of(ask, *DEVICES, *rules, *gang("a", [0], **dra.asking("t")))
    assert f"node n1 has tainted dra/{dra.GPUS} (DeviceTaintRule repair)" in reason["text"]
    assert "delete the rule" in reason["remedy"].lower()
    assert {"count": 1, "which": "are not tainted"} in reason["evidence"]["devices"]
    (row,) = orjson.loads(ask("nodes -o json", *DEVICES, *rules))["items"]
    assert row["devices"][f"dra/{dra.GPUS}"]["unhealthy"] == 1


def test_a_taint_rule_also_takes_devices_from_an_extended_resource(ask):
    serving = dra.device_class(extendedResourceName="nvidia.com/gpu")
    reason = reason_of(ask, *DEVICES, serving, taint_rule(device="gpu-1"), *gang("a", [2]))
    assert "tainted nvidia.com/gpu (DeviceTaintRule repair)" in reason["text"]


def test_doctor_warns_of_taint_rules_that_are_unreadable_or_unclear(ask):
    denied, right = survey(), "list devicetaintrules.resource.k8s.io"
    denied.schedulers[0].denials.append(Denial(permission=right, stops_scheduling=False, advisory=True))
    assert f"may not {right}, so nobody is evicted for devices" in ask("doctor", *DEVICES, of=denied)
    assert "DeviceTaintRuleUnclear" in ask("doctor", *DEVICES, taint_rule() | {"spec": {"taint": dra.BROKEN}})
    assert "DeviceTaintRuleUnclear" not in ask("doctor", *DEVICES, taint_rule())


@pytest.fixture
def older(tmp_path):
    """Saves a snapshot whose header is as it was before these fields and the taint rules were saved."""

    def save(*objects, version="v1.36.2"):
        document = snapshot_of(*objects, survey=survey(version)).as_document()
        for kind in (*kinds.LATER_FIELDS, kinds.DEVICE_TAINT_RULES):
            document["items"][0]["extras"].remove(kind.resource)
        (path := tmp_path / "older.json").write_bytes(orjson.dumps(document))
        return f"--snapshot={path}"

    return save


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        (RESTARTS_IN_PLACE, kinds.NODE_FEATURES),
        (MOUNTING, kinds.DRIVER_REQUIREMENTS),
        (dra.asking("t"), kinds.DEVICE_TAINT_RULES),
    ],
    ids=["features", "drivers", "taint rules"],
)
@pytest.mark.parametrize(("version", "missed"), [("v1.36.2", True), ("v1.34.3", False)])
def test_fit_blames_no_node_for_what_an_older_snapshot_lacks(older, spec, kind, version, missed):
    flag = older(*DEVICES, csi_driver(DRIVER, False), *bound("data"), version=version)
    answer = orjson.loads(gangway("fit", "-f-", "-ojson", flag, stdin=yaml.safe_dump(pod("p", **spec))).stdout)
    assert answer["starts"]
    assert (kind.resource in answer["notChecked"]) == missed


def test_why_goes_by_the_scheduler_where_an_older_snapshot_lacks_the_features(older):
    waiting = refused(pod("p"), "0/1 nodes are available: 1 node(s) didn't match Pod's required features.")
    said = gangway("why", "-v", "p", older(OLD, waiting)).stdout
    assert "SchedulerRefused" in said
    assert "the nodes' features were not read" in " ".join(said.split())


def test_kubectls_output_has_the_features(tmp_path):
    (path := tmp_path / "saved.json").write_bytes(orjson.dumps([OLD, pod("p", **RESTARTS_IN_PLACE)]))
    assert "do not declare the feature" in gangway("why", "-v", "p", f"--snapshot={path}").stdout
