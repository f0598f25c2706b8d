import json
from types import SimpleNamespace

import pytest
import yaml

from extender.documents import InputError
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from extender.objects.kinds import NODES, POD_GROUPS, PODS, VOLCANO_POD_GROUPS
from extender.snapshot import saved
from extender.snapshot.saved import open_snapshot

OBJECTS = [node("n1", 4), pod("a", 1, nodeName="n1"), pod_group("g", 2)]
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
TYPED_LISTS = [
    {
        "apiVersion": raw["apiVersion"],
        "kind": raw["kind"] + "List",
        "items": [{key: value for key, value in raw.items() if key not in ("kind", "apiVersion")}],
    }
    for raw in OBJECTS
]
A_NODE = "kind: Node\nmetadata: {name: n1}\n---\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "time", SimpleNamespace(time=lambda: 1))  # the age of objects that give none

    def load(content):
        path = tmp_path / "cluster.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_snapshot(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(AS_LIST, indent=4),
        json.dumps(OBJECTS),
        "\n".join(map(json.dumps, TYPED_LISTS)),
        "---\n# nothing\n---\n" + yaml.safe_dump_all(OBJECTS) + "---\n",
        yaml.safe_dump_all([*OBJECTS, {"apiVersion": "v1", "kind": "Service"}, {"kind": "List", "items": None}]),
        yaml.safe_dump(AS_LIST).replace("\n", "\r\n").encode("utf-16"),
        json.dumps(AS_LIST).replace('"kind"', '"Kind"').replace('"metadata"', '"Metadata"').encode("utf-8-sig"),
    ],
    ids=["json", "array", "typed lists", "documents", "other kinds", "powershell", "letter case"],
)
def test_every_way_to_save_a_cluster_reads_the_same(load, content):
    expected, got = load(yaml.safe_dump(AS_LIST)), load(content)
    for kind in (NODES, PODS, POD_GROUPS):
        assert len(got.of(kind)) == 1 and got.of(kind) == expected.of(kind)


def test_what_the_api_server_would_fill_in_is_filled_in(load):
    cluster = load("""
kind: Node
metadata: {name: n1}
status: {capacity: {cpu: 8, nvidia.com/gpu: 4}}
---
kind: PriorityClass
metadata: {name: urgent}
value: 1000
preemptionPolicy: Never
---
kind: Pod
metadata: {name: a}
spec:
  priorityClassName: urgent
  hostNetwork: true
  containers:
  - resources: {limits: {cpu: 2, nvidia.com/gpu: 1}, requests: {cpu: 500m}}
    ports: [{containerPort: 80}]
""")
    assert cluster.of(NODES)[0]["status"]["allocatable"] == {"cpu": 8, GPU: 4}
    spec = cluster.of(PODS)[0]["spec"]
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "500m", GPU: 1}
    assert spec["containers"][0]["ports"][0]["hostPort"] == 80
    assert (spec["priority"], spec["preemptionPolicy"], spec["schedulerName"]) == (1000, "Never", "default-scheduler")


def test_pod_groups_are_told_apart_by_their_api_group(load, caplog):
    other = pod_group("other", 1) | {"apiVersion": "scheduling.example.com/v1"}
    cluster = load(json.dumps([node("n1"), pod_group("v", 1, kind=VOLCANO_POD_GROUPS), other]))
    assert (len(cluster.of(VOLCANO_POD_GROUPS)), cluster.of(POD_GROUPS)) == (1, [])
    assert "scheduling.example.com/v1" in caplog.text


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "holds no nodes"),
        ("NAME STATUS\nn1 Ready\n", "document 1 is not a Kubernetes object"),
        ("&loop [*loop]", "is not a Kubernetes object"),
        ("kind: List\nitems: 3", "items must be a list"),
        ("kind: [Node]", "kind and apiVersion must be strings"),
        (A_NODE + "metadata: {name: a}", "document 2 has no kind"),
        (A_NODE + "kind: Pod", r"document 2 \(Pod\): metadata.name: is required"),
        ("kind: Node\nmetadata: {name: n1}\nstatus: {capacity: {memory: 1GB}}", "Node n1: status.capacity.memory"),
        (A_NODE + "kind: PodGroup\nmetadata: {name: g}\nspec: {minMember: two}", "PodGroup g: spec.minMember"),
        (
            A_NODE + "kind: PodList\nitems: [metadata: {name: a, uid: x}, metadata: {name: b, uid: x}]",
            "default/a and default/b have one uid",
        ),
    ],
)
def test_a_fault_is_named_with_its_file_object_and_field(load, content, problem):
    with pytest.raises(InputError, match=rf"cluster\.yaml: .*{problem}"):
        load(content)


