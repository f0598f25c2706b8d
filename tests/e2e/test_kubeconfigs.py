"""Whatever a kubeconfig says, the API server takes Gangway for the same user as it takes kubectl."""

import asyncio
import base64
import json
import subprocess
import sys

import pytest
import trustme
import yaml

from extender.documents import InputError
from extender.kube.client import Client
from extender.memory.objects import node, pod
from tests.kit.harness import isolation, launch
from tests.kit.harness.examples import ExampleCertificates, static_pod_flags
from tests.kit.harness.gangway import COMMAND, Gangway
from tests.needs import skip_without_programs, unavailable

pytestmark = pytest.mark.one_version

CLIENTS = trustme.CA()
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@pytest.fixture(scope="module")
def cluster():
    """Its API server also takes client certificates."""
    with (
        skip_without_programs(),
        CLIENTS.cert_pem.tempfile() as path,
        launch(api_server_flags=[f"--client-ca-file={path}"]) as cluster,
    ):
        yield cluster


def issue(name):
    leaf = CLIENTS.issue_cert("client.test", common_name=name)
    return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


def embedded(name):
    certificate, key = (base64.b64encode(each).decode() for each in issue(name))
    return {"client-certificate-data": certificate, "client-key-data": key}


def plugin(folder, status, **settings):
    """It leaves what it was told in a file."""
    version = "client.authentication.k8s.io/v1"
    printed = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    code = f"import os; open(os.environ['TOLD'], 'w').write(os.environ['KUBERNETES_EXEC_INFO']); print({printed!r})"
    command = {"command": sys.executable, "args": ["-c", code], "env": [{"name": "TOLD", "value": f"{folder}/told"}]}
    return {"exec": {"apiVersion": version, "interactiveMode": "IfAvailable", **command, **settings}}


def by_kubectl(plane, kubeconfig):
    result = plane.kubectl("auth", "whoami", "--output=json", f"--kubeconfig={kubeconfig}", check=False)
    return None if result.returncode else json.loads(result.stdout)["status"]["userInfo"]


def by_gangway(kubeconfig):
    async def ask():
        async with await Client.connect(kubeconfig) as client:
            return (await client.post(REVIEWS, REVIEW))["status"]["userInfo"]

    try:
        return asyncio.run(ask())
    except InputError:
        return None


def test_the_identity_is_kubectls(cluster, tmp_path):
    plane = cluster.plane
    admin, scheduler = {"token": plane.admin_token}, "system:kube-scheduler"
    token_file = plane.write("token", f"{plane.scheduler_token}\n").name
    certificate, key = (each.decode() for each in issue("issued"))
    files = {"client-certificate": plane.write("crt", certificate).name, "client-key": plane.write("key", key).name}
    as_scheduler = plugin(tmp_path, {"token": plane.scheduler_token})
    extra = {"as-uid": "7", "as-groups": ["a", "b c"], "as-user-extra": {"example.test/scope%": ["p", "q"]}}
    cases = [
        (admin | {"as": "other"}, "other"),
        (admin | {"as": "öther", **extra}, "öther"),
        (admin | {"as": "", "tokenFile": "", "exec": None, "client-key-data": ""}, "admin"),
        (admin | {"as-groups": ["a"]}, None),
        ({"token": plane.scheduler_token, "as": "admin"}, None),
        (admin | {"tokenFile": token_file}, scheduler),
        (admin | {"tokenFile": "missing"}, "admin"),
        (admin | {"username": "me", "password": "x"}, None),
        (files, "issued"),
        (embedded("embedded"), "embedded"),
        (embedded("embedded") | files, None),
        (embedded("embedded") | admin, "embedded"),
        (as_scheduler, scheduler),
        (as_scheduler | admin, "admin"),
        (as_scheduler | embedded("embedded"), "embedded"),
        (plugin(tmp_path, admin) | {"as": "other"}, "other"),
        (plugin(tmp_path, admin | {"clientCertificateData": certificate, "clientKeyData": key}), "issued"),
        (plugin(tmp_path, admin, interactiveMode="Always"), None),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": plane.admin_token}}}, None),
    ]
    for user, name in cases:
        kubeconfig = plane.write_kubeconfig(user)
        expected = by_kubectl(plane, kubeconfig)
        assert (expected and expected["username"]) == name, list(user)
        assert by_gangway(kubeconfig) == expected, list(user)


def test_a_plugin_is_told_what_kubectl_tells_it(cluster, tmp_path):
    plane = cluster.plane
    path = plane.write_kubeconfig(plugin(tmp_path, {"token": plane.admin_token}, provideClusterInfo=True))
    config = yaml.safe_load(path.read_text())
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    config["clusters"][0]["cluster"] |= {"tls-server-name": "localhost", "extensions": [extension]}
    path.write_text(yaml.safe_dump(config))
    assert by_kubectl(plane, path)
    expected = json.loads((tmp_path / "told").read_text())
    (tmp_path / "told").unlink()
    assert by_gangway(path)
    assert json.loads((tmp_path / "told").read_text()) == expected


def test_the_static_pod_serves_with_kubeadms_kubeconfig_and_nowhere_to_write(cluster):
    api, plane = cluster.api, cluster.plane
    if not plane.isolated:
        unavailable("a read-only root needs Linux namespaces")
    cluster.grant({})
    plane.kubectl("create", "clusterrolebinding", "attached", "--clusterrole=gangway", "--user=system:kube-scheduler")
    kubeconfig = plane.write_kubeconfig(embedded("system:kube-scheduler"))
    authority = f"certificate-authority-data: {base64.b64encode(plane.certificates.ca.read_bytes()).decode()}"
    kubeconfig.write_text(kubeconfig.read_text().replace(f"certificate-authority: {plane.certificates.ca}", authority))
    certificates = ExampleCertificates(plane.new_path("certificates"))
    flags = static_pod_flags(kubeconfig, certificates)
    gangway = cluster.adopt(Gangway(flags, plane.new_path("gangway.log"), cluster.port))
    read_only = isolation.WITH_NOTHING_WRITABLE
    gangway.command = [*read_only, *gangway.command]
    probe = subprocess.run(
        [*read_only, sys.executable, "-c", "import tempfile; tempfile.mkdtemp()"], stderr=subprocess.PIPE
    )
    assert b"No usable temporary directory" in probe.stderr

    gangway.start()
    tls = certificates.scheduler_config_flags(cluster.port)
    printing = [COMMAND, "scheduler-config", "--scheduler-name=default-scheduler", f"--kubeconfig={kubeconfig}", *tls]
    cluster.start_scheduler(yaml.safe_load(subprocess.check_output(printing)))
    api.create_all([node("n1"), pod("a", scheduler="default-scheduler")])
    assert cluster.wait_bound("a") == {"a": "n1"}
