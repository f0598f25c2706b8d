from dataclasses import replace
from unittest.mock import Mock

from extender.objects.kinds import NODES, PODS
from extender.runtime.cache_sync import CacheSync

WATCHED = replace(NODES, plural="hints", advisory=True)
POLLED = replace(NODES, plural="loads", advisory=True, polled=True)


def test_advisory_data_is_waited_for_only_until_its_first_answer():
    view = CacheSync(Mock(kinds=(PODS, WATCHED, POLLED)), Mock(), Mock())
    view.end_list(PODS)
    assert (view.synced, view.problems()) == (False, ["waiting for the first list of hints"])
    view.trouble(WATCHED, "forbidden")
    assert (view.synced, view.problems()) == (True, [])
    assert view.problems(advisory=True) == ["forbidden", "waiting for the first list of loads"]
    view.trouble(PODS, "stale")
    assert (view.synced, view.problems()) == (False, ["stale"])
    view.heard(PODS)
    assert view.synced
