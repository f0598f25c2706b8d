"""What must happen takes hours to judge, so each seed ends with at most one contest, on its emptied cluster."""

from tests.kit.storm.contests import earning, waiting

CONTESTS = {contest.act.__name__: contest for module in (waiting, earning) for contest in module.CONTESTS}
