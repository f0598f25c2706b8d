"""Follows the Lease of the scheduler beside us. Gangway runs no election of its own.

A client-go follower must not trust `renewTime`, which comes from another machine's clock. Here it is only
read when the holder is in our own pod, so it is our clock, and it tells how long that holder is safe.
"""

import asyncio
import logging
import socket
import time
from datetime import datetime

from extender.cluster.kinds import Kind, Raw
from extender.kube.client import ApiError, Client, path_of
from extender.runtime.service import Service

log = logging.getLogger(__name__)

LEASES = Kind("Lease", "coordination.k8s.io", ("v1",), "leases")
POLL_SECONDS = 1.0
REQUEST_TIMEOUT_SECONDS = 3.0
LONGEST_UNCONFIRMED_SECONDS = 10.0
SAFE_SHARE = 2 / 3  # of the Lease's duration, as with the scheduler's own renew deadline


def seconds_left(spec: Raw, now: float) -> float:
    """How long from `now` nobody else can have taken this Lease, with a margin."""
    try:
        renewed = datetime.fromisoformat(spec.get("renewTime") or spec["acquireTime"]).timestamp()
        safe = float(spec["leaseDurationSeconds"]) * SAFE_SHARE - max(now - renewed, 0)
    except (KeyError, TypeError, ValueError):
        return 0
    return min(safe, LONGEST_UNCONFIRMED_SECONDS)


async def follow_lease(client: Client, namespace: str, name: str, service: Service) -> None:
    """Give this a client of its own, so that a burst of Bindings cannot delay it."""
    ours = f"{socket.gethostname()}_"
    told = None
    while True:
        asked_at, wall_time = time.monotonic(), time.time()
        try:
            spec = await _read(client, namespace, name)
        except ApiError as error:
            # A passing failure changes nothing: the last confirmation runs out by itself.
            verb = "forbidden to get" if error.status == 403 else "cannot get"
            if error.status == 403 or service.leadership.term is None:
                service.complain("lease", f"{verb} {LEASES.resource} {namespace}/{name}: {error}")
        else:
            holder = spec.get("holderIdentity") or ""
            service.complain("lease", "")
            if holder.startswith(ours):
                service.leadership.confirm(holder, until=asked_at + seconds_left(spec, wall_time))
            else:
                service.leadership.lose()
            if holder != told:
                log.info("Lease %s/%s is held by %s; ours start with %s", namespace, name, holder or "nobody", ours)
                told = holder
        service.reconsider()
        await asyncio.sleep(POLL_SECONDS)


async def _read(client: Client, namespace: str, name: str) -> Raw:
    try:
        return (await client.get(path_of(LEASES, namespace, name))).get("spec") or {}
    except ApiError as error:
        if error.status == 404:  # no scheduler has been elected yet
            return {}
        raise
