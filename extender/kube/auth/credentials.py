"""Finds the cluster, and keeps the credentials for it fresh: tokens, plugins' output, certificates and CAs."""

import asyncio
import base64
import logging
import math
import os
import time
from dataclasses import replace
from pathlib import Path

from extender.documents import InputError, read_text
from extender.kube.auth import logins
from extender.kube.auth.certificates import Certificates
from extender.kube.auth.kubeconfig import ClusterEntry, Connection, User, read_kubeconfig
from extender.kube.auth.proxies import proxy_for

log = logging.getLogger(__name__)

REREAD_SECONDS = 60.0
LEAST_SECONDS_BETWEEN_RENEWALS = 2.0
PLUGIN_TIMEOUT_SECONDS = 120.0  # a plugin may wait for a login in a browser
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
DEFAULT_KUBECONFIG = "~/.kube/config"


class Credentials:
    """One cluster and one identity, shared by every client. Make it with `load`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.server = connection.cluster.server.rstrip("/")
        self.server_name = connection.cluster.tls_server_name or None
        self.proxy = proxy_for(self.server, connection.cluster.proxy_url)
        self.namespace = connection.namespace
        self.impersonation = connection.user.impersonation()
        self.certificates = Certificates()  # connections are made anew when these change
        self._authorization = self._file_token = ""
        self._renew_at = self._renewed_at = 0.0
        self._renewal: asyncio.Task[None] | None = None

    @classmethod
    async def load(cls, kubeconfig: Path | None = None, context: str | None = None) -> "Credentials":
        """The given file; else $KUBECONFIG; else ~/.kube/config; else the pod's service account."""
        named = kubeconfig or os.environ.get("KUBECONFIG")
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT / "token").exists()
        in_cluster = in_pod and not (named or context or os.path.exists(os.path.expanduser(DEFAULT_KUBECONFIG)))
        paths = str(named or DEFAULT_KUBECONFIG)
        try:
            credentials = cls(_service_account() if in_cluster else read_kubeconfig(paths, context))
            await credentials._read()
        except InputError:
            raise
        except Exception as error:  # a malformed file can raise any kind
            raise InputError(f"{'service account' if in_cluster else paths}: {_describe(error)}") from None
        return credentials

    def headers(self) -> dict[str, str]:
        """Never waits: renewal starts ahead of expiry and runs beside the requests."""
        if time.monotonic() >= self._renew_at:
            self._start_renewal()
        return {"Authorization": self._authorization} if self._authorization else {}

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
        """As in kubectl, credentials that are written down come before those that a plugin would issue."""
        cluster, user, file = self._connection.cluster, self._connection.user, self._connection.users_file
        certificates = Certificates(
            _content(cluster.certificate_authority, cluster.certificate_authority_data),
            _content(user.client_certificate, user.client_certificate_data),
            _content(user.client_key, user.client_key_data),
            verify=not cluster.insecure_skip_tls_verify,
        )
        token, lifetime = self._written_token(), REREAD_SECONDS
        async with asyncio.timeout(PLUGIN_TIMEOUT_SECONDS):
            if user.auth_provider and file and not (token or user.username):
                token = await logins.oidc_token(user.auth_provider.config or {}, file.save, 2 * lifetime)
            elif user.exec and not (token or user.username or certificates.certificate):
                issued = await logins.run_plugin(user.exec, cluster, certificates.authority)
                certificate, key = issued.client_certificate_data or "", issued.client_key_data or ""
                certificates = replace(certificates, certificate=certificate.encode(), key=key.encode())
                token, expiry = issued.token or "", issued.expiration_timestamp
                lifetime = 0.8 * (expiry.timestamp() - time.time()) if expiry else math.inf  # or until a 401
        if not (token := token.strip()).isprintable():
            raise ValueError("the token has a line break or another control character")
        if user.username:
            self._authorization = "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        else:
            self._authorization = f"Bearer {token}" if token else ""
        self.certificates = certificates
        self._renew_at = time.monotonic() + max(lifetime, LEAST_SECONDS_BETWEEN_RENEWALS)

    def _written_token(self) -> str:
        """The last token that `tokenFile` held. `token` counts only until that file has been read."""
        user = self._connection.user
        if user.token_file:
            try:
                if not (token := read_text(user.token_file).strip()):
                    raise InputError(f"{user.token_file}: the tokenFile is empty")
                self._file_token = token
            except InputError:
                if not user.token:
                    raise
        return self._file_token or user.token


def _content(file: Path | None, embedded: bytes) -> bytes:
    return file.read_bytes() if file else embedded


def _service_account() -> Connection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port):
        raise ValueError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must both be set")
    server = f"https://{f'[{host}]' if ':' in host else host}:{port}"
    folder, namespace = {"folder": SERVICE_ACCOUNT}, SERVICE_ACCOUNT / "namespace"
    return Connection(
        ClusterEntry.model_validate({"server": server, "certificate-authority": "ca.crt"}, context=folder),
        User.model_validate({"tokenFile": "token"}, context=folder),
        namespace.read_text().strip() if namespace.exists() else "default",
    )


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "the credential plugin did not answer"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "not a valid kubeconfig"
    return " ".join(str(error).split())
