"""What NodeResourceTopologyMatch reads: a node's report of its NUMA zones, and what a pod needs of them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.quantity import Requests, amounts, as_requests, is_device

_ZONE_NAME = re.compile(r"node-(\d{1,2})", re.ASCII)
_MOST_ZONES = 64
_UNKNOWN_DISTANCE = 255
_DEFAULT_MAX_ZONES = 8
_COMPUTE = ("cpu", "memory")

Distances = tuple[tuple[int, ...], ...]


class Report(NamedTuple):
    single_zone: bool  # the kubelet's policy is single-numa-node
    pod_scope: bool
    max_zones: int
    available: tuple[Mapping[str, int], ...]  # by zone, lowest number first
    distances: Distances

    def total(self, resource: str) -> int:
        return sum(zone.get(resource, 0) for zone in self.available)


class Container(NamedTuple):
    requests: Requests
    passing: bool  # an init container, whose resources come free again; a sidecar's do not


class Needs(NamedTuple):
    guaranteed: bool
    containers: tuple[Container, ...]

    def pins(self, resource: str) -> bool:
        """Whether the kubelet takes this resource from one zone."""
        return self.guaranteed or not (resource in _COMPUTE or resource.startswith("hugepages-"))


def may_lack_zone(resource: str) -> bool:
    return is_device(resource) or resource in ("ephemeral-storage", "storage")


def parse_report(raw: Raw) -> Report:
    numbered = {
        int(match[1]): zone
        for zone in raw.get("zones", ())
        if zone.get("type") == "Node" and (match := _ZONE_NAME.fullmatch(zone.get("name", "")))
    }
    zones = [numbered[number] for number in sorted(numbered) if number < _MOST_ZONES]
    costs = [{cost.get("name"): cost.get("value", 0) for cost in zone.get("costs", ())} for zone in zones]

    attributes = {each.get("name"): each.get("value", "") for each in raw.get("attributes", ())}
    deprecated = next(iter(raw.get("topologyPolicies", ())), "")
    policy, scope = attributes.get("topologyManagerPolicy"), attributes.get("topologyManagerScope")
    most = attributes.get("topologyManagerMaxNUMANodes", "")
    return Report(
        single_zone=policy == "single-numa-node" if policy else deprecated.startswith("SingleNUMANode"),
        pod_scope=scope == "pod" if scope else deprecated.endswith("PodLevel"),
        max_zones=min(int(most), 1024) if re.fullmatch("[0-9]{1,9}", most) and int(most) > 1 else _DEFAULT_MAX_ZONES,
        available=tuple(
            amounts({each["name"]: each.get("available", 0) for each in zone.get("resources", ()) if "name" in each})
            for zone in zones
        ),
        distances=tuple(tuple(row.get(zone["name"], _UNKNOWN_DISTANCE) for zone in zones) for row in costs),
    )


def parse_needs(raw: Raw) -> Needs | None:
    """None for a pod that asks for nothing that a zone could hold."""
    spec = raw.get("spec") or {}
    containers = []
    guaranteed = True
    for field in ("initContainers", "containers"):
        for container in spec.get(field) or ():
            resources = container.get("resources") or {}
            limits = amounts(resources.get("limits"))
            requests = limits | amounts(resources.get("requests"))
            guaranteed &= all(limits.get(name) and limits[name] == requests[name] for name in _COMPUTE)
            passing = field == "initContainers" and container.get("restartPolicy") != "Always"
            containers.append(Container(as_requests(requests), passing))
    if any(name in _COMPUTE or is_device(name) for container in containers for name, _ in container.requests):
        return Needs(guaranteed, tuple(containers))
    return None
