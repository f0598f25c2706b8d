"""The whole service on a cluster in memory, behind real sockets."""

import contextlib

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from extender.cli.serve import in_memory
from extender.config import parse_config
from extender.memory.api import MemoryCluster
from extender.memory.backend import MemoryBackend
from extender.objects.kinds import CORE_KINDS, PODS, QUOTA_KINDS
from extender.runtime.service import clock
from extender.server.listeners import Listener, serving
from extender.snapshot.files import objects_in


def memory_cluster(objects):
    cluster = MemoryCluster(clock)
    for kind, raw in objects_in(list(objects), (*CORE_KINDS, *QUOTA_KINDS), "test"):
        cluster.create(kind, raw)
    return cluster


class Rig:
    def __init__(self, service, backend, http, url, status_url):
        self.service, self.backend, self.cluster = service, backend, backend.cluster
        self.http, self.url, self.status_url = http, url, status_url

    async def post(self, verb, **options):
        async with self.http.post(f"{self.url}/{verb}", **options) as response:
            return response.status, await response.json()

    async def call(self, verb, arguments):
        status, reply = await self.post(verb, json=arguments)
        assert status == 200, reply
        return reply

    async def filter(self, pod, *names):
        return await self.call("filter", {"Pod": pod, "Nodes": None, "NodeNames": names})

    async def bind(self, name, node, uid=""):
        arguments = {"PodName": name, "PodNamespace": "default", "PodUID": uid, "Node": node}
        return (await self.call("bind", arguments))["Error"]

    async def get(self, path, **options):
        async with self.http.get(self.status_url + path, **options) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    async def metric(self, name, **labels):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        samples = [each for family in families for each in family.samples if each.name == name]
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    def placements(self):
        pods = self.cluster.objects(PODS)
        return {raw["metadata"]["name"]: raw["spec"]["nodeName"] for raw in pods if "nodeName" in raw["spec"]}


@contextlib.asynccontextmanager
async def rig_of(*objects, config=None, tls=None):
    backend = MemoryBackend(memory_cluster(objects))
    with Listener("verbs", "127.0.0.1", 0, tls) as verbs, Listener("status", "127.0.0.1", 0) as status:
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
            in_memory(parse_config(config or {}).for_hand_use(), backend) as service,
            serving(service, verbs, status),
        ):
            yield Rig(service, backend, http, verbs.url, status.url)
