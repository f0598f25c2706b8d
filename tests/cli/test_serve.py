import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import click
import pytest
import yaml

from extender.cli.options import ADDRESS
from extender.memory.objects import node, pod, pod_group
from tests.cli.running import ANY_PORTS, GANGWAY, running
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch


@pytest.fixture
def snapshot(tmp_path):
    path = tmp_path / "cluster.yaml"
    members = [pod(name, 1, group="g") for name in "ab"]
    path.write_text(yaml.safe_dump_all([node("n1", 4), pod_group("g", 2), *members]))
    return path


def test_help_and_version_import_nothing_heavy():
    for flag, expected in (("--help", "serve"), ("--version", "gangway, version")):
        command = [sys.executable, "-X", "importtime", "-m", "extender", flag]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert expected in result.stdout
        assert not [name for name in ("kubernetes_asyncio", "numpy", "aiohttp") if name in result.stderr]


def test_sigterm_answers_held_binds_and_exits_clean(tmp_path, snapshot):
    flags = ["--snapshot", snapshot, "--log-format=json", *ANY_PORTS]
    with running(tmp_path, "serve", *flags, until="verbs on") as gangway, ThreadPoolExecutor() as pool:
        verbs, status = gangway.urls

        def call(verb, **arguments):
            return json.loads(fetch(f"{verbs}/{verb}", body=json.dumps(arguments).encode())[1])

        assert call("filter", Pod=pod("a", 1, group="g"), NodeNames=["n1"])["NodeNames"] == ["n1"]
        held = pool.submit(call, "bind", PodName="a", Node="n1")
        wait_until(lambda: json.loads(fetch(f"{status}/api/v1/status")[1])["openBinds"], "the bind is held")
        gangway.terminate()
        assert gangway.wait(30) == 0
        assert "shutting down" in held.result()["Error"]
        assert {json.loads(line)["level"] for line in gangway.output().splitlines()} == {"info"}


def test_an_internal_error_ends_the_process_with_1(snapshot):
    script = "from extender.engine.engine import Engine; Engine.step = lambda _: 1 / 0; import extender.__main__"
    command = [sys.executable, "-c", script, "serve", "--snapshot", snapshot, *ANY_PORTS]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "CRITICAL" in result.stderr and "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--snapshot missing.yaml", "missing.yaml: No such file"),
        ("--snapshot pods.yaml", "pods.yaml: holds no nodes"),
        ("--kubeconfig missing.yaml", "no kubeconfig at missing.yaml"),
        ("--snapshot cluster.yaml --config cluster.yaml", "the configuration is one"),
        ("--snapshot cluster.yaml --lease a/b", "--snapshot needs no cluster"),
        ("--kubeconfig missing.yaml --lease gangway", "is not NAMESPACE/NAME"),
        ("--snapshot cluster.yaml --tls-client-ca ca.crt", "needs both --tls-cert and --tls-key"),
        ("--snapshot cluster.yaml --listen 0.0.0.0:0", "not on loopback"),
        ("--snapshot cluster.yaml --listen :0", "not on loopback"),
        ("--snapshot cluster.yaml --status-listen 127.0.0.1:BUSY", "the port is in use"),
    ],
)
def test_what_cannot_start_says_why_in_one_line(snapshot, flags, problem):
    snapshot.with_name("pods.yaml").write_text(yaml.safe_dump(pod("a")))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        command = [*GANGWAY, "serve", *ANY_PORTS, *flags.replace("BUSY", str(busy.getsockname()[1])).split()]
        result = subprocess.run(command, cwd=snapshot.parent, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and problem in result.stderr and result.stderr.count("\n") == 1


def test_addresses_are_spelled_as_in_go():
    good = {"127.0.0.1:80": ("127.0.0.1", 80), "[::1]:0": ("::1", 0), ":8889": ("", 8889)}
    assert {text: ADDRESS.convert(text, None, None) for text in good} == good
    for text in ("8888", "::1", "host:", "host:65536", "host:-1", "http://host:80", "host:0000099999"):
        with pytest.raises(click.BadParameter):
            ADDRESS.convert(text, None, None)
