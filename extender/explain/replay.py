"""What the service would make of a snapshot: the engine's answers, with allowance for what could not be read."""

from collections.abc import Iterable
from functools import partial

from extender.cluster import annotations, kinds
from extender.cluster.kinds import Kind, Raw
from extender.engine.queries import Queries
from extender.explain.snapshot import Snapshot


class Replay(Queries):
    def __init__(self, snapshot: Snapshot, also_serving: Iterable[str] = ()) -> None:
        self.snapshot = snapshot
        self._also_serving = set(also_serving)
        super().__init__(snapshot.config.for_hand_use(), snapshot.survey.taken_at, partial(_charitable, snapshot))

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


def _charitable(snapshot: Snapshot, kind: Kind) -> list[Raw]:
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
        return [{"metadata": {"name": name}, "volumeBindingMode": "WaitForFirstConsumer"} for name in names if name]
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
