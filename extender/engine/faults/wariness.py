"""One order of the nodes for each piece of work: its own first, and last those that are suspect or have failed it."""

from dataclasses import dataclass

import numpy as np

from extender.cluster.suspicion import JUST_NOW, SUSPECT
from extender.engine.env import Part
from extender.engine.faults.retries import Retries
from extender.ledger.nodes import Ints
from extender.objects.pods import Pod

_KEPT, _SPARE = -2, -1


@dataclass(eq=False)
class Wariness(Part):
    retries: Retries

    def of(self, pod: Pod) -> Ints | None:
        """By row; lower is better. None if the nodes are all the same to it."""
        gang, nodes = self.gangs.of(pod.uid), self.cluster.nodes
        grades, failed_on = None, self.retries.nodes_to_avoid(pod, gang)
        if self.config.faults.suspect_nodes:
            members = max(gang.spec.minimum, gang.members.live) if gang and gang.spec else 1
            grades = self.cluster.suspicion.grades(self.timers.now(), members)
        kept, spares = (gang.kept_after_failure, gang.open_spares) if gang else (None, None)
        if not (failed_on or kept or spares):
            return grades
        grades = np.zeros(nodes.size, np.int64) if grades is None else grades.copy()
        for hold, grade in ((spares, _SPARE), (kept, _KEPT)):
            rows = nodes.rows(slot.node for slot in hold.slots) if hold else np.zeros(0, np.int64)
            grades[rows[(rows >= 0) & (grades[rows] < SUSPECT)]] = grade
        for grade, name in enumerate(failed_on, JUST_NOW + 1):
            if name in nodes.index:
                grades[nodes.index[name]] = grade
        return grades
