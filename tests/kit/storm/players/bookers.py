"""Administrators who book, move and cancel reservations, and nodes that announce their maintenance."""

from extender.objects import kinds
from tests.kit.builders.bookings import maintenance_mark, period, reservation
from tests.kit.reference.objects import HOSTNAME, name_of
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import counted_device
from tests.kit.storm.players.work import described

ACTIONS = Actions()


def _times(stage, dice):
    """Its start and its length."""
    return stage.now + dice.choice([-10, 5, 20, 60, 100, 600, 5000]), dice.choice([15, 60, 500, 10**5])


@ACTIONS.add(4, "reservations")
def reserve(stage, dice, number):
    teams = dice.choice([(), *([dice.choice([*stage.teams, "absent"])] for _ in range(2))])
    host = stage.any(dice, kinds.NODES)
    labels = dice.choice([{"rack": dice.choice("ab")}, *[host and {HOSTNAME: name_of(host)}] * 2])
    amount = {counted_device(stage): dice.randint(1, 6)} if dice.random() < 0.5 and teams else None
    raw = reservation(
        f"r{number}", *_times(stage, dice), teams=teams, **{"amount": amount} if amount else {"nodes": labels}
    )
    stage.tell(f"new {described(raw)}")
    stage.create(raw)


@ACTIONS.add(1, "reservations")
def change_reservation(stage, dice, number):
    if raw := stage.any(dice, kinds.RESERVATIONS):
        changes = [period(*_times(stage, dice))]
        changes += [{"teams": [dice.choice(stage.teams)]}] * ("teams" in raw["spec"])
        changes += [{"amount": {counted_device(stage): str(dice.randint(1, 6))}}] * ("amount" in raw["spec"])
        stage.tell(f"reservation {name_of(raw)} gets {(change := dice.choice(changes))}")
        stage.update(raw, {"spec": change})


@ACTIONS.add(1, "reservations")
def cancel_reservation(stage, dice, number):
    if raw := stage.any(dice, kinds.RESERVATIONS):
        stage.tell(f"reservation {name_of(raw)} is deleted")
        stage.delete(raw)


@ACTIONS.add(1.5, "reservations")
def announce_maintenance(stage, dice, number):
    if raw := stage.any(dice, kinds.NODES):
        condition = dice.choice([None, None, "MaintenancePlanned", "MaintenanceInProgress"])
        seconds = dice.choice([None, None, 20, 100, 5000])
        stage.tell(f"node {name_of(raw)} has the condition {condition}, and GKE's maintenance in {seconds} s")
        stage.update(raw, maintenance_mark(condition, seconds and stage.now + seconds))


def cancel_everything(stage):
    stage.delete(*stage.all(kinds.RESERVATIONS))
    if stage.has("reservations"):
        stage.tell("all reservations and maintenance are called off")
        for raw in stage.all(kinds.NODES):
            stage.update(raw, maintenance_mark())
