"""A kubelet gives a deleted pod the phase Failed before it lets it go."""

from tests.kit.model import Model


def running_gang():
    model = Model(n1=2)
    model.gang("a", [1, 1])
    model.advance(1)
    model.phase("Running", "a1", "a2")
    return model


def status(model):
    model.advance(3)
    written = model.group("a")["status"]
    return written["phase"], written["running"], written["failed"]


def test_members_that_were_deleted_have_not_failed():
    model = running_gang()
    for name in ("a1", "a2"):
        model.api.terminate("default", name)
    model.phase("Failed", "a1", "a2")
    assert status(model) == ("Pending", 0, 0)
    model.restart_extender()
    assert status(model) == ("Pending", 0, 0)


def test_a_member_that_fails_by_itself_counts_beside_one_that_was_deleted():
    model = running_gang()
    model.phase("Failed", "a1")
    assert status(model) == ("Failed", 1, 1)
    model.api.terminate("default", "a2")
    model.phase("Failed", "a2")
    assert status(model)[1:] == (0, 1)
