from pathlib import Path

import pytest

from extender.cluster.state import Cluster
from extender.gangs.gang import Gang
from extender.gangs.grouping import DIALECTS, GangKey
from extender.gangs.phases import TRANSITIONS, Committing, Reserved, diagram


def test_the_diagram_in_the_docs_is_the_table():
    assert diagram() in (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()


def test_only_a_gang_with_slots_can_commit():
    assert [phase for phase, steps in TRANSITIONS.items() if Committing in steps] == [Reserved]


def test_a_step_that_the_table_lacks_is_an_error():
    gang = Gang(GangKey(DIALECTS[0], "default", "a"), 0, Cluster())
    with pytest.raises(RuntimeError, match="Incomplete to Committing"):
        gang.enter(Committing(None), None)
