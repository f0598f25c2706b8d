"""Notes on what would become of new pods besides their start, and on what they name in vain."""

import math
from collections.abc import Iterator, Sequence

from extender.gangs.gang import Gang
from extender.gangs.layout_reader import idle_marks
from extender.objects import kinds
from extender.objects.lifetimes import format_duration
from extender.objects.pods import DEFAULT_SCHEDULER, Pod
from extender.quotas.objects import BUILT_IN, QUEUE
from extender.snapshot.replay import Replay
from extender.why.quotas import only_reported


def remarks(replay: Replay, subject: str, pods: Sequence[Pod], gang: Gang | None = None) -> Iterator[str]:
    yield from (each.text for each in only_reported(replay, subject, pods, gang))
    yield from (f"{subject}: {each.text}. {each.remedy}" for each in replay.why_not_interruptible(pods))
    if (limit := replay.limit_by_quota(pods)) < math.inf:
        yield f"{subject} would be stopped after {format_duration(limit)}, the time limit that its quota gives it"
    if gang and (spec := replay.gangs.spec_of(gang)):
        # The queue has a note of its own.
        yield from (f"{subject}: its {name} is not read" for name in spec.ignored if name != "queue")
    for pod in pods[:1]:
        yield from _of_its_quota(replay, subject, pod)
        if replay.gangs.is_ours(pod):
            idle = () if replay.gangs.of(pod.uid) else idle_marks(pod, replay.cluster)
            yield from (f"{subject}: {each.text}. {each.remedy}" for each in idle)
        elif pod.scheduler != DEFAULT_SCHEDULER:
            yield f"{subject} names scheduler {pod.scheduler}, whose own queues, gangs and rules are not modelled"


def _of_its_quota(replay: Replay, subject: str, pod: Pod) -> Iterator[str]:
    quotas = replay.cluster.quotas
    named = quotas.tenancy(pod).named
    if named in ("", f"{QUEUE}default", *BUILT_IN) or (quotas.active and quotas.assign(pod).objection):
        return
    own = quotas.of(pod)
    if own and named in (own.name, own.name.partition("/")[2]):
        return
    if own:
        cause = f"its namespace's quota {own.name} comes first"
    elif replay.config.quotas.mode == "off":
        cause = "quotas.mode is off"
    elif replay.sees(kinds.QUEUES if named.startswith(QUEUE) else kinds.SIGS_ELASTIC_QUOTAS):
        cause = "the cluster has none of that kind"
    else:
        cause = "none of that kind was read; give it with -f"
    yield f"{subject} is not held to the quota {named} that it names: {cause}"
