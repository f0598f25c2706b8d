"""NodeResourcesFit. The planner counts room itself, so this is no Rule: it only words the refusals."""

from collections.abc import Iterator
from functools import lru_cache

from extender.ledger.room import Room
from extender.objects.quantity import Requests
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import ADD_NODES, any_of, waiting
from extender.policies.base import Refusal


def shortages(room: Room, requests: Requests) -> Iterator[Refusal]:
    # Devices first: where a node lacks several resources, they are the ones that its users count.
    for resource, amount in sorted(requests, key=lambda request: "/" not in request[0]):
        yield Refusal(room.free(resource) < amount, _reason(resource))


@lru_cache(maxsize=256)
def _reason(resource: str) -> Reason:
    text = "node has its full number of pods" if resource == "pods" else f"node has too little free {resource}"
    return Reason(Code.INSUFFICIENT_RESOURCE, text, {"resource": resource}, any_of(waiting("wait for room"), ADD_NODES))
