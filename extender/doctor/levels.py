"""Node labels that look like a level of the network, and that Gangway has not been told of."""

import re
from collections.abc import Iterator

import numpy as np

from extender.objects.reasons import Code, Reason
from extender.objects.words import counted
from extender.snapshot.replay import Replay

_NAMED_SO = re.compile(
    r"(^|[/._-])(rack|tor|leaf|spine|switch|superpod|block|subblock|clique|nvl\d*)([._-]?(id|name))?$"
)
_MOST_WARNINGS = 3


def level_warnings(replay: Replay) -> Iterator[Reason]:
    """A label counts if its name ends in such a word, and it sorts the nodes into several groups."""
    nodes, known = replay.cluster.nodes, replay.snapshot.config.topology.levels
    found = []
    for key in nodes.label_keys.difference(known):
        if _NAMED_SO.search(key.lower()):
            ids, numbers = nodes.domains(key)
            found += [(-len(numbers), key)] * (1 < len(numbers) < int(np.count_nonzero(ids >= 0)))
    for domains, key in sorted(found)[:_MOST_WARNINGS]:
        text = f"the node label {key} looks like a level of the network, with {counted(-domains, 'domain')}"
        remedy = "List it in topology.levels, narrowest first, and ranks are kept close and free domains whole."
        yield Reason(Code.LEVEL_NOT_LISTED, text, {"label": key}, remedy)
