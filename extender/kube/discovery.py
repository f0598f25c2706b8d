"""Which optional kinds the API server offers.

A list cannot tell: authorization comes first, so an absent CRD is answered 403 like a forbidden one.
"""

import asyncio
import time

from extender.kube.client import ApiError, Client
from extender.objects.kinds import Kind


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._group_versions: set[str] = set()
        self._asked_at = float("-inf")

    async def version_of(self, kind: Kind, max_age: float = 0) -> str | None:
        """The version to use, or None if the kind is absent. Callers within `max_age` share one request."""
        if not kind.may_be_absent:
            return kind.versions[0]
        offered = await self._offered(time.monotonic() - max_age)
        for version in kind.versions:
            if f"{kind.group}/{version}" not in offered:
                continue
            try:
                listing = await self._client.get(f"/apis/{kind.group}/{version}")
            except ApiError as error:
                if error.status == 404:
                    continue
                raise
            if any(resource["name"] == kind.plural for resource in listing.get("resources") or ()):
                return version
        return None

    async def _offered(self, since: float) -> set[str]:
        async with self._lock:
            if self._asked_at < since:
                asked_at = time.monotonic()
                groups = (await self._client.get("/apis")).get("groups") or ()
                self._group_versions = {entry["groupVersion"] for group in groups for entry in group["versions"]}
                self._asked_at = asked_at
            return self._group_versions
