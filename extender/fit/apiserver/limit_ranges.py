"""The LimitRanger plugin: a namespace's default requests and limits, and its bounds on them."""

from collections.abc import Iterator, Mapping

from extender.fit.apiserver.amounts import Amounts, containers_of, exact, of_pod, shown, stated
from extender.fit.apiserver.stored import Refused
from extender.objects.kinds import Raw


def add_defaults(spec: Raw, ranges: Mapping[str, Raw]) -> None:
    for _, item in _items(ranges, "Container"):
        # The server fills in the LimitRange itself like this, and a file's has not been through that.
        limits = item.get("max", {}) | item.get("default", {})
        requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
        for container in containers_of(spec):
            own = container.get("resources", {})
            container["resources"] = {
                "limits": limits | own.get("limits", {}),
                "requests": requests | own.get("requests", {}),
            }


def check_pod(spec: Raw, ranges: Mapping[str, Raw]) -> None:
    for name, item in _items(ranges, "Container"):
        for each in containers_of(spec):
            _check(name, item, f"container {each.get('name', '')}", stated(each, "requests"), stated(each, "limits"))
    for name, item in _items(ranges, "Pod"):
        _check(name, item, "the pod", of_pod(spec, "requests"), of_pod(spec, "limits"))


def check_claim(spec: Raw, ranges: Mapping[str, Raw]) -> None:
    for name, item in _items(ranges, "PersistentVolumeClaim"):
        size = stated(spec, "requests")
        _check(name, {bound: item.get(bound) for bound in ("min", "max")}, "the claim", size, size)


def _items(ranges: Mapping[str, Raw], of_type: str) -> Iterator[tuple[str, Raw]]:
    for name in sorted(ranges):
        yield from (
            (name, item) for item in ranges[name].get("spec", {}).get("limits", ()) if item.get("type") == of_type
        )


def _check(name: str, item: Raw, who: str, requests: Amounts, limits: Amounts) -> None:
    for breach in _breaches(item, who, requests, limits):
        text = f"LimitRange {name} allows {breach}"
        raise Refused(text, "Set requests and limits within the LimitRange, or have it changed.", limitRange=name)


def _breaches(item: Raw, who: str, requests: Amounts, limits: Amounts) -> Iterator[str]:
    given = {"request": requests, "limit": limits}
    for bound, words, needed, sign in (("min", "at least", "request", -1), ("max", "at most", "limit", 1)):
        for resource, allowed in exact(item.get(bound)).items():
            rule = f"{words} {shown(resource, allowed)} {resource}"
            for field, amounts in given.items():
                if resource in amounts and sign * (amounts[resource] - allowed) > 0:
                    yield f"{rule}, and {who} has a {field} of {shown(resource, amounts[resource])}"
            if resource not in given[needed]:
                yield f"{rule}, and {who} sets no {needed}"
    for resource, ratio in exact(item.get("maxLimitRequestRatio")).items():
        rule = f"a {resource} limit of at most {float(ratio):g} times the request"
        request, limit = requests.get(resource), limits.get(resource)
        if not request or not limit:
            yield f"{rule}, and {who} sets no {'limit' if request else 'request'}"
        elif limit > ratio * request:
            yield f"{rule}, and {who} has {float(limit / request):.3g} times"
