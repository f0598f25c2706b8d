"""Versions that Gangway does not support, that do not go together, or that are known to crash."""

from collections.abc import Iterator

from extender.objects.pods import DEFAULT_SCHEDULER, Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.rules.versions import NEWEST_TESTED
from extender.snapshot.replay import Replay
from extender.snapshot.survey import Scheduler, release_of
from extender.why.obstacles import pinned_to

OLDEST_MINOR = 29
_CRASHING = ((30, 0), (30, 1))


def version_faults(replay: Replay) -> Iterator[Reason]:
    survey = replay.snapshot.survey
    server = release_of(survey.server_version)
    if server and server[0] < OLDEST_MINOR:
        text = f"the API server is {survey.server_version}, and Gangway needs 1.{OLDEST_MINOR} or later"
        yield Reason(Code.UNSUPPORTED_VERSION, text, {}, "Upgrade the cluster.")
    for scheduler in survey.schedulers:
        release = release_of(scheduler.version)
        if server and release and server[0] - release[0] not in (0, 1):
            yield Reason(
                Code.VERSION_SKEW,
                f"{scheduler.source} runs kube-scheduler {scheduler.version}, "
                f"and the API server is {survey.server_version}",
                {},
                f"Use a 1.{server[0]} image, or one that is a minor version older.",
            )
    schedulers = list(survey.schedulers)
    if not any(DEFAULT_SCHEDULER in each.names for each in schedulers):
        source = "the default scheduler (taken to be as old as the API server)"
        schedulers.append(Scheduler(source=source, names=[DEFAULT_SCHEDULER], version=survey.server_version))
    for scheduler in schedulers:
        if release_of(scheduler.version) in _CRASHING:
            yield _crashes(replay, scheduler)


def version_warnings(replay: Replay) -> Iterator[Reason]:
    version = replay.snapshot.survey.server_version
    if (release := release_of(version)) and release[0] > NEWEST_TESTED:
        yield Reason(
            Code.UNTESTED_VERSION,
            f"the cluster is {version}, and this Gangway was tested up to 1.{NEWEST_TESTED}, "
            "so the scheduler may have filters that plans do not know",
            {},
            "Upgrade Gangway. Until then nobody is evicted for a pod that the scheduler refuses for an unknown cause.",
        )


def _crashes(replay: Replay, scheduler: Scheduler) -> Reason:
    pods = replay.cluster.pods.values()
    triggers = [str(pod) for pod in pods if pod.scheduler in scheduler.names and _leaves_no_node(replay, pod)]
    return Reason(
        Code.SCHEDULER_CRASHES,
        f"{scheduler.source} is {scheduler.version}, which crashes on a pod that names only nodes that do not exist"
        + (f", as {some_of(triggers)} does" if triggers else ""),
        {"triggers": sorted(triggers)} if triggers else {},
        "Upgrade to 1.30.2 or later, and delete such pods until then.",
    )


def _leaves_no_node(replay: Replay, pod: Pod) -> bool:
    """These releases narrow the nodes by name before they filter, and then divide by how many are left."""
    if not pod.pending or pod.gates:
        return False
    cluster = replay.cluster
    narrowings = [names for names in (pinned_to(pod), cluster.volumes.needs(pod).hostnames) if names]
    return any(names.isdisjoint(cluster.nodes.index) for names in narrowings)
