"""The annotation `gangway.dev/started` is stored on users' objects, so these texts must stay readable."""

import pytest

from extender.memory.objects import pod, pod_group
from extender.objects import kinds
from tests.kit.model import Model

MARK = "2025-01-31T12:00:00.000Z"
STARTED = f'{{"at":"2025-01-31T12:00:01Z","commit":"{MARK}","succeeded":1,"deleted":1}}'


@pytest.mark.parametrize(
    ("record", "commit", "state", "minimum"),
    [
        (STARTED, MARK, "Started", 3),
        (STARTED, "2025-02-01T09:00:00.000Z", "PartlyBound", 3),
        ("true", MARK, "PartlyBound", 4),
        ('{"at": 7, "succeeded": "many"', MARK, "PartlyBound", 4),
        ('{"at": [], "succeeded": -3}', MARK, "PartlyBound", 4),
    ],
)
def test_a_new_process_reads_the_record(record, commit, state, minimum):
    model = Model(n1=4)
    model.api.create(kinds.POD_GROUPS, pod_group("a", 4, annotations={"gangway.dev/started": record}))
    model.api.create(kinds.PODS, pod("a1", 1, group="a", nodeName="n1", annotations={"gangway.dev/commit": commit}))
    model.restart_extender()
    model.settle()
    assert (model.report("a")["state"], model.report("a")["minimum"]) == (state, minimum)
