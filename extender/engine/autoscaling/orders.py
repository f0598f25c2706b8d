"""Which ProvisioningRequests a gang's shortfall comes to.

Names depend only on the gang and the kind of node, so the API server itself refuses a second request for them.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import orjson

from extender.config import Autoscaling
from extender.engine.autoscaling.templates import pod_template
from extender.gangs.gang import Gang
from extender.gangs.ids import gang_id, short_id
from extender.objects import annotations, kinds
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import class_of, is_device
from extender.objects.selectors import NODE_NAME
from extender.objects.shapes import Demand, Shape, required_of_the_whole
from extender.planning.problem import Problem

NAME_PREFIX = "gangway-"
_MOST_POD_SETS = 32  # the API's limit


@dataclass(eq=False)
class Order:
    """One request with its templates. All its pods must fit one node group."""

    key: Key
    request: Raw
    templates: dict[str, Raw]
    members: list[str]  # the UIDs of the pods that consume it
    left_out: list[tuple[int, list[str]]]  # for each shape: how many of which pods the autoscaler must count by itself
    refusal: str = ""  # of the API server
    seen: bool = False

    def adds_up(self, pods: Mapping[str, Pod]) -> bool:
        """The autoscaler sees no pod that the scheduler has yet to try, and would give its room to the request."""
        return all(
            sum(uid in pods and pods[uid].last_failure is not None for uid in uids) >= count
            for count, uids in self.left_out
        )


def orders_for(
    gang: Gang,
    members: Mapping[Pod, Shape],
    demand: Demand,
    fitting: Demand,
    domain: dict[str, str],
    settings: Autoscaling,
    *,
    whole: bool,
) -> list[Order]:
    """`fitting` members have room now. Those without devices are asked for only if no others lack room."""
    lacking = [shape for shape in demand if demand[shape] > fitting.get(shape, 0) and not _names_its_node(shape)]
    groups = dict.fromkeys(map(_kind_of_node, [shape for shape in lacking if _devices(shape)] or lacking))
    orders, digest = [], digest_of(demand)
    for group in groups:
        shapes = [shape for shape in demand if _kind_of_node(shape) == group]
        pods = [pod for pod, shape in members.items() if shape in shapes]
        # The autoscaler packs pending pods into the free room first, and then the request beside them.
        ungated = {shape: [pod.uid for pod in pods if members[pod] == shape and not pod.gates] for shape in shapes}
        counted = {it: 0 if whole or domain else min(fitting.get(it, 0), len(ungated[it])) for it in shapes}
        name, counts, templates = f"{NAME_PREFIX}{gang_id(gang.key)}-{short_id(repr(group))[:6]}", Counter[str](), {}
        for shape in shapes:
            template = pod_template(shape, domain if shape.required_levels else {})
            counts[its := f"{name}-{_digest(template)}"] += demand[shape] - counted[shape]
            templates[its] = _object(kinds.POD_TEMPLATES, gang, its, template=template)
        pod_sets = [{"podTemplateRef": {"name": its}, "count": n} for its, n in (+counts).most_common(_MOST_POD_SETS)]
        spec = {
            "provisioningClassName": settings.provisioning_class,
            "podSets": pod_sets,
            "parameters": settings.parameters,
        }
        request = _object(kinds.PROVISIONING_REQUESTS, gang, name, spec=spec)
        request["metadata"]["annotations"] = {
            annotations.FOR_MEMBERS: digest,
            annotations.FOR_DOMAIN: "".join(domain.values()),
        }
        used = {its: templates[its] for its, _ in (+counts).most_common(_MOST_POD_SETS)}
        left_out = [(counted[shape], ungated[shape]) for shape in shapes]
        orders.append(Order((gang.key.namespace, name), request, used, [pod.uid for pod in pods], left_out))
    return orders


def digest_of(demand: Demand) -> str:
    """It changes when a request no longer says what the gang needs, and is the same in every process."""
    counts = Counter[str]()
    for shape, count in demand.items():
        counts[_digest([pod_template(shape, {}), ",".join(shape.required_levels)])] += count
    return _digest(counts)


def topology_key(demand: Demand) -> str:
    """The label of the one domain that members must share. A request cannot say "a domain for each part"."""
    return next((level for shape in demand for level in required_of_the_whole(shape.topology)), "")


def domains_by_room(problem: Problem, key: str, tried: Collection[str]) -> list[str]:
    """The nearest to fitting first. Members that are placed leave no choice."""
    domains = problem.nodes.domains(key)
    rows = problem.view.placed_rows((key, ""))
    among = domains.sum(domains.spread(rows) if len(rows) else problem.nodes.live)
    shapes = [shape for shape in problem.demand if key in shape.required_levels]
    room = np.sum([np.minimum(domains.sum(problem.times[shape]), problem.demand[shape]) for shape in shapes], axis=0)
    values = (value for value, number in domains.numbers.items() if among[number] and value not in tried)
    return sorted(values, key=lambda value: (-room[domains.numbers[value]], value))


def goes_by_request(demand: Demand, settings: Autoscaling) -> bool:
    """Cluster Autoscaler makes no claims from templates for the pods of a request, so those would fit nowhere."""
    return settings.mode == "request" and not any(each.template for it in demand for each in it.pod.resource_claims)


def _devices(shape: Shape) -> tuple[str, ...]:
    return tuple(class_of(name) for name, _ in shape.requests if is_device(name))


def _names_its_node(shape: Shape) -> bool:
    """As the rest of minResources does, once it has been dealt out. No new node could take it."""
    return any(each.key == NODE_NAME for each in shape.constraints.selector)


def _kind_of_node(shape: Shape) -> Hashable:
    return (_devices(shape), shape.constraints.selector, shape.constraints.node_affinity)


def _digest(value: object) -> str:
    return short_id(orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())


def _object(kind: Kind, gang: Gang, name: str, **fields: object) -> Raw:
    """Its owner's deletion takes it along, should Gangway be away."""
    pod = next(iter(gang.members.waiting.values()))
    ref = gang.group.ref if gang.group else pod.ref
    owner = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "name": ref.name, "uid": ref.uid}
    if not gang.group and pod.owner and pod.owner.api_version:
        owner = {
            "apiVersion": pod.owner.api_version,
            "kind": pod.owner.kind,
            "name": pod.owner.name,
            "uid": pod.owner.uid,
        }
    metadata = {
        "namespace": gang.key.namespace,
        "name": name,
        "labels": {annotations.FOR_GANG: gang_id(gang.key)},
        "ownerReferences": [owner],
    }
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
