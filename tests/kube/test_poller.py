import asyncio

from extender.config import Load
from extender.kube.backend import KubeBackend
from extender.objects.kinds import NODE_METRICS
from tests.kit.builders.policy_resources import node_metrics
from tests.kube.fake_api import RecordingSink, status
from tests.polling import eventually


async def test_metrics_are_polled_and_outlast_an_outage(api, client):
    sink, backend = RecordingSink(), KubeBackend(client, load=Load(intervalSeconds=0.1))
    api.put(NODE_METRICS, node_metrics("a", cpu="1"))
    following = asyncio.create_task(backend.follow([NODE_METRICS], sink))
    try:
        await eventually(lambda: sink.names(NODE_METRICS) == {"a"})

        outage = api.inject("list", "metrics", status(404), forever=True)
        assert "is metrics-server installed?" in await eventually(lambda: sink.troubles.get(NODE_METRICS))
        api.delete(NODE_METRICS, "a")
        api.put(NODE_METRICS, node_metrics("b", cpu="1"))
        await backend.catch_up()  # a takeover does not wait for metrics
        assert sink.names(NODE_METRICS) == {"a"}

        outage.clear()
        await eventually(lambda: sink.names(NODE_METRICS) == {"b"} and not sink.troubles)
        assert api.count("watch", "metrics") == 0
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)
