"""API versions. The same field can mean something else in another, so one that is not known is never read."""

from typing import Any

from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.schema import FieldError
from extender.workloads.templates import at

_CLAIM_SPECS = {kinds.RESOURCE_CLAIMS: "spec", kinds.CLAIM_TEMPLATES: "spec.spec"}
_CLAIM_VERSIONS = ("v1", "v1beta2", "v1beta1")


def versions_read(kind: Kind) -> list[str]:
    versions = _CLAIM_VERSIONS if kind in _CLAIM_SPECS else kind.versions
    return [f"{kind.group}/{version}".removeprefix("/") for version in versions]


def version_of(raw: Raw) -> str:
    return str(raw.get("apiVersion", "")).strip().lower()


def is_converted(kind: Kind, raw: Raw) -> bool:
    return kind in _CLAIM_SPECS and version_of(raw) in versions_read(kind)[1:]


def converted(kind: Kind, raw: Raw) -> Raw:
    """In v1beta1 a device request has the fields that later moved under `exactly`."""
    if kind not in _CLAIM_SPECS or not version_of(raw).endswith("/v1beta1"):
        return raw
    nested: Raw = _with_exact_requests(raw, f"{_CLAIM_SPECS[kind]}.devices.requests".split("."))
    return nested


def check_device_requests(kind: Kind, raw: Raw) -> None:
    path = f"{_CLAIM_SPECS.get(kind)}.devices.requests"
    for index, request in enumerate(at(raw, path) if kind in _CLAIM_SPECS else ()):
        if not all(each.get("deviceClassName") for each in request.get("firstAvailable") or [at(request, "exactly")]):
            raise FieldError("needs exactly or firstAvailable, with a deviceClassName", f"{path}[{index}]")
        if at(request, "exactly.allocationMode", "All") not in ("ExactCount", "All"):
            raise FieldError("must be ExactCount or All", f"{path}[{index}].exactly.allocationMode")


def _with_exact_requests(value: Any, steps: list[str]) -> Any:
    """The object has not been checked yet, so whatever has another form stays as it is."""
    if steps and isinstance(value, dict):
        step, *rest = steps
        return {
            key: _with_exact_requests(item, rest) if str(key).lower() == step else item for key, item in value.items()
        }
    if not steps and isinstance(value, list):
        return [
            {"name": each.get("name"), "exactly": each}
            if isinstance(each, dict) and "firstAvailable" not in each
            else each
            for each in value
        ]
    return value
