"""A PodGroup of any API group. They differ in little more than their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from extender.objects import annotations, limits
from extender.objects.kinds import NATIVE_POD_GROUPS, Kind, Raw, Ref
from extender.objects.native import NativePolicy, parse_policy
from extender.objects.pods import kept_annotations, parse_time
from extender.objects.quantity import Requests, amounts, as_requests
from extender.objects.subgroup_policies import SubgroupPolicy, Tier, parse_subgroup_policy, parse_tier

_IGNORED_FIELDS = ("queue", "priorityClassName")


@dataclass(frozen=True, slots=True)
class Group:
    ref: Ref
    created: float
    terminating: bool
    annotations: Mapping[str, str]
    min_member: int
    min_resources: Requests
    timeout: float  # 0 means the default
    status: Mapping[str, Any]
    ignored: tuple[str, ...]  # fields that it sets and Gangway does not act on
    problem: str
    roles: tuple[tuple[str, int], ...] = ()  # each with its minimum
    queue: str = ""
    native: NativePolicy | None = None
    tier: Tier | None = None
    subgroups: tuple[SubgroupPolicy, ...] = ()

    @property
    def as_given(self) -> tuple[object, ...]:
        """All but what Gangway writes on it."""
        theirs = {key: value for key, value in self.annotations.items() if key not in annotations.WRITTEN}
        return (
            self.ref,
            self.min_member,
            self.roles,
            self.min_resources,
            self.timeout,
            self.problem,
            self.queue,
            self.native,
            self.tier,
            self.subgroups,
            theirs,
        )


def parse_group(kind: Kind, raw: Raw) -> Group:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    ref = Ref(kind, metadata.get("namespace") or "default", metadata["name"], metadata.get("uid", ""))
    created, given_annotations = parse_time(metadata.get("creationTimestamp")), kept_annotations(metadata)
    if kind == NATIVE_POD_GROUPS:
        # Its status is the scheduler's. A finalizer keeps it for as long as it has pods, and it holds until then.
        policy = parse_policy(spec, (raw.get("status") or {}).get("conditions") or ())
        unread = ("resourceClaims",) * bool(spec.get("resourceClaims"))
        return Group(ref, created, False, given_annotations, policy.min_count, (), 0, {}, unread, "", native=policy)
    min_resources: Requests = ()
    problem = ""
    try:
        given = spec.get("minResources") or {}
        if over := limits.excess(len(given), limits.RESOURCE_NAMES, "resource names"):
            raise ValueError(f"has {over}")
        min_resources = _min_resources(given)
    except (ValueError, TypeError) as error:
        problem = f"spec.minResources: {error}"
    roles = tuple(sorted((role, int(n)) for role, n in (spec.get("minTaskMember") or {}).items() if role and n > 0))
    # Volcano's API server fills in the queue "default".
    ignored = [name for name in _IGNORED_FIELDS if spec.get(name) and spec[name] != "default"]
    if sum(count for _, count in roles) > (spec.get("minMember") or 0):
        # Volcano ignores it then too. Its Jobs write every task's replicas here, however low their minAvailable.
        roles, ignored = (), [*ignored, "minTaskMember (it adds up to more than minMember)"]
    elif over := limits.excess(len(roles), limits.ROLES, "roles"):
        roles, problem = (), f"spec.minTaskMember: has {over}"
    subgroups = spec.get("subGroupPolicy") or ()
    if over := limits.excess(len(subgroups), limits.ROLES, "entries"):
        subgroups, problem = (), f"spec.subGroupPolicy: has {over}"
    return Group(
        ref=ref,
        created=created,
        terminating=bool(metadata.get("deletionTimestamp")),
        annotations=given_annotations,
        min_member=spec.get("minMember") or 0,
        min_resources=min_resources,
        timeout=max(0, spec.get("scheduleTimeoutSeconds") or 0),
        status=raw.get("status") or {},
        ignored=tuple(ignored),
        problem=problem,
        roles=roles,
        queue=str(spec.get("queue") or ""),
        tier=parse_tier(spec.get("networkTopology")),
        subgroups=tuple(starmap(parse_subgroup_policy, enumerate(subgroups))),
    )


def _min_resources(quantities: Raw) -> Requests:
    """Volcano's users also put quota names here (`requests.cpu`, `limits.cpu`, `count/pods`); no node has those."""
    wanted = {
        name.removeprefix("requests."): value
        for name, value in quantities.items()
        if name != "pods" and not name.startswith(("limits.", "count/"))
    }
    return as_requests(amounts(wanted))
