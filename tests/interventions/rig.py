"""A queue for administrators to meddle with."""

import pytest

from tests.kit.rigs.calendar import Running

as_either = pytest.mark.parametrize("members", [0, 2], ids=["pod", "gang"])


def queued(members, *names, **how):
    """One node that is full, and work that needs all of it."""
    model = Running(n1=4)
    model.submit("first", 4)
    for name in names:
        model.submit(name, 4 // (members or 1), members=members, **how)
    return model
