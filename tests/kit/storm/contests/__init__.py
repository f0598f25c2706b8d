"""What must happen takes hours to judge, so each seed ends with at most one contest, on its emptied cluster."""

from tests.kit.storm.contests import earning, hardware, intervening, lending, turns, waiting

_MODULES = (waiting, lending, turns, earning, hardware, intervening)
CONTESTS = {contest.act.__name__: contest for module in _MODULES for contest in module.CONTESTS}
