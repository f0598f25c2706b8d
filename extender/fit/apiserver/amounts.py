"""A pod's requests and limits as admission counts them: exactly, and with a zero kept apart from nothing."""

from collections.abc import Mapping
from fractions import Fraction

from extender.objects.kinds import Raw
from extender.objects.quantity import format_amount, parse_quantity, rounded

Amounts = dict[str, Fraction]


def exact(quantities: Mapping[str, object] | None) -> Amounts:
    return {name: parse_quantity(value) for name, value in (quantities or {}).items()}


def containers_of(spec: Raw) -> list[Raw]:
    return [*spec.get("containers", ()), *spec.get("initContainers", ())]


def stated(holder: Raw, field: str) -> Amounts:
    """The `requests` or `limits` of a container, a claim's spec or a pod's spec itself."""
    return exact(holder.get("resources", {}).get(field))


def plus(one: Amounts, other: Amounts, times: int = 1) -> Amounts:
    return one | {name: one.get(name, Fraction()) + amount * times for name, amount in other.items()}


def of_containers(spec: Raw, field: str) -> Amounts:
    """The most that runs at once. An init container runs beside only the sidecars before it."""
    running: Amounts = {}
    stages = []
    for container in spec.get("initContainers", ()):
        stages.append(plus(running, stated(container, field)))
        if container.get("restartPolicy") == "Always":
            running = stages[-1]
    for container in spec.get("containers", ()):
        running = plus(running, stated(container, field))
    for stage in stages:
        running |= {name: max(amount, running.get(name, amount)) for name, amount in stage.items()}
    return running


def of_pod(spec: Raw, field: str) -> Amounts:
    """Without the overhead."""
    return of_containers(spec, field) | stated(spec, field)


def shown(name: str, amount: Fraction) -> str:
    """`name` is a resource, or a quota's name for one."""
    if name.endswith("cpu") and "/" not in name:
        return format_amount("cpu", rounded(amount * 1000))
    in_bytes = name.endswith(("memory", "storage")) or "hugepages-" in name
    if in_bytes and amount.denominator == 1:
        # A rounded figure could read the same as the bound that it breaks.
        units = (("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("G", 10**9), ("M", 10**6), ("Ki", 1 << 10))
        return next(
            (f"{amount // unit}{suffix}" for suffix, unit in units if amount and not amount % unit), str(amount)
        )
    return str(amount) if amount.denominator == 1 else f"{float(amount):g}"
