"""Shortens a long queue for `fit`, to which a waiting gang matters only if it gets room.

Most of a replay's time goes into finding out, gang by gang, why the others get none.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable
from dataclasses import replace
from functools import cache

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.fit.submission import Submission
from extender.gangs.gang import Gang
from extender.gangs.lone import likeness
from extender.gangs.progress import read_record
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.reasons import Code
from extender.quotas.entitlement import entitled_copies
from extender.rules.registry import node_refusals, passing
from extender.snapshot.replay import Inventory, Replay
from extender.snapshot.snapshot import Snapshot
from extender.why.schedulers import was_tried

_STUCK = (Code.MEMBER_BLOCKED, Code.SIBLING_AFFINITY)
_SHORT = 100  # waiting pods
_DRAINS = 16  # the first gangs that lack room stay, because nodes may drain for one of them


def without_stuck_gangs(snapshot: Snapshot, submission: Submission) -> Snapshot:
    """Only the service knows that the scheduler does not bring their members. A replay would give them room."""
    groups = (raw["metadata"] for kind in kinds.GROUP_KINDS for raw in snapshot.of(kind))
    said = ((each["uid"], each.get("annotations", {}).get(annotations.REASON)) for each in groups)
    if not (stuck := {uid for uid, text in said if text and read_record(text).get("code") in _STUCK}):
        return snapshot
    new = {raw["metadata"].get("uid") for _, raw in submission.objects}
    gangs = (gang for gang in Inventory(snapshot).gangs if gang.group and gang.group.ref.uid in stuck - new)
    idle = (gang.members.all for gang in gangs if all(_is_idle(pod, new) for pod in gang.members.all.values()))
    return _without(snapshot, {uid for members in idle for uid in members})


def without_backlog(snapshot: Snapshot, submission: Submission) -> Snapshot:
    """Without the gangs that counting shows to get no room. Those that the submission adds to stay."""
    if sum(not raw.get("spec", {}).get("nodeName") for raw in snapshot.of(kinds.PODS)) <= _SHORT:
        return snapshot
    replay = Inventory(snapshot)
    new = {raw["metadata"].get("uid") for _, raw in submission.objects}
    untouched = (
        gang
        for gang in replay.gangs
        if gang.members.waiting
        and not (gang.group and gang.group.ref.uid in new)
        and all(_is_idle(pod, new) for pod in gang.members.all.values())
    )
    alike: defaultdict[Hashable, list[Gang]] = defaultdict(list)
    for gang in sorted(untouched, key=lambda gang: gang.current_rank(replay.now), reverse=True):
        members = Counter(_likeness(replay, pod) for pod in gang.members.all.values())
        # Within a team the oldest go first. Which team is next changes with each gang that starts.
        team = replay.team_of(next(iter(gang.members.waiting.values())))
        alike[team, replay.gangs.spec_of(gang), frozenset(members.items())].append(gang)

    room, left_out, drains = _Room(replay), set[str](), _DRAINS
    for gangs in alike.values():
        starting = room.most_gangs_like(gangs[0])
        if starting < len(gangs) and drains:
            starting, drains = starting + 1, drains - 1
        for gang in gangs[starting:]:
            left_out.update(gang.members.all, [gang.group.ref.uid] if gang.group else ())
    # Of the lone pods, the first few kinds stay for the same cause, and one of each sort as a sign of which schedulers
    # are at work.
    lone = [pod for uid, pod in replay.cluster.pods.items() if _is_idle(pod, new) and not replay.gangs.of(uid)]
    first: dict[Hashable, str] = {}
    for pod in sorted(lone, key=lambda pod: (-pod.priority, pod.created)):
        if len(first) < _DRAINS:
            first.setdefault((pod.namespace, _likeness(replay, pod)), pod.uid)
    signs = {(pod.scheduler, was_tried(pod)): pod.uid for pod in lone}
    return _without(snapshot, left_out | ({pod.uid for pod in lone} - {*first.values(), *signs.values()}))


def _without(snapshot: Snapshot, left_out: Container[str]) -> Snapshot:
    shortened = {
        kind: [raw for raw in snapshot.of(kind) if raw["metadata"]["uid"] not in left_out]
        for kind in (kinds.PODS, *kinds.GROUP_KINDS)
    }
    return replace(snapshot, objects=snapshot.objects | shortened)


def _is_idle(pod: Pod, new: Container[str]) -> bool:
    return pod.pending and not (pod.nominated or pod.drain_record) and pod.uid not in new


def _likeness(replay: Replay, pod: Pod) -> Hashable:
    return likeness(pod, replay.cluster).asks, pod.gates, frozenset(pod.annotations.items())


class _Room:
    """At best: with the terminating pods gone, and all that are interruptible or of a lower priority."""

    def __init__(self, replay: Replay) -> None:
        cleared = (
            Scenario(replay.cluster)
            .without_holds()
            .without(pod for pod in replay.cluster.pods.values() if pod.terminating or pod.consent)
        )
        self._replay, self._below = replay, cache(lambda priority: cleared.perhaps_without(below=priority).room)
        self._places: dict[Hashable, int] = {}

    def most_gangs_like(self, gang: Gang) -> int:
        members = {(pod.priority, pod.requests, pod.constraints, pod.pvcs): pod for pod in gang.members.all.values()}
        for key, pod in members.items():
            if key not in self._places or pod.pvcs:
                cluster = self._replay.cluster
                shape = Shaper(cluster, [pod]).shape(pod)
                allowed = passing(cluster.nodes, node_refusals(shape, cluster))
                self._places[key] = int(self._below(pod.priority).replicas_that_fit(pod.requests)[allowed].sum())
        places, quotas = sum(self._places[key] for key in members), self._replay.cluster.quotas
        if quotas.enforced:  # what is within its min can also have the room that others have borrowed
            places += sum(
                entitled_copies(quotas.used, quotas.assign(pod).path, quotas.asked_by(pod)) for pod in members.values()
            )
        return places // gang.quorum_of(self._replay.gangs.spec_of(gang)).minimum
