"""A few of the scheduler's rules differ by its version. Where that is not given, the API server's stands in."""

import asyncio
import logging

from extender.kube.checks import CHECK_SECONDS, minor_of
from extender.kube.client import ApiError, Client
from extender.runtime.service import Service

log = logging.getLogger(__name__)


async def follow_server_version(client: Client, service: Service) -> None:
    while True:
        try:
            service.engine.set_version(minor_of((await client.get("/version")).get("gitVersion", "")))
        except ApiError as error:
            log.debug("cannot read the API server's version: %s", error)
        await asyncio.sleep(CHECK_SECONDS)
