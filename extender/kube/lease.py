"""Follows the Lease of the scheduler beside us. Gangway runs no election of its own.

`renewTime` is by the holder's clock, so other machines cannot rely on it. It is read only when the holder is the
scheduler in our own pod, whose clock is ours.
"""

import asyncio
import logging
import socket
import time
from contextlib import suppress
from datetime import datetime

from extender.kube.client import LEASES, ApiError, Client, path_of
from extender.objects.kinds import Raw
from extender.runtime.leadership import LONGEST_UNCONFIRMED_SECONDS
from extender.runtime.service import Service

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
REQUEST_TIMEOUT_SECONDS = 3.0
SHORTEST_GAP_SECONDS = 0.02  # between the reads that Bindings wait for; one read serves all that are queued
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
    leadership = service.leadership
    told = our_turn = None
    while True:
        leadership.reading_wanted.clear()
        asked_at, wall_time = time.monotonic(), time.time()
        try:
            spec = await _read(client, namespace, name)
        except ApiError as error:
            gap = POLL_SECONDS
            # A passing failure changes nothing: the last confirmation runs out by itself.
            verb = "forbidden to get" if error.status == 403 else "cannot get"
            if error.status == 403 or leadership.term is None:
                service.complain("lease", f"{verb} {LEASES.resource} {namespace}/{name}: {error}")
        else:
            gap = SHORTEST_GAP_SECONDS
            holder, turn = spec.get("holderIdentity") or "", spec.get("leaseTransitions", 0)
            service.complain("lease", "")
            if holder.startswith(ours):
                our_turn = turn  # the count of changes of holder, so it reveals one that came and went unseen
                leadership.confirm(f"{holder} {turn}", asked_at, until=asked_at + seconds_left(spec, wall_time))
            elif spec and not holder and turn == our_turn:
                leadership.release(asked_at)
            else:
                our_turn = None
                leadership.lose()
            if holder != told:
                log.info("Lease %s/%s is held by %s; ours start with %s", namespace, name, holder or "nobody", ours)
                told = holder
        service.reconsider()
        leadership.reading_ended()
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await asyncio.sleep(asked_at + gap - time.monotonic())
                await leadership.reading_wanted.wait()


async def _read(client: Client, namespace: str, name: str) -> Raw:
    try:
        return (await client.get(path_of(LEASES, namespace, name))).get("spec") or {}
    except ApiError as error:
        if error.status == 404:  # no scheduler has been elected yet
            return {}
        raise
