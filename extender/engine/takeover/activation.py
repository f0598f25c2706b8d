"""Rebuilds the queue from the facts alone, as a new process does, in bounded steps."""

from extender.engine.wiring import Parts
from extender.planning.work import Work

_PODS_AT_A_TIME = 200


def inherit(parts: Parts) -> Work[None]:
    """Make waiters of all that is pending. The watch goes on between the steps, and is acted on as usual."""
    # Gangs with bound members come first: one that is partly bound must have its room before anyone else.
    for gang in sorted(parts.gangs, key=lambda gang: not (gang.members.bound and gang.members.waiting)):
        gang.reset(inherited=True)
        parts.work.reconcile(gang)
    for listener in parts.hooks.activated:
        yield len(parts.cluster.pods)
        listener()
    for number, uid in enumerate([uid for uid, pod in parts.cluster.pods.items() if not pod.node]):
        if number % _PODS_AT_A_TIME == 0:
            yield _PODS_AT_A_TIME
        if (pod := parts.cluster.pods.get(uid)) and pod.pending:
            with parts.containment.guard(pod):
                parts.pod_events.take_over(pod)


def rebuild_the_queue(parts: Parts) -> Work[None]:
    """Nobody is given room meanwhile: the runner decides only when no waiter is left to reconcile."""
    yield from inherit(parts)
    for waiter in list(parts.work.to_reconcile):
        while waiter in parts.work.to_reconcile:
            yield _PODS_AT_A_TIME
            if waiter in parts.work.to_reconcile:
                parts.runner.step()
