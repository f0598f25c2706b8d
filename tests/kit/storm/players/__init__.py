"""All that can happen in one step of a storm."""

from tests.kit.storm.players import admins, drivers, faults, liar, users

ACTIONS = {
    action.act.__name__: action for player in (users, admins, drivers, faults, liar) for action in player.ACTIONS
}
