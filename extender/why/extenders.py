"""Whether a scheduler's configuration calls Gangway at all."""

import re

from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import (
    any_of,
    by_administrator,
)
from extender.snapshot.survey import Extender, Scheduler

_LOOPBACK = re.compile(r"(https?)://(?:127\.[\d.]+|localhost|\[::1\])(?::(\d+))?(?:/|$)")
_FAILED_CALL = re.compile(r'Post "(https?://[^"]+)/(?:filter|preempt|bind)": ([^;]+)')


def wrong_port(scheduler: Scheduler) -> Reason | None:
    """A verb that the scheduler sends to its own pod, but not to the port where Gangway listens."""
    if not scheduler.gangway:
        return None
    listen, own = scheduler.gangway.listen, own_entries(scheduler)
    for verb in ("filter_verb", "bind_verb"):
        if any(getattr(entry, verb) for entry in own):
            continue
        for entry in scheduler.extenders or ():
            if getattr(entry, verb) and _loopback_port(entry):
                return Reason(
                    Code.WRONG_PORT,
                    f"{scheduler.source} calls its extender at {entry.url_prefix}, but Gangway listens on {listen}",
                    {"urlPrefix": entry.url_prefix, "listen": listen},
                    any_of(by_administrator("give urlPrefix and --listen the same port, and restart the scheduler")),
                )
    return None


def failed_call(pod: Pod) -> Reason | None:
    """The scheduler's own report that it could not call an extender. It needs no sight of the configuration."""
    if found := _FAILED_CALL.search(pod.last_failure or ""):
        return Reason(
            Code.EXTENDER_UNREACHABLE,
            f"scheduler {pod.scheduler} cannot reach its extender at {found[1]}",
            {"error": found[2], "moreNodesWouldHelp": False},
            any_of(
                by_administrator(
                    "check that Gangway runs, and listens at the address and port of the scheduler's urlPrefix"
                )
            ),
        )
    return None


def own_entries(scheduler: Scheduler) -> list[Extender]:
    """The entries that call Gangway. A scheduler may have other extenders too, but only one that binds."""
    entries = scheduler.extenders or []
    if scheduler.gangway and any(map(_loopback_port, entries)):
        return [entry for entry in entries if _loopback_port(entry) == scheduler.gangway.listen.rpartition(":")[2]]
    binders = {entry.url_prefix.rstrip("/") for entry in entries if entry.bind_verb}
    return [entry for entry in entries if not binders or entry.url_prefix.rstrip("/") in binders]


def _loopback_port(entry: Extender) -> str:
    found = _LOOPBACK.match(entry.url_prefix)
    return (found[2] or {"http": "80", "https": "443"}[found[1]]) if found else ""
