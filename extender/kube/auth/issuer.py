"""An OIDC issuer. kubernetes-asyncio's own requestor would trust any certificate."""

import base64
from pathlib import Path

import aiohttp
from kubernetes_asyncio.config.openid import OpenIDRequestor

from extender.kube.auth.certificates import Certificates


class Issuer(OpenIDRequestor):
    def __init__(self, config: dict[str, str]) -> None:
        super().__init__(config["client-id"], config.get("client-secret") or "", config["idp-issuer-url"])
        path, data = config.get("idp-certificate-authority"), config.get("idp-certificate-authority-data")
        self._trusted = Certificates(base64.b64decode(data) if data else Path(path).read_bytes() if path else b"")

    def _get_connector(self) -> aiohttp.TCPConnector:
        return aiohttp.TCPConnector(ssl=self._trusted.context())
