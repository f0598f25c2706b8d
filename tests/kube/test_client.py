import os
import ssl
import sys

import pytest
import trustme
import yaml

from extender.documents import InputError
from extender.kube.auth import credentials
from extender.kube.auth.credentials import Credentials
from extender.kube.client import ApiError, Client
from tests.kube import fake_api
from tests.polling import eventually

PLUGIN = """
import json, pathlib, sys
status = json.loads(pathlib.Path(sys.argv[1]).read_text())
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture(autouse=True)
def renew_at_once(monkeypatch):
    monkeypatch.setattr(credentials, "LEAST_SECONDS_BETWEEN_RENEWALS", 0)


def plugin_printing(path):
    command = {"command": sys.executable, "args": ["-c", PLUGIN, str(path)]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


async def test_a_rejected_token_is_read_again_from_its_file(api, tmp_path):
    (tmp_path / "token").write_text("first\n")
    api.tokens = {"first"}
    async with await Client.connect(api.write_kubeconfig(tmp_path / "config", {"tokenFile": "token"})) as client:
        await client.get("/apis")
        api.tokens = {"second"}
        with pytest.raises(ApiError, match="does not accept these credentials"):
            await client.get("/apis")
        (tmp_path / "token").write_text("second\n")
        assert await client.get("/apis") == {"groups": []}


async def test_a_plugin_is_run_again_before_its_token_expires_and_after_it_failed(api, tmp_path, caplog):
    output = tmp_path / "status.json"
    output.write_text('{"token": "first", "expirationTimestamp": "2020-01-01T00:00:00Z"}')
    loaded = await Credentials.load(api.write_kubeconfig(tmp_path / "config", plugin_printing(output)))
    output.unlink()
    await eventually(lambda: loaded.headers() and "keeping the old ones" in caplog.text)
    assert loaded.headers() == {"Authorization": "Bearer first"}
    output.write_text('{"token": "second"}')
    await eventually(lambda: loaded.headers() == {"Authorization": "Bearer second"})


async def test_a_rotated_client_certificate_is_used(api, tmp_path):
    server_ca, old_ca, new_ca = trustme.CA(), trustme.CA(), trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_REQUIRED
    server_ca.issue_cert("127.0.0.1").configure_cert(tls)
    new_ca.configure_trust(tls)
    await api.stop()
    await api.start(tls)
    server_ca.cert_pem.write_to_path(tmp_path / "ca")
    old_ca.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me")
    user = {"client-certificate": "me", "client-key": "me"}
    config = api.write_kubeconfig(tmp_path / "config", user, **{"certificate-authority": "ca"})
    async with await Client.connect(config) as client:
        with pytest.raises(ApiError):
            await client.get("/apis")
        new_ca.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me")
        await client.credentials.rejected()
        assert await client.get("/apis") == {"groups": []}
    async with await Client.connect(api.write_kubeconfig(tmp_path / "no-ca", user)) as client:
        with pytest.raises(ApiError, match="TLS: unable to get local issuer certificate"):
            await client.get("/apis")


async def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch):
    for name, text in {"token": "mounted", "ca.crt": "a CA", "namespace": "ours"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    loaded = await Credentials.load()
    assert (loaded.server, loaded.namespace) == ("https://[::1]:6443", "ours")
    assert loaded.headers() == {"Authorization": "Bearer mounted"}


async def test_kubeconfigs_merge_as_for_kubectl(api, tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    context = {"name": "mine", "context": {"cluster": "fake", "user": "fake", "namespace": "team"}}
    (tmp_path / "first").write_text(yaml.safe_dump({"current-context": "mine", "contexts": [context]}), "utf-16")
    (tmp_path / "empty").touch()
    api.write_kubeconfig(tmp_path / "second")
    paths = [str(tmp_path / name) for name in ("missing", "empty", "first", "second")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(paths))
    assert (await Credentials.load()).namespace == "team"
    assert (await Credentials.load(context="fake")).namespace == "default"


CONTEXT = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
CLUSTER = "clusters: [{name: k, cluster: {server: 'https://127.0.0.1:1'}}]\n"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "no kubeconfig at"),
        ("", "no current-context"),
        ("just text", "not a kubeconfig"),
        ("a: [", "not valid YAML"),
        ("users: 3", "not a valid kubeconfig"),
        (CONTEXT.replace(": c\n", ": other\n"), r"no context named other \(it has: c\)"),
        (CONTEXT, "no cluster named k"),
        (CONTEXT + "clusters: [{name: k, cluster: {}}]", "not a valid kubeconfig|no server"),
        (CONTEXT + CLUSTER + "users: [{name: u, token: SECRET}]", "user u: has no key user"),
        (CONTEXT + CLUSTER + "users: [{name: u, user: {tokenFile: gone}}]", "gone: No such file"),
        (CONTEXT + CLUSTER + "users: [{name: u, user: {exec: {apiVersion: v, command: ./gone}}}]", "gone: No such"),
        (CONTEXT + CLUSTER + "users: [{name: u, user: {client-certificate-data: eA==}}]", "cannot use the cert"),
    ],
)
async def test_a_bad_kubeconfig_is_one_line_with_no_secret(tmp_path, text, problem):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(InputError, match=problem) as caught:
        await Client.connect(tmp_path / "config")
    assert "\n" not in str(caught.value) and "SECRET" not in str(caught.value)


async def test_a_server_that_is_not_kubernetes_is_said_to_be_so(api, client):
    api.inject("GET", "/version", fake_api.stream(b"<html>"))
    api.inject("list", "/pods", fake_api.reply({"hello": 1}))
    with pytest.raises(ApiError, match="as an API server would"):
        await client.get("/version")
    with pytest.raises(ApiError, match="not a list of Kubernetes objects"):
        await client.items("/api/v1/pods")
