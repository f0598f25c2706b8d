"""Finds the cluster and keeps the credentials for it fresh.

kubernetes-asyncio reads every form of credential, but renews only some and none after a 401. Running its
loader again covers them all: token files, exec plugins, and rotated client certificates or CAs.
"""

import asyncio
import ipaddress
import logging
import os
import re
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import incluster_config
from kubernetes_asyncio.config.kube_config import ConfigNode, KubeConfigLoader, KubeConfigMerger

from extender.documents import InputError, read_documents

log = logging.getLogger(__name__)

REREAD_SECONDS = 60.0
LEAST_SECONDS_BETWEEN_RENEWALS = 2.0
PLUGIN_TIMEOUT_SECONDS = 120.0  # a plugin may wait for a login in a browser
SERVICE_ACCOUNT = Path(incluster_config.SERVICE_TOKEN_FILENAME).parent

# The library's errors quote a whole kubeconfig entry, token and all.
_QUOTED_ENTRY = re.compile(r"/\{.*\}", re.DOTALL)


class _Kubeconfigs(KubeConfigMerger):
    """Merges as kubectl does: the first file that sets a thing wins, the current context included."""

    def load_config(self, path: str) -> None:
        content: Any = next(iter(read_documents(Path(path))), {})
        if not isinstance(content, dict):
            raise InputError(f"{path}: not a kubeconfig")
        if self.config_merged is None:
            self.config_merged = ConfigNode(path, {"clusters": [], "contexts": [], "users": []}, path)
        for user in content.get("users") or []:
            plugin = (user.get("user") or {}).get("exec") or {}
            if os.sep in plugin.get("command", ""):
                plugin["command"] = str(Path(path).absolute().parent / plugin["command"])
        for section in ("clusters", "contexts", "users"):
            self._merge(section, content.get(section) or [], path)
        if content.get("current-context"):
            self.config_merged.value.setdefault("current-context", content["current-context"])
        self.config_files[path] = content


class Credentials:
    """One cluster and one identity, shared by every client. Make it with `load`."""

    configuration: Any

    def __init__(self, kubeconfigs: _Kubeconfigs | None, context: str | None) -> None:
        self._kubeconfigs = kubeconfigs
        self._context = context
        self._renew_at = self._renewed_at = 0.0
        self._renewal: asyncio.Task[None] | None = None
        self.namespace = "default"
        self.certificates: tuple[bytes, ...] = ()  # connections are made anew when these change

    @classmethod
    async def load(cls, kubeconfig: Path | None = None, context: str | None = None) -> "Credentials":
        """The given file; else the pod's service account; else $KUBECONFIG; else ~/.kube/config."""
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT / "token").exists()
        in_cluster = in_pod and not kubeconfig and not context
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
        try:
            credentials = cls(None if in_cluster else _read_kubeconfigs(paths, context), context)
            await credentials._read()
        except InputError:
            raise
        except Exception as error:  # the library lets any kind escape from a malformed file
            raise InputError(f"{'service account' if in_cluster else paths}: {_describe(error)}") from None
        return credentials

    @property
    def server(self) -> str:
        return str(self.configuration.host)

    def headers(self) -> dict[str, str]:
        """Never waits: renewal starts ahead of expiry and runs beside the requests."""
        if time.monotonic() >= self._renew_at:
            self._start_renewal()
        token = self.configuration.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}

    async def rejected(self) -> None:
        """The server answered 401. Returns when there is nothing newer to try."""
        if time.monotonic() - self._renewed_at >= LEAST_SECONDS_BETWEEN_RENEWALS:
            self._start_renewal()
        if self._renewal:
            await asyncio.shield(self._renewal)

    def _start_renewal(self) -> None:
        self._renewal = self._renewal or asyncio.create_task(self._renew())

    async def _renew(self) -> None:
        try:
            await self._read()
        except Exception as error:
            log.warning("cannot renew the credentials; keeping the old ones: %s", _describe(error))
            self._renew_at = time.monotonic() + 5 * LEAST_SECONDS_BETWEEN_RENEWALS
        finally:
            self._renewed_at = time.monotonic()
            self._renewal = None

    async def _read(self) -> None:
        configuration: Any = Configuration()
        lifetime = REREAD_SECONDS
        if self._kubeconfigs is None:
            incluster_config.InClusterConfigLoader(
                str(SERVICE_ACCOUNT / "token"), str(SERVICE_ACCOUNT / "ca.crt"), try_refresh_token=False
            ).load_and_set(configuration)
            if (SERVICE_ACCOUNT / "namespace").exists():
                self.namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()
        else:
            files = self._kubeconfigs
            loader: Any = KubeConfigLoader(
                files.config,
                self._context,
                config_base_path=None,
                config_persister=lambda _: files.save_changes(),  # an OIDC refresh token works only once
            )
            async with asyncio.timeout(PLUGIN_TIMEOUT_SECONDS):
                await loader.load_and_set(configuration)
            if not hasattr(loader, "host"):
                raise ValueError("the context's cluster has no server")
            self.namespace = loader.current_context["context"].get("namespace") or "default"
            if hasattr(loader, "exec_plugin_expiry"):
                left = loader.exec_plugin_expiry.timestamp() - time.time()
                lifetime = max(0.8 * left, LEAST_SECONDS_BETWEEN_RENEWALS)
        if "://" not in configuration.host:
            raise ValueError(f"the server {configuration.host} must start with https:// or http://")
        configuration.proxy = configuration.proxy or proxy_for(configuration.host)
        configuration.trust_env = False  # aiohttp would consult the environment in a thread on every request
        configuration.disable_strict_ssl_verification = True  # as lenient with cluster CAs as Go is
        paths = (configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file)
        self.certificates = tuple(Path(path).read_bytes() for path in paths if path)
        self.configuration = configuration
        self._renew_at = time.monotonic() + lifetime


def _read_kubeconfigs(paths: str, context: str | None) -> _Kubeconfigs:
    if not any(os.path.exists(os.path.expanduser(path)) for path in paths.split(os.pathsep)):
        raise InputError(f"no kubeconfig at {paths}; name one with --kubeconfig, or use --snapshot")
    files = _Kubeconfigs(paths)
    assert files.config is not None
    names = [str(entry["name"]) for entry in files.config.value["contexts"]]
    wanted = context or files.config.value.get("current-context")
    if wanted not in names:
        problem = f"no context named {wanted}" if wanted else "no current-context; pass --context"
        raise InputError(f"{paths}: {problem} (it has: {', '.join(names) or 'none'})")
    return files


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "the credential plugin did not answer"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "not a valid kubeconfig"
    return " ".join(_QUOTED_ENTRY.sub("", str(error)).split())


def proxy_for(url: str) -> str | None:
    """The proxy that kubectl would take from the environment: none for loopback, and NO_PROXY knows CIDRs."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    proxies = urllib.request.getproxies_environment()
    if host == "localhost" or urllib.request.proxy_bypass(parts.netloc):
        return None
    for exempt in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(exempt.strip(), strict=False):
                return None
        except ValueError:
            continue
    proxy = proxies.get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
