"""All that can happen in one step of a storm."""

from tests.kit.storm.players import admins, bookers, drivers, faults, gatekeepers, hardware, intervening, liar, users

_PLAYERS = (users, admins, bookers, drivers, faults, liar, gatekeepers, hardware, intervening)
ACTIONS = {action.act.__name__: action for player in _PLAYERS for action in player.ACTIONS}
