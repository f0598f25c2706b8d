"""What is wrong with an installation. A fault stops pods or breaks a guarantee; a warning does neither."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from extender.doctor import rivals
from extender.doctor.settings import unsafe_settings
from extender.doctor.versions import version_faults
from extender.doctor.warnings import warnings
from extender.objects import kinds
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.snapshot.replay import Inventory, Replay
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import SCHEDULERS
from extender.why.membership import how_to_get
from extender.why.published import published
from extender.why.replicas import unready_leader
from extender.why.schedulers import Schedulers, denied


@dataclass(frozen=True, slots=True)
class Checkup:
    faults: list[Reason]
    warnings: list[Reason]
    unchecked: dict[str, str]


def examine(snapshot: Snapshot) -> Checkup:
    replay = Inventory(snapshot)
    schedulers, names = Schedulers(replay), replay.gangs.scheduler_names
    ours = [each for each in schedulers.all if each.gangway or names.intersection(each.names)]
    installed = bool(ours) or any(map(schedulers.exists, names))
    unchecked = dict(snapshot.survey.unread)
    if snapshot.survey.live:
        unchecked = snapshot.not_checked(kinds.RESERVATIONS, kinds.GATE_SWITCHES)
    faults = [*version_faults(replay)]
    if not installed and SCHEDULERS not in unchecked:
        remedy = "Install the chart, or pass --scheduler-config if it runs outside the cluster."
        faults.append(Reason(Code.NOT_INSTALLED, f"no scheduler named {some_of(names)} was found", {}, remedy))
    elif SCHEDULERS not in unchecked and not any(each.extenders is not None and each.names for each in ours):
        unchecked["the extender's settings"] = "the scheduler's configuration was not found; pass --scheduler-config"
    for scheduler in schedulers.all:
        # Another's scheduler matters here only if pods wait for it.
        if scheduler in ours:
            faults += list(schedulers.faults(scheduler)) or filter(None, [unready_leader(scheduler, snapshot.survey)])
            faults += unsafe_settings(scheduler)
            faults += filter(None, [denied(scheduler, stopping=False)])
    faults += _stranded_pods(replay, schedulers, faults)
    faults += _missing_crds(replay)
    faults += rivals.rival_schedulers(replay)
    if installed:
        faults += (*rivals.rival_status_writers(replay), *rivals.foreign_device_pods(replay))
    if snapshot.service:
        faults += (
            Reason(Code.NOT_READY, f"Gangway is not ready: {problem}", {}, "Read its log.")
            for problem in snapshot.service.status.get("problems", ())
        )
    return Checkup(faults, list(warnings(replay, ours)), unchecked)


def _stranded_pods(replay: Replay, schedulers: Schedulers, known: list[Reason]) -> list[Reason]:
    by_scheduler: defaultdict[str, list[Pod]] = defaultdict(list)
    gangs = replay.gangs
    # Members whose bind is held bear no mark of the scheduler.
    tended = {gang for gang in gangs if gang.members.waiting and published(replay, gang)}
    for pod in replay.cluster.pods.values():
        if pod.pending and not (gangs.of(pod.uid) in tended and replay.gangs.is_ours(pod) and not pod.last_failure):
            by_scheduler[pod.scheduler].append(pod)
    return [
        reason.noting(waiting=some_of(map(str, pods), 8))
        for _, pods in sorted(by_scheduler.items())
        if (reason := schedulers.neglect(pods)) and reason not in known
    ]


def _missing_crds(replay: Replay) -> Iterator[Reason]:
    absent = replay.snapshot.survey.absent
    wanted = {
        gang.key.dialect.group_kinds[0]
        for gang in replay.gangs
        if gang.members.ours and gang.members.live and gang.key.dialect.group_kinds and not replay.gangs.spec_of(gang)
        if not gang.key.owner_uid and all(kind.resource in absent for kind in gang.key.dialect.group_kinds)
    }
    if not wanted and all(kind.resource in absent for kind in kinds.CUSTOM_GROUP_KINDS):
        wanted = {kinds.POD_GROUPS}
    for kind in sorted(wanted, key=lambda kind: kind.resource):
        text = f"the cluster has no {kind.resource}, so no such PodGroup can be made"
        yield Reason(Code.CRD_MISSING, text, {}, how_to_get(kind))
