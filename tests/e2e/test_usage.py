"""The documented query for a month's use, in a real Prometheus that scrapes two replicas."""

import contextlib
import re
import time
from pathlib import Path
from urllib.parse import urlencode

import orjson
import pytest

from extender.memory.objects import GPU, node, pod
from tests.kit.harness import chart
from tests.kit.harness.replicas import Replica
from tests.kit.harness.web import fetch
from tests.needs import unavailable
from tests.prometheus import scraping

pytestmark = pytest.mark.one_version

MONTH_END = re.search(r"```promql\n(.*?)```", (Path(__file__).parents[2] / "docs/sharing.md").read_text(), re.DOTALL)[1]
SCRAPE_SECONDS = 0.1


def test_the_month_end_query_counts_each_device_once_across_a_change_of_leader(cluster, tmp_path):
    if not cluster.plane.isolated:
        unavailable("giving each replica a host name needs Linux namespaces")
    cluster.api.create(node("n1", 8, labels={f"{GPU}.product": "H100"}))
    with contextlib.ExitStack() as stack:
        old = stack.enter_context(contextlib.closing(Replica(cluster, "old")))
        cluster.wait_until(lambda: old.leads, "the first replica leads")
        new = stack.enter_context(contextlib.closing(Replica(cluster, "new")))
        targets = [each.gangway.status_url for each in (old, new)]
        url = stack.enter_context(scraping(tmp_path, targets, SCRAPE_SECONDS, namespace=chart.NAMESPACE))

        def ask(query):
            result = orjson.loads(fetch(f"{url}/api/v1/query?{urlencode({'query': query})}")[1])["data"]["result"]
            return {tuple(sorted(each["metric"].values())): float(each["value"][1]) for each in result}

        def run_for(seconds):
            cluster.stays(lambda: len(cluster.placements("vision")) == 1, "the pod runs", seconds)

        cluster.wait_until(lambda: ask("sum(gangway_synced)") == {(): 2}, "both replicas are scraped")
        cluster.api.create_all([pod("a", 6, namespace="vision"), pod("b", 2, namespace="speech")])
        cluster.wait_bound("a", namespace="vision")
        cluster.wait_bound("b", namespace="speech")
        began = time.monotonic()
        run_for(3)
        stopped = time.monotonic()
        old.scheduler.stop()
        old.gangway.kill()
        cluster.wait_until(lambda: new.leads, "the second replica leads")
        gap = time.monotonic() - stopped
        run_for(3)
        hours, ran = ask(MONTH_END), time.monotonic() - began

        assert hours.keys() == {("H100", GPU, "vision"), ("H100", GPU, "speech")}
        for namespace, devices in (("vision", 6), ("speech", 2)):
            seconds = hours["H100", GPU, namespace] * 3600 / devices
            print(f"{namespace}: {seconds:.2f} s counted of {ran:.2f} s, with {gap:.2f} s between leaders")
            assert ran - gap - 1 < seconds < ran + 1
        (in_use,) = (query for query in chart.monitoring().dashboard_queries if "gangway_device_seconds" in query)
        panel = ask(in_use.replace("$namespace", chart.NAMESPACE).replace("$__rate_interval", "2s"))
        assert panel["H100", GPU, "vision"] == pytest.approx(6, abs=1.5)
