"""What a pod asks of a node, counted as kube-scheduler counts it."""

from fractions import Fraction

from extender.cluster.kinds import Raw
from extender.cluster.quantity import Requests, as_requests, exact_amount, rounded

_Exact = dict[str, int | Fraction]


def pod_requests(spec: Raw, status: Raw) -> Requests:
    reported = _reported_requests(status)
    infeasible = any(
        condition.get("type") == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions") or ()
    )

    def resized(container: Raw) -> _Exact:
        actual = reported.get(container.get("name", ""))
        if actual is None:
            return _asked(container)
        return actual if infeasible else _largest(_asked(container), actual)

    sidecars: _Exact = {}
    startup: _Exact = {}
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            _add(sidecars, resized(container))
        else:
            _largest(startup, _add(_asked(container), sidecars))

    requests = sidecars
    for container in spec.get("containers") or ():
        _add(requests, resized(container))
    _largest(requests, startup)
    of_pod = _exact((spec.get("resources") or {}).get("requests"))
    if of_pod and status.get("resources"):
        of_pod = _held(status) if infeasible else _largest(of_pod, _held(status))
    for resource, amount in of_pod.items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            requests[resource] = amount
    _add(requests, _exact(spec.get("overhead")))
    requests["pods"] = 1
    return as_requests({resource: rounded(amount) for resource, amount in requests.items()})


def _asked(container: Raw) -> _Exact:
    """The API server copies a limit into a missing request on Pods, but not in templates or files."""
    resources = container.get("resources")
    return _exact({**(resources.get("limits") or {}), **(resources.get("requests") or {})}) if resources else {}


def _reported_requests(status: Raw) -> dict[str, _Exact]:
    """What each container holds by the kubelet's account, which differs from its spec during a resize."""
    return {
        report.get("name", ""): _held(report)
        for field in ("containerStatuses", "initContainerStatuses")
        for report in status.get(field) or ()
        if report.get("resources")
    }


def _held(report: Raw) -> _Exact:
    return _largest(_exact(report["resources"].get("requests")), _exact(report.get("allocatedResources")))


def _exact(quantities: Raw | None) -> _Exact:
    return {name: exact_amount(name, value) for name, value in quantities.items()} if quantities else {}


def _add(into: _Exact, more: _Exact) -> _Exact:
    for resource, amount in more.items():
        into[resource] = into.get(resource, 0) + amount
    return into


def _largest(into: _Exact, other: _Exact) -> _Exact:
    for resource, amount in other.items():
        into[resource] = max(into.get(resource, 0), amount)
    return into
