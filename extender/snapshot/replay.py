"""What the service would make of a snapshot: the engine's answers, with allowance for what could not be read."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, partial

from extender.engine.queries import Queries
from extender.gangs.gang import Gang
from extender.gangs.grouping import Dialect
from extender.gangs.ids import gang_id
from extender.objects import annotations, kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.reasons import Code, Reason, Trait
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import release_of

_CAUSES = frozenset(code for code in Code if not Reason(code, "").has(Trait.OF_THE_PAST))


class Replay(Queries):
    sees_queue = True  # all that waits is in the snapshot

    def __init__(self, snapshot: Snapshot, also_serving: Iterable[str] = (), newcomers: Iterable[str] = ()) -> None:
        self.snapshot, self._also_serving, self._asked_about = snapshot, set(also_serving), newcomers
        super().__init__(snapshot.config.for_hand_use(), snapshot.survey.taken_at, partial(with_stand_ins, snapshot))

    def sees(self, kind: Kind) -> bool:
        return self.snapshot.sees(kind)

    def newcomers(self) -> Iterable[str]:
        return self._asked_about

    def minor_version(self) -> int | None:
        """That of Gangway's scheduler, which may be older than the server."""
        survey = self.snapshot.survey
        versions = (*(each.version for each in survey.schedulers if each.gangway), survey.server_version)
        return next((release[0] for release in map(release_of, versions) if release), None)

    def live_report(self, gang: Gang) -> Raw | None:
        """What the status listener said of the gang."""
        return self._live_reports.get(gang_id(gang.key))

    @cached_property
    def _live_reports(self) -> dict[str, Raw]:
        return {each["id"]: each for each in self.snapshot.service.gangs} if self.snapshot.service else {}

    @cached_property
    def group_events(self) -> dict[tuple[str, str], list[Raw]]:
        """The reasons that the service recorded on each PodGroup."""
        events = defaultdict(list)
        for event in self.snapshot.of(kinds.EVENTS):
            about = event.get("involvedObject", {})
            if about.get("kind") == "PodGroup" and event.get("reason") in _CAUSES:
                events[event["metadata"]["namespace"], about.get("name", "")].append(event)
        return events

    @cached_property
    def pod_events(self) -> dict[str, list[Raw]]:
        """By namespace, the reasons that the service recorded on lone pods."""
        events = defaultdict(list)
        for event in self.snapshot.of(kinds.EVENTS):
            if event.get("involvedObject", {}).get("kind") == "Pod" and event.get("reason") in _CAUSES:
                events[event["metadata"]["namespace"]].append(event)
        return events

    @cached_property
    def unused_groups(self) -> dict[tuple[Dialect, str], set[str]]:
        """By dialect and name, the namespaces that have such a PodGroup with no pods."""
        namespaces = defaultdict(set)
        for gang in self.gangs:
            if gang.group and not gang.members.all:
                namespaces[gang.key.dialect, gang.key.name].add(gang.key.namespace)
        return namespaces

    @cached_property
    def complete_gangs(self) -> set[Gang]:
        """By their number of members alone, so it needs no run."""
        return {gang for gang in self.gangs if (spec := self.gangs.spec_of(gang)) and gang.members.live >= spec.minimum}

    def further_scheduler_names(self) -> set[str]:
        """A user who cannot read Gangway's configuration can still see which pods it has written on."""
        if "scheduler_names" in self.snapshot.config.model_fields_set:
            return self._also_serving
        marked = {pod.scheduler for pod in self.cluster.pods.values() if annotations.WRITTEN & pod.annotations.keys()}
        for gang in self.gangs:
            names = {pod.scheduler for pod in gang.members.all.values()}
            if len(names) == 1 and gang.group and annotations.WRITTEN & gang.group.annotations.keys():
                marked |= names
        return marked | self._also_serving


class Inventory(Replay):
    """For questions that need no plan, the slow part. Gangs have members and groups, but no state or reason."""

    def _run(self) -> None:
        pass


def with_stand_ins(snapshot: Snapshot, kind: Kind) -> list[Raw]:
    """The objects of a kind. Where it could not be read, harmless ones stand in, so that none is blamed."""
    objects = snapshot.of(kind)
    if kind == kinds.VOLUME_CLAIMS and not snapshot.sees(kind):
        return objects + [
            {"metadata": {"namespace": namespace, "name": name}, "spec": {"volumeName": "(not read)"}}
            for namespace, name in _mounted_claims(snapshot)
            if not snapshot.sees(kind, namespace)
        ]
    if kind == kinds.STORAGE_CLASSES and not snapshot.sees(kind):
        names = {claim.get("spec", {}).get("storageClassName") for claim in snapshot.of(kinds.VOLUME_CLAIMS)}
        anywhere = {"volumeBindingMode": "WaitForFirstConsumer", "provisioner": "(not read)"}
        return [{"metadata": {"name": name}, **anywhere} for name in names if name]
    return objects


def _mounted_claims(snapshot: Snapshot) -> set[tuple[str, str]]:
    return {
        (
            pod["metadata"]["namespace"],
            volume.get("persistentVolumeClaim", {}).get("claimName")
            or f"{pod['metadata']['name']}-{volume.get('name', '')}",
        )
        for pod in snapshot.of(kinds.PODS)
        for volume in pod.get("spec", {}).get("volumes", ())
        if "persistentVolumeClaim" in volume or "ephemeral" in volume
    }
