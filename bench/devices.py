"""Times filter where DRA serves the GPUs, beside the same cluster with extended resources; and its memory.

    python -m bench.devices

Two real `gangway serve` run side by side, each on a stand-in API server, and their calls take turns. In one cluster
each node has a slice of 8 devices with a UUID each, and each pod that has GPUs has them by an allocated claim.
"""

import statistics
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click
import orjson

from bench import population
from bench.calls import Series, interleave, requests_for
from bench.programs import memory_mib
from bench.report import Report, json_option, percentiles
from bench.stand_in import StandIn
from extender.memory.objects import GPU
from tests.kit.dra import objects
from tests.kit.dra.objects import FINALIZER, GPUS
from tests.kit.dra.world import ENTRY, claim_for
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch
from tests.kit.reference.allocator import results_of

MOST_MIB = 500
_MODEL = f'device.attributes["{GPUS}"].model == "H100"'
_NOT_ONE_UUID = f'device.attributes["{GPUS}"].uuid != "GPU-0"'
# Whether the pods have a soft preference, which keeps filter from picking a node, and their claims in turn.
CASES = {
    "claims of a class": (False, [{}]),
    "the same, pod with a soft preference": (True, [{}]),
    "claims with a selector": (False, [{"selector": _MODEL}]),
    "three selections of the same devices, one by UUID": (
        False,
        [{}, {"selector": _MODEL}, {"selector": _NOT_ONE_UUID}],
    ),
    "alternatives under a constraint": (False, [{"otherwise": _MODEL}]),
}
OF_SHARED_CARDS = {
    "whole cards that could be shared": (False, [{}]),
    "shares of eight sizes": (False, [{"capacity": {"memory": f"{size}Gi"}} for size in range(5, 80, 10)]),
}


class ClaimingPopulation(population.Population):
    """The same GPUs are in use."""

    def node(self, number):
        raw = super().node(number)
        for amounts in (raw["status"]["capacity"], raw["status"]["allocatable"]):
            del amounts[GPU]
        return raw

    def pod(self, number, stage="running"):
        text = super().pod(number, stage)
        return orjson.dumps(by_claim(orjson.loads(text))[0]) if GPU.encode() in text else text

    def slices(self, shared):
        for name in map(population.node_name, range(self.nodes)):
            fields = {"allowMultipleAllocations": True} if shared else {}
            yield objects.resource_slice(name, [objects.gpu(name, it, **fields) for it in range(population.GPUS)])

    def claims(self):
        taken = Counter()
        for text in map(super().pod, range(self.pods)):
            if GPU.encode() in text:
                pod, claim = by_claim(orjson.loads(text))
                host, count = pod["spec"]["nodeName"], claim["spec"]["devices"]["requests"][0]["exactly"]["count"]
                allocation = objects.allocation(host, *range(taken[host], taken[host] + count))
                taken[host] += count
                claim["metadata"]["finalizers"] = [FINALIZER]
                yield claim | {"status": {"allocation": allocation, "reservedFor": [objects.consumer(pod)]}}


def by_claim(pod, otherwise=None, **options):
    """The pod with a template's claim in place of its extended resource, and that claim."""
    resources = pod["spec"]["containers"][0]["resources"]
    count = int(resources["requests"].pop(GPU))
    del resources["limits"][GPU]
    asked = objects.request(count, **options)
    asked = objects.first_available(asked, objects.request(count, selector=otherwise)) if otherwise else asked
    claim = claim_for(pod, "c0", objects.claim("", asked, same=otherwise and "model")["spec"], {ENTRY: "c0"})
    claim["metadata"]["namespace"] = pod["metadata"]["namespace"]
    resources["claims"] = [{"name": "c0"}]
    pod["spec"] |= objects.asking("gpus")
    pod["status"]["resourceClaimStatuses"] = [{"name": "c0", "resourceClaimName": claim["metadata"]["name"]}]
    return pod, claim


def _calls(api, names, case):
    """The bodies with extended resources and with claims. The claims are created."""
    cases = CASES | OF_SHARED_CARDS
    soft, options = cases[case]
    plain, claiming = [], []
    for number, body in enumerate(map(orjson.loads, requests_for(names, soft=soft))):
        metadata = body["Pod"]["metadata"]
        metadata |= {key: f"{metadata[key]}-{list(cases).index(case)}" for key in ("name", "uid")}
        plain.append(orjson.dumps(body))
        api.create(by_claim(body["Pod"], **options[number % len(options)])[1])
        claiming.append(orjson.dumps(body))
    return plain, claiming


def _compare(report, case, extended, claims, pairs):
    def selectors_are_evaluated():
        return all(orjson.loads(fetch(f"{claims.url}/filter", body=body)[1])["NodeNames"] for body in claims.bodies)

    wait_until(selectors_are_evaluated, "every pod finds a node")
    interleave([extended, claims], pairs)
    if claims.passed != extended.passed:
        raise click.ClickException(f"{case}: {claims.passed} nodes passed with claims, and {extended.passed} without")
    ratio = statistics.median(claims.filter_seconds) / statistics.median(extended.filter_seconds)
    detail = f"{percentiles(claims.filter_seconds)} against {percentiles(extended.filter_seconds)}"
    report.add(f"filter: {case}", ratio, "with extended resources", ("at most", 1.5), detail)


@click.command(help=__doc__.partition("\n")[0])
@click.option("--nodes", type=click.IntRange(100, 20_000), default=5000, show_default=True, help="Of 8 GPUs each.")
@click.option("--pods-per-node", type=click.IntRange(3, 60), default=30, show_default=True, help="Running pods.")
@click.option("--calls", type=click.IntRange(2), default=1000, show_default=True, help="Timed calls in each series.")
@click.option("--shared", is_flag=True, help="The GPUs can be shared, and pods ask for parts of them.")
@json_option
def main(nodes, pods_per_node, calls, shared, json_file):
    report, names = Report(json_file), [population.node_name(number) for number in range(nodes)]
    people = ClaimingPopulation(nodes, nodes * pods_per_node)
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        plain_api, api = StandIn(population.Population(nodes, people.pods), Path(one)), StandIn(people, Path(other))
        api.create(objects.device_class(), objects.template("gpus", objects.request()), *people.slices(shared))
        in_use = sum(len(results_of(raw)) for raw in api.create(*people.claims()))
        bodies = {case: _calls(api, names, case) for case in (OF_SHARED_CARDS if shared else CASES)}
        report.note(f"listing {nodes:,} nodes and {people.pods:,} pods, with {in_use:,} devices in use")
        # Both list at once. The pool lasts as long as they do, because a child dies with the thread that started it.
        with ThreadPoolExecutor(2) as pool, ExitStack() as stack:
            plain, gangway = pool.map(stack.enter_context, [plain_api.gangway(), api.gangway()])
            if (counted := gangway.metric("gangway_devices", state="used")) != in_use:
                raise click.ClickException(f"Gangway counts {counted:.0f} devices as used, not {in_use}")
            for case, (extended, claiming) in bodies.items():
                report.note(case)
                wait_until(lambda: not plain.metric("gangway_holds") + gangway.metric("gangway_holds"), "picks end")
                _compare(report, case, Series(plain.url, extended), Series(gangway.url, claiming), calls)
            peak, without = memory_mib(gangway, peak=True), memory_mib(plain, peak=True)
    detail = f"{peak:.0f} MiB; {without:.0f} MiB with extended resources"
    report.add(f"peak memory, {people.pods:,} pods", peak / MOST_MIB, f"{MOST_MIB} MiB", ("under", 1), detail)
    report.show()


if __name__ == "__main__":
    main()
