"""What the commands print and accept, and the snapshot's format."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import orjson
import pytest
import yaml

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.objects.reasons import Code
from extender.snapshot.saved import open_snapshot
from tests.cli.running import ANY_PORTS
from tests.cli.running import running as serving
from tests.explain.rig import gang, gangway, namespaced_survey, refused, running, said, snapshot_of
from tests.kit.builders.constraints import mounting

CLUSTER = (node("n1", 4), node("cpu"), running("old", 1, "n1"), *gang("a", [2, 2]), *gang("b", [1], 2), pod("p", 4))


@pytest.fixture
def kubectl_output(tmp_path):
    def save(*objects):
        path = tmp_path / "kubectl.yaml"
        path.write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": list(objects)}))
        return f"--snapshot={path}"

    return save


def test_every_reason_code_is_on_their_page_and_no_other():
    page = (Path(__file__).parents[2] / "docs" / "reason-codes.md").read_text()
    assert sorted(re.findall(r"^\| `([A-Z]\w+)` \|", page, re.MULTILINE)) == sorted(Code)


@pytest.mark.parametrize("target", [["podgroup/a"], ["pg", "a"], ["podgroup.scheduling.x-k8s.io/a"], ["a"], ["a1"]])
def test_a_target_is_spelled_as_kubectl_allows(saved, target):
    assert gangway("why", *target, saved(snapshot_of(*CLUSTER))).stdout.startswith("NoRoom: gang default/a: 1 of 2")


def test_why_with_no_name_groups_by_cause(saved):
    flag = saved(snapshot_of(*CLUSTER))
    assert re.findall(r"^\w+: .*", gangway("why", flag).stdout, re.MULTILINE) == [
        "NoRoom: 3 pods",
        "TooFewMembers: 1 pod",
    ]
    assert gangway("why", flag, "-n", "team").stdout == "Nothing waits in namespace team.\n"
    items = orjson.loads(gangway("why", flag, "-A", "-ojson").stdout)["items"]
    assert {item["name"]: item["reason"]["code"] for item in items} == {
        "a": "NoRoom",
        "b": "TooFewMembers",
        "p": "NoRoom",
    }


def test_why_for_all_namespaces_folds_like_lines_and_totals_them(saved):
    sizes = {"team": 20, "other": 10}
    gangs = [
        raw
        for namespace, size in sizes.items()
        for number in range(size)
        for raw in gang(f"g{number}-", [1] * (2 + number % 2), group={"namespace": namespace}, namespace=namespace)
    ]
    flag = saved(snapshot_of(node("n1", 4), running("old", 4, "n1"), *gangs, pod("p", 1), pod("q", 1)))

    lines = gangway("why", "-A", flag).stdout.splitlines()

    assert lines[0] == "NoRoom: 77 pods"
    assert len(lines) < 15
    assert [line.split() for line in lines[-4:]] == [
        ["NAMESPACE", "PODS", "GANGS", "DEVICES", "REASONS"],
        ["team", "50", "20", f"{GPU}=50", "NoRoom=50"],
        ["other", "25", "10", f"{GPU}=25", "NoRoom=25"],
        ["default", "2", "0", f"{GPU}=2", "NoRoom=2"],
    ]
    answer = orjson.loads(gangway("why", "-A", "-ojson", flag).stdout)
    assert all(f"{item['namespace']}/{item['name']}" in item["reason"]["text"] for item in answer["items"])
    assert [row["pods"] for row in answer["namespaces"]] == [50, 25, 2]


def test_the_pods_in_the_way_are_one_line_each(saved):
    rows = [
        {"pod": "team/a", "owner": "Job a", "age": 7200, "node": "n1", "requests": "8 gpu"},
        {"pod": "team/b", "node": "n2"},
    ]
    objects = gang("a", [1], group=said("Queued", "NoRoom", "full", inTheWay=rows))
    printed = gangway("why", "-v", "a", saved(snapshot_of(*objects, survey=namespaced_survey()))).stdout
    assert "  In the way:\n    team/a on n1, of Job a, 2h old, 8 gpu\n    team/b on n2\n" in printed


def test_doctor_does_not_speak_of_more_nodes(saved, installation):
    installation.deployment["spec"]["replicas"], installation.leases = 0, {}
    printed = gangway("doctor", saved(snapshot_of(*CLUSTER, survey=installation.survey()))).stdout
    assert printed.startswith("SchedulerDown")
    assert "More nodes" not in printed


def test_doctor_exits_with_1_on_a_fault(saved, installation):
    healthy = gangway("doctor", saved(snapshot_of(*CLUSTER)))
    assert (healthy.exit_code, healthy.stdout) == (0, "No fault found.\n")
    installation.leases.clear()
    broken = gangway("doctor", "-ojson", saved(snapshot_of(*CLUSTER, survey=installation.survey())))
    assert (broken.exit_code, [each["code"] for each in orjson.loads(broken.stdout)["faults"]]) == (1, ["LeaseExpired"])


def test_what_went_unread_is_said(saved):
    flag = saved(snapshot_of(refused(pod("p"), "no"), survey=namespaced_survey()))
    last = gangway("why", "p", flag).stdout.splitlines()[-2:]
    assert last == ["", "Not checked: nodes, the scheduler, other namespaces (forbidden)"]
    assert gangway("doctor", flag).stdout.endswith("No fault found in what could be checked.\n")
    assert [gangway(*command, flag).exit_code for command in (["nodes"], ["why", "-nteam"])] == [2, 2]


@pytest.mark.parametrize("output", ["text", "json"])
def test_users_text_stays_text(saved, output):
    message = "[bold]x[/bold] \x1b[2J\x9b\nRemedy: {0} %s"
    printed = gangway("why", "p", "-o", output, saved(snapshot_of(node("n1"), refused(pod("p"), message)))).stdout
    assert "[bold]x[/bold]" in printed
    assert not re.search("[\x1b\x9b]|^Remedy", printed, re.MULTILINE)
    if output == "json":
        assert orjson.loads(printed)["reason"]["evidence"]["schedulerSays"] == message


def test_kubectls_output_opens_and_what_it_lacks_is_not_blamed(kubectl_output):
    flag = kubectl_output(*CLUSTER, pod("v", volumes=mounting("data")))
    assert gangway("why", "a", flag).stdout.startswith("NoRoom")
    printed = gangway("why", "v", flag).stdout
    assert printed.startswith("Starting")
    assert "persistentvolumeclaims" in printed.splitlines()[-1]
    assert gangway("doctor", flag).exit_code == 0


def test_doctor_finds_the_scheduler_in_kubectls_output(kubectl_output, installation):
    installation.files["scheduler.yaml"] = installation.files["scheduler.yaml"].replace(":8888", ":9999")
    flag = kubectl_output(node("n1"), *installation.objects, *installation.pods())
    assert gangway("doctor", flag).stdout.startswith("WrongPort")


@pytest.mark.parametrize("name", ["saved.json", "saved.yaml"])
def test_a_snapshot_has_no_secrets_and_gives_the_same_answers(kubectl_output, tmp_path, name):
    secretive = pod("s", annotations={"kubectl.kubernetes.io/last-applied-configuration": "hunter2"})
    secretive["spec"]["containers"][0] |= {"env": [{"name": "A", "value": "hunter2"}], "command": ["hunter2"]}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "hunter2"}}
    flag, path = kubectl_output(*CLUSTER, secretive, secret), tmp_path / name

    assert gangway("snapshot", path, flag).exit_code == 0

    assert "hunter2" not in path.read_text()
    assert gangway("why", f"--snapshot={path}").stdout == gangway("why", flag).stdout
    assert len(open_snapshot(path).of(kinds.PODS)) == 6


@pytest.mark.parametrize("command", ["why", "doctor", "serve"])
def test_a_newer_format_is_refused(tmp_path, command):
    document = snapshot_of(*CLUSTER).as_document()
    document["items"][0] |= {"formatVersion": 2, "survey": "changed"}
    (path := tmp_path / "new.json").write_bytes(orjson.dumps(document))
    result = gangway(command, f"--snapshot={path}")
    assert result.exit_code == 2
    assert "format version 2, and this Gangway reads up to 1" in result.stderr


def test_url_gives_the_live_queue(saved, tmp_path):
    flag = saved(snapshot_of(*CLUSTER))
    with serving(tmp_path, "serve", flag, *ANY_PORTS, until="status on") as process:
        url = f"--url={process.urls[1]}"
        assert [line.split()[1] for line in gangway("gangs", url).stdout.splitlines()] == ["NAME", "a", "b"]
        assert gangway("nodes", url).stdout.splitlines()[2].split()[:4] == ["n1", GPU, "4", "1"]
        assert gangway("doctor", flag, url).stdout == "No fault found.\n"
        assert gangway("gangs", f"--url={process.urls[0]}").exit_code == 2
    assert "Not checked: the running service" in gangway("why", "a", flag, url).stdout


def test_an_unreachable_cluster_is_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{closed.getsockname()[1]}"}}],
            "users": [{"name": "u", "user": {}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        }
        (path := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        for command in ("why", "doctor", "gangs", "nodes", "snapshot"):
            result = gangway(command, f"--kubeconfig={path}")
            assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
            assert "cannot reach the API server" in result.stderr


@pytest.mark.parametrize(
    ("modules", "spared"),
    [
        ("cli.gangs cli.nodes cli.quotas cli.reservations cli.history cli.usage", "numpy"),
        ("cli.why cli.doctor cli.fit cli.snapshot", "numpy"),
        ("cli.why kube.collector", "kubernetes_asyncio prometheus_client rich"),
    ],
)
def test_a_command_starts_without_the_libraries_that_it_may_not_need(modules, spared):
    imports = ", ".join(f"extender.{name}" for name in modules.split())
    script = f"import sys, {imports}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(spared.split()) & set(loaded.split())


def test_help_does_not_import_the_kubernetes_client():
    script = """if True:
        import sys
        from extender.cli import main
        for name in ("why", "doctor", "fit", "gangs", "nodes", "snapshot"):
            main([name, "--help"], standalone_mode=False)
        assert not {"kubernetes_asyncio", "aiohttp"} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
