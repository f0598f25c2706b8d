"""Who may read the status listener. The two ends of each connection are made up."""

import asyncio
from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from extender.cli.status_api import read_nodes
from extender.documents import InputError
from extender.memory.objects import node, pod, pod_group
from extender.server import access
from extender.server.status import status_app
from tests.polling import eventually
from tests.server.rig import rig_of

POD, OTHER_POD = "192.0.2.1", "192.0.2.2"


async def get(rig, path, peer=OTHER_POD, own=POD, private=True):
    ends = {"peername": peer and (peer, 40000), "sockname": (own, 8889)}
    app = status_app(rig.service, private)
    app.freeze()
    transport = Mock(get_extra_info=lambda name, default=None: ends.get(name, default))
    headers = {"Host": "localhost:8889", "X-Forwarded-For": "127.0.0.1"}
    response = await app._handle(make_mocked_request("GET", path, headers, app=app, transport=transport))
    return response.status, response.text


async def test_off_loopback_only_probes_and_metrics_answer(rig):
    paths = {each.canonical for each in status_app(rig.service, private=True).router.resources()}
    answers = {path: await get(rig, path.replace("{", "").replace("}", "")) for path in paths}
    assert {path for path, (status, _) in answers.items() if status != 403} == {"/healthz", "/readyz", "/metrics"}
    assert "port-forward" in answers["/"][1] and "status.public" in answers["/api/v1/gangs"][1]
    assert (await get(rig, "/api/v1/gangs", private=False))[0] == 200


@pytest.mark.parametrize(
    ("peer", "own", "status"),
    [
        ("127.0.0.1", "127.0.0.1", 200),
        ("::1", "::1", 200),
        ("::ffff:127.0.0.1", "::ffff:127.0.0.1", 200),
        (f"::ffff:{OTHER_POD}", f"::ffff:{POD}", 403),
        ("2001:db8::2", "2001:db8::1", 403),
        ("127.0.0.6", POD, 403),
        (OTHER_POD, "127.0.0.1", 403),
        (None, "127.0.0.1", 403),
    ],
)
async def test_both_ends_must_be_on_loopback(rig, peer, own, status):
    assert (await get(rig, "/api/v1/nodes", peer, own))[0] == status


async def test_no_metric_or_probe_names_a_pod_a_gang_or_a_node(monkeypatch):
    members = [pod(f"secret-{group}{number}", 2, group=f"secret-{group}") for group in "ab" for number in (1, 2)]
    groups = [pod_group(f"secret-{group}", 2) for group in "ab"]
    async with rig_of(node("secret-node", 4), *groups, *members, pod("secret-lone", 8)) as rig:
        for member in members:
            await rig.filter(member, "secret-node")
        assert await asyncio.gather(*(rig.bind(f"secret-a{number}", "secret-node") for number in (1, 2))) == ["", ""]
        metrics = (await get(rig, "/metrics"))[1]
        assert "gangway_device_seconds_total{" in metrics and "secret" not in metrics

        monkeypatch.setattr(type(rig.service.engine), "step", Mock(side_effect=RuntimeError("gang default/secret-a")))
        await rig.filter(members[-1], "secret-node")
        await eventually(rig.service.stop_wanted.is_set)
        for probe in ("/healthz", "/readyz"):
            status, text = await get(rig, probe)
            assert (status, "secret" in text) == (503, False)
            assert "secret-a" in (await rig.get(probe))[1]


async def test_a_command_that_is_refused_names_the_remedy(rig, monkeypatch):
    monkeypatch.setattr(access, "_came_over_loopback", lambda _: False)
    with pytest.raises(InputError, match=r"Forbidden; run `kubectl port-forward`.*status\.public"):
        await asyncio.to_thread(read_nodes, rig.status_url, 30)
