"""The two ways in which a kubeconfig has credentials issued: an exec plugin, and the older OIDC provider.

kubernetes-asyncio's own would hide a plugin's prompts.
"""

import asyncio
import base64
import os
import time
from collections.abc import Callable
from typing import Any, Literal

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from extender.kube.auth.kubeconfig import ClusterEntry, ExecPlugin

_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


class _Printed(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Issued(_Printed):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: AwareDatetime | None = None


class _ExecCredential(_Printed):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    status: Issued


async def run_plugin(plugin: ExecPlugin, cluster: ClusterEntry, authority: bytes) -> Issued:
    """The plugin shares our standard error, where it prompts, and the terminal if it may."""
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError("exec.interactiveMode is Always, but standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    request = orjson.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}).decode()
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**os.environ, **{each.name: each.value for each in plugin.env}, "KUBERNETES_EXEC_INFO": request},
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise ValueError(f"exec.command {plugin.command}: {error.strerror}. {plugin.install_hint}") from None
    try:
        printed, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise ValueError(f"exec.command {plugin.command} exited with {process.returncode}")
    return _read_credential(printed, plugin)


def _cluster_info(cluster: ClusterEntry, authority: bytes) -> dict[str, Any]:
    told = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url", "disable_compression"}
    info = cluster.model_dump(include=told, by_alias=True, exclude_defaults=True)
    if authority:
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    return info | {"config": {each.name: each.extension for each in cluster.extensions}.get(_PLUGIN_EXTENSION)}


def _read_credential(printed: bytes, plugin: ExecPlugin) -> Issued:
    who = f"exec.command {plugin.command}"
    try:
        credential = _ExecCredential.model_validate_json(printed)
    except ValidationError as error:
        first = error.errors()[0]  # without its input, which may be a secret
        problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}"
        raise ValueError(f"{who} printed no ExecCredential: {problem}") from None
    issued = credential.status
    if credential.api_version != plugin.api_version:
        raise ValueError(f"{who} answered in {credential.api_version}, but exec.apiVersion is {plugin.api_version}")
    has_pair = bool(issued.client_certificate_data)
    if has_pair != bool(issued.client_key_data) or not (has_pair or issued.token):
        raise ValueError(f"{who} printed neither a token nor a certificate with its key")
    return issued


async def oidc_token(config: dict[str, str], save: Callable[[], None], wanted_for: float) -> str:
    """The ID token, renewed if it would not last so many seconds. `save` writes `config` back to its file."""
    left = _expiry(config["id-token"]) - time.time() if config.get("id-token") else 0
    missing = [key for key in ("refresh-token", "client-id", "idp-issuer-url") if not config.get(key)]
    if missing and left <= 0:
        raise ValueError(f"auth-provider has no valid id-token, and no {missing[0]} to get one with")
    if not missing and left < wanted_for:
        # Imported here, because the library brings a thousand modules of models with it.
        from extender.kube.auth.issuer import Issuer

        tokens = await Issuer(config).refresh_token(config["refresh-token"])
        config["id-token"] = tokens["id_token"]
        config["refresh-token"] = tokens.get("refresh_token") or config["refresh-token"]
        save()  # a refresh token may work only once
    return config["id-token"]


def _expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return float(orjson.loads(base64.urlsafe_b64decode(claims + "==")).get("exp", "inf"))
    except ValueError:
        raise ValueError("auth-provider: id-token is not a JSON Web Token") from None
