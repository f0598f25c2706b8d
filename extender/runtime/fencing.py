"""Makes sure that a Binding which was given up on can never land.

A request can wait in a proxy, in the API server or in a paused process for any length of time, so no amount of
waiting is proof. But each Binding names a resourceVersion of its pod, and the API server refuses it once the pod has
changed. To fence a pod is to change it for that purpose. Three rules then keep room from being given twice:

1. Before it acts, a new leader fences every pending pod that may have a Binding under way. That Binding has then
   either landed, and is counted, or is void.
2. A Binding names only a version that was known before a read of the Lease showed no successor. So an old leader
   cannot pick up a version from after the fence, and sends only what it decided before the Lease was won.
3. A Binding whose fate is unknown keeps its room until its pod is fenced.

A pod has no Binding under way if on every node it asks for more of some device than the node's capacity, less what
the pods have that Gangway bound there (`engine/takeover/late_bindings.py`). For say that it had one, to node N:

- By rule 3 the pod has counted on N ever since. So each pod that Gangway bound there, and that has not ended, was
  either counted when this one was given room, or was given room while this one counted. They all fit together.
- A view that was caught up after the Lease was won shows no pod running that the old leader had seen end. By rule 2,
  room that opens later, as while others are being fenced, was given to nobody. So one such view is enough.

That holds only for amounts that nothing else can have changed meanwhile:

- Processors and memory prove nothing, since a running pod can be resized. Nor do cordons, taints and labels.
- Capacity counts, since a device that fails leaves only allocatable.
- The pods of other schedulers took their room without asking Gangway, so it counts as free.
- Of DRA's devices, only those of a claim that is counted and not allocated prove anything. The scheduler allocates
  before it calls bind, and bind does not count them again.
- A node that was lately seen to shrink or go counts at its former size. One that did so before this process started
  cannot be known, so a node that appears or grows soon after a takeover starts the takeover again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from extender.engine.effects import Fence, Outcome, Result
from extender.objects.kinds import Ref
from extender.runtime.leadership import COMMIT_GRACE_SECONDS, LONGEST_UNCONFIRMED_SECONDS

log = logging.getLogger(__name__)

BINDING_TIMEOUT_SECONDS = 15  # sent with each Binding, so that the API server itself drops one that is older
RETRY_SECONDS = 1.0

# One pod that cannot be written to must not stop all scheduling. For such a pod, time stands in for the fence.
OWN_BINDING_SECONDS = BINDING_TIMEOUT_SECONDS + 5.0
OLD_LEADERS_BINDING_SECONDS = LONGEST_UNCONFIRMED_SECONDS + COMMIT_GRACE_SECONDS + OWN_BINDING_SECONDS

Send = Callable[[Fence], Awaitable[Outcome]]


async def fence(send: Send, pod: Ref, patience: float) -> Outcome:
    """Try until the pod is fenced or gone, or for `patience` seconds. Returns the last outcome."""
    give_up_at = time.monotonic() + patience
    while (outcome := await send(Fence(pod))).result not in (Result.DONE, Result.GONE):
        if (left := give_up_at - time.monotonic()) <= 0:
            log.warning("pod %s cannot be fenced, so a very late Binding of it could land: %s", pod, outcome.message)
            break
        await asyncio.sleep(left if outcome.result is Result.REFUSED else RETRY_SECONDS)
    return outcome


async def fence_all(send: Send, pods: list[Ref]) -> bool:
    """For a new leader. True if all were found to be still unbound, so that its view needs no catching up."""
    outcomes = await asyncio.gather(*(fence(send, pod, OLD_LEADERS_BINDING_SECONDS) for pod in pods))
    return all(outcome.result is Result.DONE and not outcome.node for outcome in outcomes)
