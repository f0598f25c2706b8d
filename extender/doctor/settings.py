"""Settings of a scheduler's extender entries that keep gangs from starting whole."""

import re
from collections.abc import Iterator

from extender.config import LONGEST_HOLD_SECONDS
from extender.objects.reasons import Code, Reason, some_of
from extender.snapshot.survey import Scheduler
from extender.why.extenders import own_entries, wrong_port

_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_COMPARE = "Use the entries that `gangway scheduler-config` prints."


def unsafe_settings(scheduler: Scheduler) -> Iterator[Reason]:
    if scheduler.extenders is None or not scheduler.stock or wrong_port(scheduler):
        return

    def unsafe(setting: str, problem: str, remedy: str) -> Reason:
        return Reason(Code.UNSAFE_EXTENDER, f"{scheduler.source}: {problem}", {"setting": setting}, remedy)

    own = own_entries(scheduler)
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


def _seconds(duration: str) -> float:
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+\.?\d*)(ns|us|ms|s|m|h)", duration))
