"""Failures that a real API server does not give on demand. Its own answers are in tests/e2e/test_writes.py."""

import pytest

from extender.engine.effects import Bind, Evict, Result, Wake
from extender.kube.writes import send
from extender.objects.kinds import PODS, Ref
from tests.kube.fake_api import hang_up, reply, status, throttle

POD = Ref(PODS, "default", "a", "uid-a")


def found(uid="uid-a", **spec):
    return reply({"metadata": {"uid": uid}, "spec": spec})


@pytest.mark.parametrize(
    ("binding", "reading", "result"),
    [
        (hang_up, found(nodeName="n1"), Result.DONE),
        (status(500), found(nodeName="n1"), Result.DONE),
        (hang_up, found(), Result.UNKNOWN),  # the request may still be on its way
        (hang_up, status(500), Result.UNKNOWN),
        (hang_up, found(nodeName="n2"), Result.REFUSED),
        (hang_up, found("another", nodeName="n1"), Result.GONE),
        (hang_up, status(404), Result.GONE),
        (status(409), found(), Result.FAILED),
        (status(409), status(403), Result.UNKNOWN),
        (status(403), None, Result.REFUSED),
        (status(401), None, Result.FAILED),
        (throttle, None, Result.FAILED),
    ],
)
async def test_a_binding_is_done_only_if_the_pod_shows_it(api, client, binding, reading, result):
    api.inject("POST", "/binding$", binding, forever=True)
    api.inject("GET", "/pods/a$", reading)
    assert (await send(client, Bind(POD, "n1"))).result is result
    assert api.count("GET", "/pods/a$") == bool(reading)


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (status(400, 'admission webhook "a.example" denied the request: no'), Result.REFUSED),
        (status(500, 'admission webhook "a.example" denied the request: no'), Result.REFUSED),
        (status(409, 'admission webhook "a.example" denied the request: no'), Result.REFUSED),
        (status(400, 'admission webhook "a.example" does not support dry run'), Result.FAILED),
        (status(500, 'failed calling webhook "a.example"'), Result.FAILED),
        (hang_up, Result.FAILED),
        (throttle, Result.FAILED),
        (status(404), Result.GONE),
    ],
)
async def test_a_dry_run_is_refused_only_by_a_denial(api, client, answer, result):
    api.inject("POST", "/binding$", answer, forever=True)
    assert (await send(client, Bind(POD, "n1", dry_run=True))).result is result


async def test_a_write_that_never_left_is_known_not_to_have_happened(api, client):
    await api.stop()
    outcome = await send(client, Bind(POD, "n1"))
    assert outcome.result is Result.FAILED
    assert outcome.message == f"cannot reach the API server at {api.url}: Connection refused"


@pytest.mark.parametrize("write", [Wake(POD, {}), Evict(POD)])
async def test_throttling_passes_on_retry_after(api, client, write):
    for method in ("PATCH", "POST"):
        api.inject(method, "/pods/a/", throttle)
    outcome = await send(client, write)
    assert (outcome.result, outcome.retry_after) == (Result.FAILED, 1)


async def test_a_nomination_that_the_binding_has_overtaken_is_no_fault(api, client):
    words = "status.nominatedNodeName: Forbidden: may not be set on pods that are already bound to a node"
    api.inject("PATCH", "/pods/a/", status(422, words))
    assert (await send(client, Wake(POD, {}, "n1"))).result is Result.GONE
