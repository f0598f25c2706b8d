"""What happens only where devices are handed out by resource claims."""

from extender.memory.objects import pod_group
from extender.objects import kinds
from tests.kit.dra import objects as dra
from tests.kit.model.filters import world_of
from tests.kit.reference.objects import HOSTNAME, dig, name_of
from tests.kit.storm.judges.waiting import BY_ANOTHER
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.faults import restart_scheduler
from tests.kit.storm.players.work import Work, described

ACTIONS = Actions()


@ACTIONS.add(2, "devices", "node changes")
def republish(stage, dice, number):
    """A driver finds other devices, or a broken one. It may write the new slice before it removes the old."""
    if old := stage.any(dice, kinds.RESOURCE_SLICES, lambda raw: raw["spec"]["driver"] == dra.GPUS):
        host, pool = old["spec"]["nodeName"], old["spec"]["pool"]
        devices = [dra.gpu(host, index) for index in range(dice.randint(1, 4))]
        name = dice.choice([name_of(old), f"{host}-{number}"])
        if stage.has("taints"):
            dice.choice(devices)["taints"] = [dra.BROKEN]
        stage.tell(f"node {host} now publishes {len(devices)} GPUs" + ", one of them broken" * stage.has("taints"))
        stage.create(dra.resource_slice(host, devices, generation=pool["generation"] + 1, name=name))
        if name != name_of(old):
            stage.delete(old)


@ACTIONS.add(3, "devices")
def hold_gang(stage, dice, number):
    """The scheduler does not get to one member, which may then be deleted. The others have their devices."""
    work, host = Work(stage, dice, f"g{number}"), stage.any(dice, kinds.NODES)
    # A node selector hides the other nodes, for whose sake the scheduler would free a claim itself.
    pinned = {"nodeSelector": {HOSTNAME: name_of(host)}} if host and dice.random() < 0.7 else {}
    early, late = (
        work.pod(f"{work.name}-{n}", needs, pinned, work.name) for n, needs in enumerate([work.needs([1]), {}])
    )
    stage.model.devices.skipped.add(name_of(late))
    for raw in stage.create(*work.claims, pod_group(work.name, 2, namespace=work.team), early, late):
        stage.tell(f"new {described(raw)}")
    stage.tell(f"the scheduler does not get to {name_of(late)}")
    stage.model.advance(stage.model.devices.controller_delay + 0.2)
    if dice.random() < 0.4 and stage.has("scheduler restarts"):
        restart_scheduler(stage, dice, number)
    if dice.random() < 0.6:
        stage.tell(f"{name_of(late)} is Deleted")
        stage.delete(late)


@ACTIONS.add(2, "devices", "intruders")
def intrude_with_claim(stage, dice, number):
    """Another scheduler, which knows nothing of holds, starts a pod."""
    if found := _free_device(stage, dice):
        name = f"foreign{number}"
        stage.tell(f"another scheduler starts {name} with a GPU of {found[0]}")
        (raw,) = stage.create(dra.pod(name, claims=[name], scheduler="other", nodeName=found[0], priority=0))
        _allocate(stage, name, found[1], [dra.FINALIZER], reservedFor=[dra.consumer(raw)])


@ACTIONS.add(2, "devices", "intruders")
def park_foreign_claim(stage, dice, number):
    """One that is allocated and reserved for nobody: by hand, or by another scheduler whose bind failed."""
    if found := _free_device(stage, dice):
        name, by_hand = f"parked{number}", dice.random() < 0.5
        stage.tell(f"claim {name} gets a GPU of {found[0]} {'by hand' if by_hand else 'from another scheduler'}")
        if not by_hand:
            gates = [{"name": "other"}]
            stage.create(dra.pod(name, claims=[name], scheduler="other", priority=0, schedulingGates=gates))
        _allocate(stage, name, found[1], [] if by_hand else [dra.FINALIZER])


@ACTIONS.add(1, "devices")
def remove_named_claim(stage, dice, number):
    if raw := stage.any(dice, kinds.RESOURCE_CLAIMS, lambda raw: not dig(raw, "metadata", "ownerReferences")):
        stage.tell(f"claim {name_of(raw)} is deleted")
        stage.model.devices.claims.delete(raw)


@ACTIONS.add(3, "devices", "late watch")
def toggle_lag(stage, dice, number):
    stage.model.lagging = kind = dice.choice([None, None, None, kinds.PODS, kinds.RESOURCE_CLAIMS])
    stage.tell(f"the watch of {kind.plural} lags" if kind else "no watch lags behind another")


def _free_device(stage, dice):
    """A node, and an allocation there."""
    world, probe = world_of(stage.model), dra.pod("probe", "one") | {"metadata": {"name": "probe", "uid": "probe"}}
    found = [(name_of(raw), claims) for raw in world.all("Node") if (claims := world.allocate(probe, raw))]
    return found and next((host, dra.allocation_of(claims[0])) for host, claims in [dice.choice(found)])


def _allocate(stage, name, allocation, finalizers, **status):
    raw = dra.claim(name, dra.request(1)) | {"status": {"allocation": allocation, **status}}
    raw["metadata"] |= {"finalizers": finalizers, "labels": {BY_ANOTHER: ""}}
    stage.create(raw)
