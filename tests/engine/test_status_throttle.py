"""While gangs from a long queue are starting, the rest of it is explained a little later."""

import pytest

from tests.kit.model import Model

REASON = "gangway.dev/reason"


def queue_of(gangs):
    model = Model(n1=1)
    for number in range(gangs):
        model.gang(f"g{number:02}-", [1])
        model.advance(1)
    return model


def start_next(model, seconds):
    model.remove(*model.bound())
    model.advance(seconds)
    assert model.bound()


def is_explained(model, name):
    return REASON in model.group(name)["metadata"].get("annotations", {})


@pytest.mark.parametrize(("queued", "at_once"), [(5, True), (20, False)])
def test_a_newcomer_s_reason_waits_only_behind_a_long_queue(queued, at_once):
    model = queue_of(queued)
    start_next(model, 0.1)
    model.gang("late", [1])
    model.advance(0.8)
    assert is_explained(model, "late") == at_once
    model.advance(2)
    assert is_explained(model, "late")


def test_reasons_are_written_however_long_gangs_keep_starting():
    model = queue_of(40)
    start_next(model, 0.1)
    model.gang("late", [1])
    told = []
    for _ in range(22):
        start_next(model, 0.5)
        told.append(is_explained(model, "late"))
    assert not any(told[:19])
    assert told[-1]
