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
            """Returns once Prometheus has scraped all of that time."""
            cluster.stays(lambda: len(cluster.placements("vision")) == 1, "the pod runs", seconds)
            scraped = f"count(timestamp(gangway_device_seconds_total) > {time.time()})"
            cluster.wait_until(lambda: ask(scraped), "the leader is scraped again")

        cluster.wait_until(lambda: ask("sum(gangway_synced)") == {(): 2}, "both replicas are scraped")
        began = time.monotonic()
        cluster.api.create_all([pod("a", 6, namespace="vision"), pod("b", 2, namespace="speech")])
        cluster.wait_until(lambda: len(ask(MONTH_END)) == 2, "the first leader counts both pods")
        run_for(3)
        old.scheduler.stop()
        old.gangway.kill()
        cluster.wait_until(lambda: new.leads, "the second replica leads")
        counting = "count(count_over_time(gangway_device_seconds_total[30d]))"
        cluster.wait_until(lambda: ask(counting) == {(): 4}, "the second leader counts both pods")
        run_for(3)
        hours, ran = ask(MONTH_END), time.monotonic() - began

        assert hours.keys() == {("H100", GPU, "vision"), ("H100", GPU, "speech")}
        for namespace, devices in (("vision", 6), ("speech", 2)):
            seconds = hours["H100", GPU, namespace] * 3600 / devices
            assert 3 + 3 - 0.5 < seconds < ran + 1
        (in_use,) = (query for query in chart.monitoring().dashboard_queries if "gangway_device_seconds" in query)
        panel = in_use.replace("$namespace", chart.NAMESPACE).replace("$__rate_interval", "2s")
        six = pytest.approx(6, abs=1.5)
        cluster.wait_until(lambda: ask(panel).get(("H100", GPU, "vision")) == six, "the panel shows six devices")
