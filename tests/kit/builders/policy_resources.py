"""Builders of the objects that the policies read, valid for a real API server too."""

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.policies.plugins.app_groups import GROUP_LABEL, WORKLOAD_LABEL
from extender.policies.plugins.network_overhead import REGION, ZONE

NOW = 1_800_000_000


def custom(kind, name, namespace="default", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if kind.namespaced and namespace else {})
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def node_metrics(name, at=NOW, **usage):
    return custom(kinds.NODE_METRICS, name, timestamp=format_time(at), usage=usage)


def node_load(name, at=NOW, **figures):
    """Each figure is a mean, or a mean and a deviation."""
    pairs = {resource: given if isinstance(given, tuple) else (given, 0) for resource, given in figures.items()}
    loads = {resource: {"mean": mean, "deviation": deviation} for resource, (mean, deviation) in pairs.items()}
    return custom(kinds.NODE_LOADS, name, timestamp=format_time(at), **loads)


def numa_report(name, *zones, policy="single-numa-node", scope="container", distance=None, **attributes):
    attributes = {"topologyManagerPolicy": policy, "topologyManagerScope": scope, **attributes}
    numbers = range(len(zones))
    return custom(
        kinds.NUMA_REPORTS,
        name,
        attributes=[{"name": key, "value": value} for key, value in attributes.items() if value],
        zones=[
            {
                "name": f"node-{number}",
                "type": "Node",
                "resources": [{"name": key, "available": str(amount)} for key, amount in zone.items()],
                "costs": [{"name": f"node-{other}", "value": distance(number, other)} for other in numbers if distance],
            }
            for number, zone in enumerate(zones)
        ],
    )


def container(name="main", *, requests=None, limits=None, **fields):
    return {"name": name, "image": "pause", "resources": {"requests": requests or {}, "limits": limits or {}}, **fields}


def guaranteed(name, *asks, **options):
    """A container for each ask."""
    return pod(name, containers=[container(f"c{number}", limits=ask) for number, ask in enumerate(asks)], **options)


def gpus(*by_zone):
    return [{"cpu": 16, "memory": "64Gi", GPU: count} for count in by_zone]


def seccomp_profile(name, calls, namespace="default", action="SCMP_ACT_ALLOW"):
    spec = {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"action": action, "names": list(calls)}]}
    return custom(kinds.SECCOMP_PROFILES, name, namespace, spec=spec)


def confined(name, profile, **options):
    path = f"operator/default/{profile}.json"
    return pod(name, securityContext={"seccompProfile": {"type": "Localhost", "localhostProfile": path}}, **options)


def app_group(dependencies, algorithm="KahnSort", *, name="shop", namespace="default", max_cost=None):
    def reference(selector):
        return {"workload": {"kind": "Deployment", "name": selector, "selector": selector}}

    limit = {} if max_cost is None else {"maxNetworkCost": max_cost}
    workloads = [
        reference(selector) | {"dependencies": [reference(other) | limit for other in others]}
        for selector, others in dependencies.items()
    ]
    spec = {"numMembers": len(workloads), "topologySortingAlgorithm": algorithm, "workloads": workloads}
    return custom(kinds.APP_GROUPS, name, namespace, spec=spec)


def of_workload(name, selector, app="shop", **options):
    return pod(name, labels={GROUP_LABEL: app, WORKLOAD_LABEL: selector}, **options)


def network_topology(regions=(), zones=(), *, name="nt-default", weights="UserDefined", both_ways=True):
    def level(key, links):
        links = [*links, *((to, origin, cost) for origin, to, cost in links if both_ways)]
        origins = [{"origin": a, "costList": [{"destination": b, "networkCost": cost}]} for a, b, cost in links]
        return {"topologyKey": key, "originList": origins}

    levels = [level(REGION, regions), level(ZONE, zones)]
    return custom(kinds.NETWORK_TOPOLOGIES, name, spec={"weights": [{"name": weights, "topologyList": levels}]})


def sited(name, region, zone, **options):
    return node(name, labels={REGION: region, ZONE: zone}, **options)
