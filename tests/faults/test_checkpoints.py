"""Victims are weighed by the work that they would really lose."""

import pytest

from extender.objects import kinds
from extender.objects.pods import format_time
from tests.kit.rigs.calendar import DAY, HOUR
from tests.kit.rigs.hardware import Hardware, nodes

KEY = "gangway.dev/last-checkpoint"


def victim_after(mark):
    model = Hardware(**nodes(2))
    model.submit("old", 8, members=1)
    model.advance(DAY)
    model.submit("young", 8, members=1)
    model.advance(HOUR)
    mark(model)
    model.submit("urgent", 8, priority=10)
    return model.terminating()


def saved(text):
    return {"metadata": {"annotations": {KEY: text}}}


@pytest.mark.parametrize(("ago", "victim"), [(60, "old-0"), (-DAY, "old-0"), (2 * HOUR, "young-0")])
@pytest.mark.parametrize(("name", "kind"), [("old-0", kinds.PODS), ("old", kinds.POD_GROUPS)])
def test_work_that_has_just_saved_goes_first(ago, victim, name, kind):
    assert victim_after(lambda it: it.patch(name, saved(format_time(it.clock.now - ago)), kind)) == [victim]


@pytest.mark.parametrize("text", ["1970-01-02T00:00:00Z", "0001-01-01T00:00:00+23:00", "2023-11-14", "soon"])
def test_no_mark_makes_a_pod_dearer(text):
    assert victim_after(lambda it: it.patch("young-0", saved(text))) == ["young-0"]
