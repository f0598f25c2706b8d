"""Questions that the service puts to the API server now and then: its permissions, and the server's version.

A watch outlives the permission that opened it, and a Binding is tried only when a pod needs it. Access
reviews find what is missing before that. They store nothing, so a standby asks them too.
"""

import asyncio
import logging
import re

from extender.kube.backend import KubeBackend
from extender.kube.client import ApiError, Client
from extender.kube.permissions import Permission, needed_permissions
from extender.runtime.service import Service

log = logging.getLogger(__name__)

CHECK_SECONDS = 20.0


async def is_allowed(client: Client, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    asked = {"verb": permission.verb, "group": permission.group, "resource": resource, "subresource": subresource}
    review = await client.post(
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": asked},
        },
    )
    return bool(review.get("status", {}).get("allowed"))


async def check_permissions(client: Client, backend: KubeBackend, service: Service) -> None:
    while True:
        while not service.view.synced:  # until then the view itself names what is wrong
            await asyncio.sleep(0.05)
        try:
            needed = needed_permissions(service.config, backend.served_kinds)
            missing = [str(each) for each in needed if not await is_allowed(client, each)]
        except ApiError as error:
            log.debug("cannot review permissions: %s", error)
            missing = []
        else:
            service.complain("permissions", f"forbidden to {', '.join(missing)}" if missing else "")
        await asyncio.sleep(CHECK_SECONDS / 4 if missing else CHECK_SECONDS)


def minor_of(version: str) -> int | None:
    """34 for `v1.34`, `1.34.3` or `v1.34.2-eks-1234`."""
    found = re.match(r"v?1\.(\d{1,4})\b", version.strip())
    return int(found[1]) if found else None


async def check_version_skew(client: Client, scheduler_minor: int, service: Service) -> None:
    while True:
        try:
            server_minor = minor_of((await client.get("/version")).get("gitVersion", ""))
        except ApiError as error:
            log.debug("cannot read the API server's version: %s", error)
            server_minor = None
        if server_minor is not None:
            skew = server_minor - scheduler_minor
            if skew not in (0, 1, service.version_skew):
                log.warning(
                    "the scheduler is 1.%d and the API server 1.%d; it may be one minor version older, never newer",
                    scheduler_minor,
                    server_minor,
                )
            service.version_skew = skew
        await asyncio.sleep(CHECK_SECONDS)