def test_a_mistyped_kind_or_name_loses_nothing_in_silence(load, caplog):
    items = [node("n1") | {"kind": "node."}, pod("a", nodeName="n1 ") | {"kind": "Pods"}]
    cluster = load(json.dumps({"kind": "LIST", "items": items}))
    assert (len(cluster.of(NODES)), len(cluster.of(PODS))) == (1, 1)
    assert "spec.nodeName 'n1 ' is not a valid name" in caplog.text


def _plain(kind, name="a", annotations=None, **fields):
    metadata = {"name": name, "annotations": {"example.com/note": "hunter2", **(annotations or {})}}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def _reopened(tmp_path, document):
    (path := tmp_path / "saved.json").write_text(json.dumps(document))
    return open_snapshot(path)


def test_a_snapshot_keeps_what_the_rules_and_admission_read_and_no_more(tmp_path):
    marks = {
        kinds.NAMESPACES: {"scheduler.alpha.kubernetes.io/node-selector": "pool=a"},
        kinds.CSI_NODES: {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"},
        kinds.VOLUMES: {"volume.beta.kubernetes.io/storage-class": "fast"},
        kinds.VOLUME_CLAIMS: {"pv.kubernetes.io/bind-completed": "yes"},
    }
    conditions = [{"type": name, "status": "True"} for name in ("Initialized", "Ready", "DisruptionTarget")]
    events = {"FailedCreate": "quota", "Preempted": "by", "Unhealthy": "hunter2", "FailedCreatePodSandBox": "hunter2"}
    objects = [
        *(_plain(kind, annotations=given) for kind, given in marks.items()),
        *(_plain(kinds.EVENTS, reason.lower(), reason=reason, message=text) for reason, text in events.items()),
        _plain(kinds.NODES, annotations={"hami.io/node-dcu-register": "hunter2", "hami.io/node-handshake": "x"}),
        _plain(kinds.PODS, status={"conditions": conditions}),
        _plain(kinds.LIMIT_RANGES),
    ]

    document = _reopened(tmp_path, objects).as_document()
    snapshot = _reopened(tmp_path, document)

    assert "hunter2" not in json.dumps(document)
    assert {kind: snapshot.of(kind)[0]["metadata"]["annotations"] for kind in marks} == marks
    assert snapshot.of(kinds.NODES)[0]["metadata"]["annotations"] == {"hami.io/node-dcu-register": ""}
    assert snapshot.of(kinds.PODS)[0]["status"]["conditions"] == conditions[1:]
    assert [raw["reason"] for raw in snapshot.of(kinds.EVENTS)] == ["FailedCreate", "Preempted"]
    assert snapshot.sees(kinds.LIMIT_RANGES) and not snapshot.sees(kinds.RESOURCE_QUOTAS)


def test_an_older_snapshot_is_no_proof_that_the_kinds_it_lacks_do_not_exist(tmp_path):
    header = {"apiVersion": "gangway.dev/v1", "kind": "GangwaySnapshot", "formatVersion": 1, "survey": {"live": True}}
    bound = _plain(kinds.VOLUME_CLAIMS, spec={"volumeName": "v"}, status={"phase": "Bound"})

    older = _reopened(tmp_path, [header, _plain(kinds.NODES), bound])

    for snapshot in (older, _reopened(tmp_path, older.as_document())):
        assert not snapshot.sees(kinds.LIMIT_RANGES, "default")
        assert snapshot.not_checked() == {}
        assert snapshot.not_checked(kinds.LIMIT_RANGES) == {"limitranges": "not in the file"}
        assert "pv.kubernetes.io/bind-completed" in snapshot.of(kinds.VOLUME_CLAIMS)[0]["metadata"]["annotations"]
    assert _reopened(tmp_path, [header | {"extras": ["limitranges"]}]).sees(kinds.LIMIT_RANGES)
