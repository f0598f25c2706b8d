"""A load test of the verbs over HTTP, beside a null extender; also planning, stalls and memory.

    python -m bench.verbs [--measure NAME]... [--policies]
    python -m bench.verbs --url http://127.0.0.1:8888 --status-url http://127.0.0.1:8889

The subject is the real `gangway serve`, which lists and watches a stand-in API server. A "null call" is the
null extender's median for filter plus prioritize with every node's name, in the same run.
"""

import ipaddress
import statistics
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import click
import orjson

from bench import endurance, population
from bench.calls import Series, interleave, requests_for
from bench.policy_data import POLICY_DATA
from bench.programs import memory_mib, null_extender
from bench.report import Report, json_option, milliseconds, percentiles
from bench.stand_in import StandIn
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch

MEASURES = ("calls", "planning", "stalls", "memory")
MOST_MIB = 350
NULL, NULL_CALLS = "the null extender", "null calls"


class Run:
    def __init__(self, report, folder, null_url, names, pairs):
        self.report, self.folder, self.null_url, self.pairs = report, folder, null_url, pairs
        self.plain, self.soft = requests_for(names), requests_for(names, soft=True)
        self.title = f"filter + prioritize, {len(names):,} names"

    def beside_null(self, *series):
        null = Series(self.null_url, self.plain)
        interleave([null, *series], self.pairs if series else min(self.pairs, 200))
        return null

    def calls_to(self, url, *others):
        plain, soft = Series(url, self.plain), Series(url, self.soft)
        null = self.beside_null(plain, soft, *others)
        self.report.add(f"{self.title}: null extender", 1, NULL, detail=str(null))
        for title, series in ((self.title, plain), ("the same, pod with a soft preference", soft)):
            self.report.add(title, series.p50 / null.p50, NULL, ("at most", 2), f"{series}; {series.passed:,} passed")
        if plain.passed == 1:
            ratio, detail = statistics.median(plain.filter_seconds) / null.p50, percentiles(plain.filter_seconds)
            title = "filter alone: with one node passed, no prioritize follows"
            self.report.add(title, ratio, NULL, ("at most", 1.5), detail)
        return plain

    def calls(self, gangway, people):
        fewer = population.Population(people.nodes, people.pods // 10)
        with StandIn(fewer, self.folder).gangway() as other:
            small = Series(other.url, self.plain)
            large = self.calls_to(gangway.url, small)
        title, of = f"{self.title}, {people.pods:,} pods in the cache", f"that with {fewer.pods:,}"
        self.report.add(title, large.p50 / small.p50, of, ("at most", 1.2), f"with fewer: {small}")

    def policy(self, name, people):
        api = StandIn(people, self.folder)
        api.create(*POLICY_DATA[name](people.nodes))
        with api.gangway({"policies": {name: {}}}) as gangway:

            def has_all_data():
                status = gangway.get("/api/v1/status")
                assert not status["policyNotes"] + status["warnings"], status
                return True

            wait_until(has_all_data, f"{name} has its data")
            series = Series(gangway.url, self.plain)
            null = self.beside_null(series)
            detail = f"{series}; {memory_mib(gangway, peak=True):.0f} MiB"
        self.report.add(f"{self.title}, {name} on", series.p50 / null.p50, NULL, detail=detail)

    def in_null_calls(self, title, seconds):
        null = self.beside_null().p50
        detail = f"{milliseconds(seconds)}; a null call takes {milliseconds(null)}"
        self.report.add(title, seconds / null, NULL_CALLS, ("under", 50), detail)

    def planning(self, api, gangway, members):
        for gpus, kind in ((1, "share nodes"), (population.GPUS, "fill a node each")):
            seconds = endurance.planning_seconds(api, gangway, members, gpus)
            self.in_null_calls(f"planning {members:,} members that {kind}", seconds)

    def stalls(self, api, gangway, gangs, seconds):
        queued, watched = endurance.queue_stalls(api, gangway, gangs, seconds)
        self.in_null_calls(f"longest stall, {gangs:,} gangs queued", queued)
        self.in_null_calls("the same, with the page polling", watched)

    def memory(self, api, gangway, minutes):
        readings = endurance.memory_under_churn(api, gangway, minutes)
        peak, quarters = memory_mib(gangway, peak=True), [readings[minutes * part // 4] for part in range(5)]
        title = f"peak memory, {api.people.pods:,} pods, with relist and churn"
        self.report.add(title, peak / MOST_MIB, f"{MOST_MIB} MiB", ("under", 1), f"{peak:.0f} MiB")
        # Bounded caches fill at first, so "flat" is judged on the second half.
        title, detail = f"memory after {minutes} minutes' churn", ", ".join(f"{mib:.0f}" for mib in quarters)
        self.report.add(
            title, quarters[4] / quarters[2], "that halfway", ("at most", 1.02), f"MiB by quarter: {detail}"
        )


def _on_loopback(_, __, url):
    try:
        parts = urlsplit(url or "http://localhost")
        if parts.scheme == "http" and (
            parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
        ):
            return url and url.rstrip("/")
    except ValueError:
        pass
    raise click.BadParameter("must be on loopback, such as http://127.0.0.1:8888; use kubectl port-forward")


def _sized(flag, default, least, most, text):
    return click.option(flag, type=click.IntRange(least, most), default=default, show_default=True, help=text)


@click.command(help=__doc__.partition("\n")[0])
@click.option("--measure", "measures", type=click.Choice(MEASURES), multiple=True, help="Default: all.")
@click.option("--policies", is_flag=True, help="Time the verbs with each optional policy on; alone, only that.")
@_sized("--nodes", 5000, 20, 20_000, "Nodes, and names in each call.")
@_sized("--pods-per-node", 30, 10, 60, "Running pods.")
@_sized("--calls", 1000, 2, 100_000, "Timed pairs of calls in each series.")
@_sized("--members", 1000, 1, 5000, "Of the gang that is planned; at most a quarter of the nodes.")
@_sized("--gangs", 1000, 1, 10_000, "In the queue.")
@_sized("--queue-seconds", 10, 1, 600, "How long the queue is probed, without the page and with it.")
@_sized("--minutes", 60, 1, 600, "Minutes' worth of churn.")
@click.option("--url", callback=_on_loopback, help="Time a running extender. It is never asked to bind.")
@click.option("--status-url", callback=_on_loopback, help="With --url: take the node names from this Gangway.")
@json_option
def main(measures, policies, nodes, pods_per_node, calls, url, status_url, json_file, **sizes):
    if (url and (measures or policies)) or (status_url and not url):
        raise click.UsageError("--url times the calls alone, and --status-url goes only with it")
    report = Report(json_file)
    people = population.Population(nodes, nodes * pods_per_node)
    names = [population.node_name(number) for number in range(nodes)]
    try:
        if status_url:
            names = [node["name"] for node in orjson.loads(fetch(f"{status_url}/api/v1/nodes")[1])["items"]][:nodes]
        with tempfile.TemporaryDirectory() as folder, null_extender(Path(folder)) as null:
            run = Run(report, Path(folder), null.url, names, calls)
            if url:
                run.calls_to(url)
            elif measures or not policies:
                _measure(run, people, measures or MEASURES, **sizes)
            for name in POLICY_DATA if policies else ():
                report.note(name)
                run.policy(name, people)
    except (OSError, RuntimeError, ValueError) as error:
        raise click.ClickException(f"{url}: {error}" if url else str(error)) from None
    finally:
        if report.rows:
            report.show()


def _measure(run, people, measures, members, gangs, queue_seconds, minutes):
    api, note = StandIn(people, run.folder), run.report.note
    note(f"listing {people.nodes:,} nodes and {people.pods:,} pods of {len(people.pod(0)) / 1000:.1f} KB")
    with api.gangway() as gangway:
        if "calls" in measures:
            note("calls")
            run.calls(gangway, people)
        if "stalls" in measures or "memory" in measures:
            note("relist")
            run.in_null_calls("longest stall in a relist", endurance.relist_stall(api, gangway))
        if "memory" in measures:
            note("churn")
            run.memory(api, gangway, minutes)
        if "planning" in measures:
            note("planning")
            run.planning(api, gangway, min(members, people.nodes // 4))
        if "stalls" in measures:
            note("queue")
            run.stalls(api, gangway, gangs, queue_seconds)


if __name__ == "__main__":
    main()
