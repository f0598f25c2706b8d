"""Settings whose effect the API server cannot show. tests/e2e/test_kubeconfigs.py compares identities with kubectl."""

import asyncio
import base64
import json
import os
import ssl
import sys
import time

import pytest
import trustme
import yaml

from extender.documents import InputError
from extender.kube.auth import credentials
from extender.kube.auth.credentials import Credentials
from extender.kube.client import Client
from tests.kube import fake_api
from tests.polling import eventually

V1 = "client.authentication.k8s.io/v1"


def plugin(code="", status=None, **settings):
    printed = json.dumps({"apiVersion": V1, "status": {"token": "SECRET"} if status is None else status})
    arguments = ["-c", f"import os, sys, time\n{code}\nprint({printed!r})"]
    return {"exec": {"apiVersion": V1, "command": sys.executable, "args": arguments, **settings}}


def encoded(data):
    return base64.b64encode(data).decode()


async def serve_tls(api, name="127.0.0.1"):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(tls)
    await api.stop()
    await api.start(tls)
    return encoded(authority.cert_pem.bytes())


@pytest.mark.parametrize(
    ("user", "cluster", "told"),
    [
        ({}, {"proxy-url": "socks5://me:SECRET@127.0.0.1:1"}, "proxy-url .* SOCKS"),
        ({}, {"server": "https://me:SECRET@127.0.0.1:1"}, "server must hold no credentials"),
        ({}, {"server": "127.0.0.1:1"}, "server must start with"),
        ({}, {"certificate-authority-data": "eA==", "insecure-skip-tls-verify": True}, "insecure-skip-tls-verify and"),
        ({}, {"certificate-authority-data": "SECRET"}, "certificate-authority-data: Base64"),
        ({"as-groups": ["admins"]}, {}, "need `as`"),
        ({"as": ["SECRET"]}, {}, "user fake: as: "),
        ({"as": "a\nb"}, {}, "control characters"),
        ({"token": "SECRET\nSECRET"}, {}, "line break"),
        ({"token": "SECRET", "username": "me"}, {}, "token and a username"),
        ({"client-key": "key", "client-key-data": "eA=="}, {}, "client-key and client-key-data"),
        ({"tokenFile": os.devnull}, {}, "tokenFile is empty"),
        ({"auth-provider": {"name": "azure"}}, {}, "auth-provider: azure is not supported"),
        ({"auth-provider": {"name": "oidc"}}, {}, "no refresh-token"),
        ({"auth-provider": {"name": "oidc"}, **plugin()}, {}, "exec and auth-provider"),
        (plugin(command="no-such-plugin", installHint="Install\nit."), {}, "no-such-plugin: No such .* Install it"),
        (plugin(interactiveMode="Always"), {}, "interactiveMode is Always"),
        (plugin(apiVersion=f"{V1}beta1"), {}, "exec.apiVersion is"),
        (plugin("sys.exit(3)"), {}, "exited with 3"),
        (plugin("print('SECRET')"), {}, "printed no ExecCredential"),
        (plugin(status={}), {}, "neither a token nor a certificate"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(api, tmp_path, user, cluster, told):
    with pytest.raises(InputError, match=told) as caught:
        await Credentials.load(api.write_kubeconfig(tmp_path / "config", user, **cluster))
    assert "SECRET" not in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("names", "told"), [(["other"], "no user named fake"), (["fake", "fake"], "fake appears twice")]
)
async def test_a_user_that_is_missing_or_ambiguous_is_not_guessed(api, tmp_path, names, told):
    path = api.write_kubeconfig(tmp_path / "config")
    users = [{"name": name, "user": {"token": name}} for name in names]
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"users": users}))
    with pytest.raises(InputError, match=told):
        await Credentials.load(path)


async def test_in_a_pod_a_kubeconfig_comes_before_the_service_account(api, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("mounted")
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(InputError, match="no kubeconfig at"):
        await Credentials.load()
    api.write_kubeconfig(tmp_path / "config", {"token": "asked"})
    assert (await Credentials.load()).headers() == {"Authorization": "Bearer asked"}


async def test_a_plugins_prompt_shows_while_it_waits_and_it_is_ended_in_time(api, tmp_path, capfd, monkeypatch):
    user = plugin("print('visit the login page', os.getpid(), file=sys.stderr); time.sleep(600)")
    loading = asyncio.create_task(Credentials.load(api.write_kubeconfig(tmp_path / "config", user)))
    shown = []
    await eventually(lambda: shown.append(capfd.readouterr().err) or "".join(shown).endswith("\n"))
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + credentials.PLUGIN_TIMEOUT_SECONDS)
    with pytest.raises(InputError, match="did not answer"):
        await loading
    prompt, _, process = "".join(shown).strip().rpartition(" ")
    assert prompt == "visit the login page"
    await eventually(lambda: not os.path.exists(f"/proc/{process}"))


async def test_the_certificate_is_checked_for_tls_server_name(api, tmp_path):
    cluster = {"certificate-authority-data": await serve_tls(api, "api.test"), "tls-server-name": "api.test"}
    for settings in (cluster, {"insecure-skip-tls-verify": True}):
        async with await Client.connect(api.write_kubeconfig(tmp_path / "config", **settings)) as client:
            assert await client.get("/apis") == {"groups": []}


async def test_an_embedded_certificate_serves_where_python_has_no_files_in_memory(api, tmp_path, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    cluster = {"certificate-authority-data": await serve_tls(api)}
    async with await Client.connect(api.write_kubeconfig(tmp_path / "config", **cluster)) as client:
        assert await client.get("/apis") == {"groups": []}


async def test_an_oidc_token_is_renewed_only_at_an_issuer_that_is_trusted(api, tmp_path):
    old, new = (f"e30.{encoded(json.dumps({'exp': at}).encode())}.x" for at in (1, int(time.time()) + 3600))
    authority = await serve_tls(api)
    api.inject("GET", "openid-configuration", fake_api.reply({"token_endpoint": f"{api.url}/token"}))
    api.inject("POST", "/token", fake_api.reply({"id_token": new, "refresh_token": "second"}))
    config = {"id-token": old, "refresh-token": "first", "client-id": "me", "idp-issuer-url": api.url}
    user = {"auth-provider": {"name": "oidc", "config": config}}
    with pytest.raises(InputError, match="certificate verify failed"):
        await Credentials.load(api.write_kubeconfig(tmp_path / "config", user))

    config["idp-certificate-authority-data"] = authority
    loaded = await Credentials.load(api.write_kubeconfig(tmp_path / "config", user))
    assert loaded.headers() == {"Authorization": f"Bearer {new}"}
    assert "refresh-token: second" in (tmp_path / "config").read_text()
