"""What the service would make of a snapshot: the real engine, with its clock stopped and its writes thrown away."""

from collections.abc import Iterable

from extender.cluster import annotations, kinds
from extender.cluster.kinds import Kind, Raw, Ref
from extender.engine.effects import Annotate
from extender.engine.engine import Engine
from extender.explain.snapshot import Snapshot
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record


class Replay:
    def __init__(self, snapshot: Snapshot, also_serving: Iterable[str] = ()) -> None:
        self.snapshot = snapshot
        self.now = snapshot.survey.taken_at
        config = snapshot.config.for_hand_use()
        names = tuple(dict.fromkeys((*config.scheduler_names, *also_serving)))
        self.engine = engine = Engine(config.model_copy(update={"scheduler_names": names}), lambda: self.now)
        self.world = engine.world
        for kind in engine.kinds:
            engine.begin_list(kind)
            for raw in _charitable(snapshot, kind):
                engine.put(kind, raw)
            engine.end_list(kind)
        self._adopt_marked_schedulers()
        engine.activate()
        self._victims: dict[Ref, list[str]] = {}
        while engine.step():
            for effect in engine.take_effects():
                if isinstance(effect, Annotate) and (record := effect.annotations.get(annotations.VICTIMS)):
                    self._victims[effect.target] = sorted(read_record(record)["victims"].values())
        self._queue = [gang for gang in self.world.queue.in_order() if gang.members.waiting]
        self._places = {gang: place for place, gang in enumerate(self._queue)}

    def victims_of(self, gang: Gang) -> list[str]:
        status_target = gang.status_target()
        return self._victims.get(status_target, []) if status_target else []

    def ahead_of(self, gang: Gang) -> list[Gang]:
        """The gangs that get to ask for room before this one."""
        return self._queue[: self._places.get(gang, 0)]

    def _adopt_marked_schedulers(self) -> None:
        """A user who cannot read Gangway's configuration can still see which pods it has written on."""
        world = self.world
        if "scheduler_names" in self.snapshot.config.model_fields_set:
            return
        marked = {pod.scheduler for pod in world.cluster.pods.values() if annotations.WRITTEN & pod.annotations.keys()}
        for gang in world.gangs:
            names = {pod.scheduler for pod in gang.members.all.values()}
            if len(names) == 1 and gang.group and annotations.WRITTEN & gang.group.annotations.keys():
                marked |= names
        if marked - world.scheduler_names:
            world.scheduler_names |= marked
            world.gangs.sort_again()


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
