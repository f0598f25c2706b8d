"""History's objects in a real API server."""

from collections.abc import AsyncIterator

from extender.documents import InputError
from extender.history.stored import HOW_TO_INSTALL
from extender.kube.client import ApiError, Client, path_of
from extender.objects.kinds import Kind, Raw
from extender.runtime.history.store import NamespaceGone, Overtaken

_PAGE_SIZE = 25  # each can be large


class KubeHistory:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def objects(self, kind: Kind, selector: str = "", namespace: str = "") -> AsyncIterator[Raw]:
        try:
            async for page in self._client.pages(
                path_of(kind, namespace), {"limit": _PAGE_SIZE, "labelSelector": selector}
            ):
                for raw in page["items"] or ():
                    yield raw
        except ApiError as error:
            if error.status == 404:
                raise InputError(f"the cluster has no {kind.resource}. {HOW_TO_INSTALL}") from None
            raise

    async def get(self, kind: Kind, namespace: str, name: str) -> Raw | None:
        try:
            return await self._client.get(path_of(kind, namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def put(self, kind: Kind, raw: Raw) -> None:
        metadata = raw["metadata"]
        method, name = ("PUT", metadata["name"]) if "resourceVersion" in metadata else ("POST", "")
        try:
            await self._client.request(method, path_of(kind, metadata.get("namespace", ""), name), raw)
        except ApiError as error:
            is_ending = any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes)
            if is_ending or (error.status == 404 and (error.body.get("details") or {}).get("kind") == "namespaces"):
                raise NamespaceGone(str(error)) from None
            if error.status == 409:
                raise Overtaken(str(error)) from None
            raise

    async def delete(self, kind: Kind, raw: Raw) -> None:
        metadata = raw["metadata"]
        options = {"preconditions": {key: metadata[key] for key in ("uid", "resourceVersion") if key in metadata}}
        try:
            await self._client.request(
                "DELETE", path_of(kind, metadata.get("namespace", ""), metadata["name"]), options
            )
        except ApiError as error:
            if error.status != 404:
                raise
