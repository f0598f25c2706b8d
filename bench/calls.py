"""Times filter and prioritize over HTTP, one call after another as the scheduler makes them."""

import contextlib
import http.client
import itertools
import statistics
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import orjson

from bench import population
from bench.report import percentiles

BLOCK = 20  # pairs of calls to one extender, before the next has its turn
_DISTINCT_PODS = 64
_UNUSED_NUMBER = 10**9  # no Population has a pod of this number
_GPUS_ASKED = (1, 1, 2, 1, 4, 1, 2, 1)
_PREFERENCE = {"weight": 1, "preference": {"matchExpressions": [{"key": "example.com/fast", "operator": "Exists"}]}}


def requests_for(names, *, soft=False):
    """Each has a pod of its own, and the names in another order. A soft preference keeps filter from picking."""
    bodies = []
    for number, gpus in zip(range(_DISTINCT_PODS), itertools.cycle(_GPUS_ASKED)):
        pod = population.offered_pod(_UNUSED_NUMBER + population.REPLICAS * number + soft, gpus)
        if soft:
            preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [_PREFERENCE]}
            pod["spec"]["affinity"] = {"nodeAffinity": preferred}
        first = number * len(names) // _DISTINCT_PODS
        bodies.append(orjson.dumps({"Pod": pod, "Nodes": None, "NodeNames": names[first:] + names[:first]}))
    return bodies


@dataclass
class Series:
    """Both verbs get every name, whatever filter answered. The time to decode a reply is left out."""

    url: str
    bodies: list[bytes]
    seconds: list[float] = field(default_factory=list)
    filter_seconds: list[float] = field(default_factory=list)
    passed: int = 0  # nodes, in the last reply

    @property
    def p50(self):
        return statistics.median(self.seconds)

    def __str__(self):
        return f"{percentiles(self.seconds)}, {2 / statistics.mean(self.seconds):,.0f} calls/s"

    def run(self, pairs):
        url = urlsplit(self.url)
        with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=30)) as connection:
            connection.connect()
            for _ in range(pairs):
                body = self.bodies[len(self.seconds) % len(self.bodies)]
                started = time.perf_counter()
                filtered = _call(connection, f"{url.path}/filter", body)
                self.filter_seconds.append(time.perf_counter() - started)
                _call(connection, f"{url.path}/prioritize", body)
                self.seconds.append(time.perf_counter() - started)
        verdict = orjson.loads(filtered)
        if verdict.get("Error"):
            raise RuntimeError(f"{self.url}/filter answered {verdict['Error']!r}")
        self.passed = len(verdict.get("NodeNames") or ())


def _call(connection, path, body):
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path} answered {response.status}: {reply[:200]!r}")
    return reply


def interleave(everyone, pairs):
    for series in everyone:
        series.run(min(pairs, _DISTINCT_PODS))  # to warm up
        series.seconds, series.filter_seconds = [], []
    for done in range(0, pairs, BLOCK):
        for series in everyone:
            series.run(min(BLOCK, pairs - done))
