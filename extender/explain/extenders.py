"""Whether a scheduler's configuration calls Gangway, and does so in a way that keeps gangs whole."""

import re
from collections.abc import Iterator

from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.config import LONGEST_HOLD_SECONDS
from extender.explain.survey import Extender, Scheduler

_LOOPBACK = re.compile(r"(https?)://(?:127\.[\d.]+|localhost|\[::1\])(?::(\d+))?(?:/|$)")
_FAILED_CALL = re.compile(r'Post "(https?://[^"]+)/(?:filter|preempt|bind)": ([^;]+)')
_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_COMPARE = "`gangway scheduler-config` prints the right entries."


def wrong_port(scheduler: Scheduler) -> Reason | None:
    """A verb that the scheduler sends to its own pod, but not to the port where Gangway listens."""
    if not scheduler.gangway:
        return None
    listen, own = scheduler.gangway.listen, _own_entries(scheduler)
    for verb in ("filter_verb", "bind_verb"):
        if any(getattr(entry, verb) for entry in own):
            continue
        for entry in scheduler.extenders or ():
            if getattr(entry, verb) and _loopback_port(entry):
                return Reason(
                    Code.WRONG_PORT,
                    f"{scheduler.source} calls its extender at {entry.url_prefix}, but Gangway listens on {listen}",
                    {"urlPrefix": entry.url_prefix, "listen": listen},
                    "Give urlPrefix and --listen the same port, and restart the scheduler.",
                )
    return None


def failed_call(pod: Pod) -> Reason | None:
    """The scheduler's own report that it could not call an extender. It needs no sight of the configuration."""
    if found := _FAILED_CALL.search(pod.last_failure or ""):
        return Reason(
            Code.EXTENDER_UNREACHABLE,
            f"scheduler {pod.scheduler} cannot reach its extender at {found[1]}",
            {"error": found[2], "moreNodesWouldHelp": False},
            "Check that Gangway runs, and that its --listen has the address and port of the scheduler's urlPrefix.",
        )
    return None


def unsafe_settings(scheduler: Scheduler) -> Iterator[Reason]:
    if scheduler.extenders is None or not scheduler.stock or wrong_port(scheduler):
        return

    def unsafe(setting: str, problem: str, remedy: str) -> Reason:
        return Reason(Code.UNSAFE_EXTENDER, f"{scheduler.source}: {problem}", {"setting": setting}, remedy)

    own = _own_entries(scheduler)
    if not own:
        yield unsafe("extenders", "no extender entry calls Gangway, so gangs are bound pod by pod", _COMPARE)
        return
    for setting, given, harm in (
        ("filterVerb", any(entry.filter_verb for entry in own), "members are not steered to their planned nodes"),
        ("bindVerb", any(entry.bind_verb for entry in own), "members are bound one by one"),
        ("preemptVerb", any(entry.preempt_verb for entry in own), "one member can evict pods for nothing"),
    ):
        if not given:
            yield unsafe(setting, f"Gangway's entries have no {setting}, so {harm}", _COMPARE)
    if any(entry.ignorable for entry in own):
        problem = "the extender is ignorable, so members are bound one by one whenever Gangway refuses or is down"
        yield unsafe("ignorable", problem, "Set ignorable: false on both entries.")
    if managed := {each.name for entry in own for each in entry.managed_resources}:
        problem = f"managedResources hides members that ask for no {some_of(managed)}, such as a launcher"
        yield unsafe("managedResources", problem, "Remove managedResources.")
    for entry in own:
        if entry.bind_verb and _seconds(entry.http_timeout) <= LONGEST_HOLD_SECONDS:
            problem = f"bind times out after {entry.http_timeout}, and a member may be held for {LONGEST_HOLD_SECONDS}s"
            remedy = f"List bind in an entry of its own, with httpTimeout: {LONGEST_HOLD_SECONDS + 60}s."
            yield unsafe("httpTimeout", problem, remedy)


def _own_entries(scheduler: Scheduler) -> list[Extender]:
    """The entries that call Gangway. A scheduler may have other extenders too, but only one that binds."""
    entries = scheduler.extenders or []
    if scheduler.gangway and any(map(_loopback_port, entries)):
        return [entry for entry in entries if _loopback_port(entry) == scheduler.gangway.listen.rpartition(":")[2]]
    binders = {entry.url_prefix.rstrip("/") for entry in entries if entry.bind_verb}
    return [entry for entry in entries if not binders or entry.url_prefix.rstrip("/") in binders]


def _loopback_port(entry: Extender) -> str:
    found = _LOOPBACK.match(entry.url_prefix)
    return (found[2] or {"http": "80", "https": "443"}[found[1]]) if found else ""


def _seconds(duration: str) -> float:
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+\.?\d*)(ns|us|ms|s|m|h)", duration))
