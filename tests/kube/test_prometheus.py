import ssl

import pytest
import trustme
from aiohttp import web

from extender.config import Prometheus
from extender.documents import InputError
from extender.kube.prometheus import node_loads
from extender.memory.objects import node, pod
from tests.kit.harness.processes import free_port
from tests.policies.plugins.rig import Rig
from tests.prometheus import CPU, MEMORY, prometheus

NOTHING = {"status": "success", "data": {"resultType": "vector", "result": []}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    series = {
        f'{CPU}{{instance="steady"}}': [0.4] * 4,
        f'{MEMORY}{{instance="steady"}}': [0.2] * 4,
        f'{CPU}{{instance="jumpy:9100"}}': [0.1, 0.7] * 2,
        f'{CPU}{{instance="twice",replica="a"}}': [0.5],
        f'{CPU}{{instance="twice",replica="b"}}': [0.3],
        f'{CPU}{{instance="silent"}}': [0.1] + [None] * 7,
        f'{CPU}{{instance="broken"}}': ["NaN"],
        'busy{node="steady",cluster="ours"}': [0.9, None, None, 0.6],
        'busy{node="foreign",cluster="theirs"}': [0.1],
    }
    with prometheus(tmp_path_factory.mktemp("prometheus"), series) as url:
        yield url


async def loads(url, **settings):
    return {raw["metadata"]["name"]: raw for raw in await node_loads(Prometheus(url=url, **settings))}


async def test_means_and_deviations_reach_the_policy(url):
    found = await loads(url)
    assert set(found) == {"steady", "jumpy", "twice"}
    assert found["jumpy"]["cpu"] == pytest.approx({"mean": 40, "deviation": 30})
    assert found["steady"]["memory"] == pytest.approx({"mean": 20, "deviation": 0})

    policies = {"loadVariationRiskBalancing": {}, "load": {"prometheus": {"url": url}}}
    rig = Rig(policies, node("steady"), node("jumpy"), node("twice"), *found.values())
    rig.now = rig.policy.sheet["measured at"].max()
    assert rig.scores(pod("p", containers=[])) == [80, 65, 75]


async def test_series_label_and_window_can_be_chosen(url):
    found = await loads(url, cpuSeries='busy{cluster="ours"}', nodeLabel="node", windowSeconds=170)
    assert {name: raw["cpu"]["mean"] for name, raw in found.items()} == {"steady": 60}


async def test_a_bad_series_or_path_is_named(url):
    with pytest.raises(InputError, match=r"refused `avg_over_time\(a b\[900s\]\).*parse error"):
        await loads(url, cpuSeries="a b")
    with pytest.raises(InputError, match="answered HTTP 404"):
        await loads(f"{url}/elsewhere")


@pytest.fixture
def serve(aiohttp_server):
    async def start(handler, tls=None):
        app = web.Application()
        app.router.add_get("/{path:.*}", handler)
        return str((await aiohttp_server(app, ssl=tls)).make_url(""))

    return start


async def test_the_token_is_read_anew_and_never_quoted(serve, tmp_path):
    async def guarded(request):
        given = request.headers["Authorization"]
        return web.json_response(NOTHING) if given == "Bearer new" else web.Response(status=401, text=given)

    url, token = await serve(guarded), tmp_path / "token"
    for content, message in (
        (None, "No such file"),
        ("secret\n", "HTTP 401; check tokenFile"),
        ("a\nsecret", "one line"),
    ):
        if content:
            token.write_text(content)
        with pytest.raises(InputError, match=message) as raised:
            await loads(url, tokenFile=str(token))
        assert "secret" not in str(raised.value)
    token.write_text("new\r\n")
    assert await loads(url, tokenFile=str(token)) == {}


async def test_the_certificate_is_checked(serve, tmp_path):
    async def answer(request):
        return web.json_response(NOTHING)

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    url = await serve(answer, tls)
    with pytest.raises(InputError, match="certificate verify failed"):
        await loads(url)
    assert await loads(url, caFile=str(tmp_path / "ca.pem")) == await loads(url, insecureSkipVerify=True) == {}
    with pytest.raises(InputError, match="holds no PEM certificate"):
        await loads(url, caFile=__file__)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"text": "<html>Sign in</html>"}, "did not answer as Prometheus would"),
        ({"text": '{"data": {"result": [{"metric": 1}]}}'}, "did not answer as Prometheus would"),
        ({"status": 302, "headers": {"Location": "/login"}}, "answered HTTP 302"),
        ({"body": b" " * (17 << 20)}, "far more series than nodes"),
    ],
    ids=["page", "odd sample", "redirect", "huge"],
)
async def test_other_answers_are_named(serve, response, message):
    async def answer(request):
        return web.Response(**response)

    with pytest.raises(InputError, match=message):
        await loads(await serve(answer))


async def test_nobody_listens():
    with pytest.raises(InputError, match="cannot reach Prometheus"):
        await loads(f"http://127.0.0.1:{free_port()}")
