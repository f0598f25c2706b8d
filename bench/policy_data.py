"""For each optional policy, the objects that give it something to say about every node of a Population."""

import itertools
import time

from bench import population
from extender.memory.objects import GPU
from tests.kit.builders import policy_resources as resources


def _loads(nodes):
    for number in range(nodes):
        usage = {"cpu": str(number * 7 % 90), "memory": f"{number * 13 % 700}Gi"}
        yield resources.node_metrics(population.node_name(number), time.time(), **usage)


def _numa_reports(nodes):
    for number in range(nodes):
        zones = [{"cpu": 48 - number % 16, "memory": "300Gi", GPU: 4 - number % each} for each in (3, 4)]
        yield resources.numa_report(population.node_name(number), *zones)


def _network(_):
    pairs = itertools.combinations(range(population.ZONES), 2)
    yield resources.network_topology(zones=[(population.zone_of(a), population.zone_of(b), b - a) for a, b in pairs])
    yield resources.app_group({"web": ["db"]}, "ReverseKahn", max_cost=4)


def _profiles(_):
    calls = [f"call{number}" for number in range(350)]
    yield resources.seccomp_profile("all-syscalls", calls)
    for number in range(population.PROFILES):
        yield resources.seccomp_profile(f"profile-{number}", calls[10 * number : 20 * number + 80])


POLICY_DATA = {
    "targetLoadPacking": _loads,
    "loadVariationRiskBalancing": _loads,
    "nodeResourceTopologyMatch": _numa_reports,
    "networkOverhead": _network,
    "topologicalSort": _network,
    "sySched": _profiles,
}
