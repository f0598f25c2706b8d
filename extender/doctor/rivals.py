"""Others that do Gangway's work, or go round it."""

from collections.abc import Iterator
from itertools import combinations

from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import counted
from extender.snapshot.replay import Replay
from extender.why.schedulers import borrows_default_lease


def rival_schedulers(replay: Replay) -> Iterator[Reason]:
    active = [each for each in replay.snapshot.survey.schedulers if each.running != 0]
    for one, other in combinations(active, 2):
        shared = set(one.names) & set(other.names)
        # A file that was given by hand may well describe a workload that was found.
        if shared and one.running and other.running and (one.lease != other.lease or not one.lease):
            text = f"{one.source} and {other.source} both answer to the name {some_of(shared)}"
            yield Reason(Code.RIVAL_SCHEDULER, text, {}, "Stop one of them, or give it another name.")
    for each in active:
        if each.stock and each.extenders is not None and not each.lease and (each.running or 0) > 1:
            text = f"{each.source} has {each.running} replicas and no leader election, so they all schedule at once"
            yield Reason(Code.RIVAL_SCHEDULER, text, {}, "Turn leaderElection.leaderElect on.")
        if borrows_default_lease(each):
            yield Reason(
                Code.RIVAL_SCHEDULER,
                f"{each.source} elects on the default scheduler's Lease, so only one of the two can work at a time",
                {},
                "Give it a Lease of its own, in leaderElection.resourceName.",
            )


def rival_status_writers(replay: Replay) -> Iterator[Reason]:
    survey = replay.snapshot.survey
    ours = {str(gang.group.ref) for gang in replay.gangs if gang.group and gang.members.ours}
    contested = ours & survey.status_writers.keys()
    remedy = "Stop that controller, because it and Gangway undo each other's writes."
    if contested:
        writers = some_of({writer for group in contested for writer in survey.status_writers[group]})
        text = f"{writers} also writes the status of PodGroup {some_of(contested)}"
        yield Reason(Code.RIVAL_STATUS_WRITER, text, {}, remedy)
    for source in survey.group_controllers:
        yield Reason(Code.RIVAL_STATUS_WRITER, f"{source} also writes the status of PodGroups", {}, remedy)


def foreign_device_pods(replay: Replay) -> Iterator[Reason]:
    foreign = [
        pod
        for pod in replay.cluster.pods.values()
        if not (replay.gangs.is_ours(pod) or pod.finished or pod.says_it_is_tied) and pod.wants_devices
    ]
    if names := some_of({pod.scheduler for pod in foreign}):
        yield Reason(
            Code.FOREIGN_DEVICE_PODS,
            f"Gangway is bypassed by {counted(len(foreign), 'device pod')} of {names}",
            {"pods": some_of(map(str, foreign), 8)},
            f"Give those pods schedulerName: {replay.config.scheduler_names[0]}, "
            "or they may take the room that is held for gangs.",
        )
