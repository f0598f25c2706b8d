"""What a pod asks of a node, counted as kube-scheduler counts it."""

from fractions import Fraction
from functools import lru_cache

from extender.objects.kinds import Raw
from extender.objects.quantity import Requests, as_requests, exact_amount, rounded

_Exact = dict[str, int | Fraction]

_FEW_RESOURCES = 8  # larger requests are not worth keeping


def pod_requests(spec: Raw, status: Raw) -> Requests:
    reported, containers = _reported_requests(status), spec.get("containers") or []
    if len(containers) == 1 and not (reported or any(map(spec.get, ("initContainers", "resources", "overhead")))):
        written = _written(containers[0])
        if len(written) <= _FEW_RESOURCES:
            return _of_one_container(tuple(written.items()))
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
    for container in containers:
        _add(requests, resized(container))
    _largest(requests, startup)
    of_pod = _exact((spec.get("resources") or {}).get("requests"))
    if of_pod and status.get("resources"):
        of_pod = _held(status) if infeasible else _largest(of_pod, _held(status))
    for resource, amount in of_pod.items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            requests[resource] = amount
    _add(requests, _exact(spec.get("overhead")))
    return _of_pod(requests)


@lru_cache(maxsize=1024)
def _of_one_container(written: tuple[tuple[str, str | float], ...]) -> Requests:
    """Most pods have only that, and a cluster has few different ones."""
    return _of_pod(_exact(dict(written)))


def _of_pod(requests: _Exact) -> Requests:
    return as_requests({resource: rounded(amount) for resource, amount in requests.items()} | {"pods": 1})


def _asked(container: Raw) -> _Exact:
    return _exact(_written(container))


def _written(container: Raw) -> Raw:
    """The API server copies a limit into a missing request on Pods, but not in templates or files."""
    resources = container.get("resources")
    return {**(resources.get("limits") or {}), **(resources.get("requests") or {})} if resources else {}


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
