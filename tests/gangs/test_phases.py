from pathlib import Path

import pytest

from extender.gangs.phases import TRANSITIONS, State, Trigger, diagram, next_state


def test_the_diagram_in_the_docs_is_the_table():
    assert diagram() in (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()


def test_only_a_gang_with_seats_can_commit():
    assert {state for state, steps in TRANSITIONS.items() if Trigger.QUORUM in steps} == {
        State.RESERVED,
        State.PARTLY_BOUND,
    }


def test_a_commit_cannot_be_released():
    with pytest.raises(RuntimeError, match="Committing"):
        next_state(State.COMMITTING, Trigger.RELEASED)
