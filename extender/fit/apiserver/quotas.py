"""The ResourceQuota plugin: each new object is charged to its namespace's quotas until one is used up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from extender.dra.claims import parse_spec
from extender.dra.wishes import MOST_OF_A_CLAIM
from extender.fit.apiserver.affinity import pod_terms
from extender.fit.apiserver.amounts import Amounts, containers_of, exact, of_pod, plus, shown, stated
from extender.fit.apiserver.classes import storage_class_of
from extender.fit.apiserver.stored import Refused, Stored
from extender.objects import kinds
from extender.objects.annotations import EXTENDED_RESOURCE_CLAIM
from extender.objects.kinds import Raw
from extender.objects.pods import parse_time
from extender.objects.quantity import DEVICE_CLASS_PREFIX, is_device
from extender.objects.reasons import some_of
from extender.objects.selectors import Requirement

_ONE = Fraction(1)
_CLAIMS_COUNT_AS_REQUESTS = 36  # from this minor version on
_COMPUTE = ("cpu", "memory")
_OVERCOMMITTED = (*_COMPUTE, "ephemeral-storage")


@dataclass(slots=True)
class Charge:
    """What one object counts for, by the names that quotas use."""

    amounts: Amounts
    scopes: dict[str, str] | None = None  # those that it is in; only PriorityClass has a value. None unless a pod
    unstated: dict[str, str] = field(default_factory=dict)  # a quota on one of these refuses it, for that container


def pod_charge(spec: Raw) -> Charge:
    overhead, limits = exact(spec.get("overhead")), of_pod(spec, "limits")
    amounts = {"pods": _ONE, "count/pods": _ONE}
    for resource, amount in plus(of_pod(spec, "requests"), overhead).items():
        amounts[f"requests.{resource}"] = amount
        if not is_device(resource):
            amounts[resource] = amount
    amounts |= {f"limits.{name}": limits[name] + overhead.get(name, 0) for name in _OVERCOMMITTED if name in limits}

    holders = (spec, *containers_of(spec))
    asks = any(stated(each, part).get(name) for each in holders for part in ("requests", "limits") for name in _COMPUTE)
    scopes = {
        "NotBestEffort" if asks else "BestEffort": "",
        "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
    }
    if name := spec.get("priorityClassName"):
        scopes["PriorityClass"] = name
    if any(term.get("namespaces") or "namespaceSelector" in term for term in pod_terms(spec)):
        scopes["CrossNamespacePodAffinity"] = ""
    return Charge(amounts, scopes, {} if any(spec.get("resources", {}).values()) else dict(_unstated(spec)))


def _unstated(spec: Raw) -> Iterator[tuple[str, str]]:
    for container in containers_of(spec):
        for prefix, part in (("", "requests"), ("requests.", "requests"), ("limits.", "limits")):
            given = container.get("resources", {}).get(part, {})
            yield from ((prefix + name, container.get("name", "")) for name in _COMPUTE if name not in given)


def claim_charge(claim: Raw) -> Charge:
    size = stated(claim.get("spec", {}), "requests").get("storage", Fraction())
    amounts = {"persistentvolumeclaims": _ONE, "requests.storage": size}
    if name := storage_class_of(claim):
        amounts |= {f"{name}.storageclass.storage.k8s.io/{key}": amount for key, amount in amounts.items()}
    return Charge(amounts | {"count/persistentvolumeclaims": _ONE})


def resource_claim_charge(spec: Raw, stored: Stored) -> Charge:
    """Of each class, the largest alternative. A share counts as a device, and a request for all as 32."""
    devices = Counter[str]()
    for request in parse_spec(spec).requests:
        most = Counter[str]()
        for wish, count, _ in request:
            most |= Counter({wish.device_class: count or MOST_OF_A_CLAIM})
        devices += most
    amounts = {f"count/{kinds.RESOURCE_CLAIMS.resource}": _ONE}
    for name, count in devices.items():
        names = [f"{name}.deviceclass.resource.k8s.io/devices"]
        if stored.is_at_least(_CLAIMS_COUNT_AS_REQUESTS):
            extended = stored.within(kinds.DEVICE_CLASSES).get(name, {}).get("spec", {}).get("extendedResourceName")
            names += (f"requests.{each}" for each in (DEVICE_CLASS_PREFIX + name, extended) if each)
        amounts |= dict.fromkeys(names, Fraction(count))
    return Charge(amounts)


def count_charge(resource: str) -> Charge:
    return Charge({f"count/{resource}": _ONE})


@dataclass(slots=True)
class _Quota:
    name: str
    hard: Amounts
    scopes: list[Requirement]
    used: Amounts = field(default_factory=dict)
    users: dict[str, Amounts] = field(default_factory=dict)  # the workloads of the files, and what each has taken

    def covers(self, charge: Charge) -> bool:
        scopes = charge.scopes
        return all(scopes is not None and each.accepts(scopes.get(each.key)) for each in self.scopes)


class Quotas:
    def __init__(self, stored: Stored, deleted: Iterable[Raw]) -> None:
        """The `deleted` pods give their share back first."""
        self._stored, self._deleted = stored, {raw["metadata"]["uid"] for raw in deleted}
        self._by_namespace: dict[str, list[_Quota]] = {}

    def charge(self, namespace: str, charge: Charge, user: str) -> None:
        quotas = [quota for quota in self._within(namespace) if quota.covers(charge)]
        for quota in quotas:
            _check(quota, charge, user)
        for quota in quotas:
            quota.used = plus(quota.used, charge.amounts)
            quota.users[user] = plus(quota.users.get(user, {}), charge.amounts)

    def _within(self, namespace: str) -> list[_Quota]:
        if namespace not in self._by_namespace:
            given = self._stored.within(kinds.RESOURCE_QUOTAS, namespace)
            existing = list(self._existing(namespace)) if given else []
            self._by_namespace[namespace] = [self._quota(given[name], existing) for name in sorted(given)]
        return self._by_namespace[namespace]

    def _quota(self, raw: Raw, existing: list[tuple[Charge, bool]]) -> _Quota:
        spec = raw.get("spec", {})
        scopes = [Requirement(name, "Exists") for name in spec.get("scopes", ())]
        for each in spec.get("scopeSelector", {}).get("matchExpressions", ()):
            scopes.append(Requirement(each.get("scopeName", ""), each.get("operator", ""), (*each.get("values", ()),)))
        quota = _Quota(raw["metadata"]["name"], exact(spec.get("hard") or raw.get("status", {}).get("hard")), scopes)
        counted: Amounts = {}
        freed: Amounts = {}
        for charge, deleted in existing:
            if quota.covers(charge):
                counted = plus(counted, charge.amounts)
                freed = plus(freed, charge.amounts) if deleted else freed
        # The server goes by the status. A quota that has none yet will get what the controller counts.
        quota.used = plus(counted | exact(raw.get("status", {}).get("used")), freed, -1)
        return quota

    def _existing(self, namespace: str) -> Iterator[tuple[Charge, bool]]:
        snapshot = self._stored.snapshot
        for raw in snapshot.of(kinds.PODS):
            if (metadata := raw["metadata"])["namespace"] == namespace:
                charge = pod_charge(raw.get("spec", {}))
                overdue = 0 < parse_time(metadata.get("deletionTimestamp")) < snapshot.survey.taken_at
                if overdue or raw.get("status", {}).get("phase") in ("Succeeded", "Failed"):
                    charge.amounts = {"count/pods": _ONE}
                yield charge, metadata.get("uid") in self._deleted
        for raw in snapshot.of(kinds.VOLUME_CLAIMS):
            if raw["metadata"]["namespace"] == namespace:
                yield claim_charge(raw), False
        for raw in snapshot.of(kinds.RESOURCE_CLAIMS):
            if (metadata := raw["metadata"])["namespace"] == namespace:
                charge = resource_claim_charge(raw.get("spec", {}), self._stored)
                if EXTENDED_RESOURCE_CLAIM in metadata.get("annotations", {}):  # its pod is charged for those
                    charge.amounts = {key: it for key, it in charge.amounts.items() if not key.startswith("requests.")}
                yield charge, any(each.get("uid") in self._deleted for each in metadata.get("ownerReferences", ()))


def _check(quota: _Quota, charge: Charge, user: str) -> None:
    for name, container in charge.unstated.items():
        if name in quota.hard:
            text = f"ResourceQuota {quota.name} counts {name}, which container {container} does not set"
            remedy = "Set it on every container, or give the namespace a LimitRange with a default."
            raise Refused(text, remedy, resourceQuota=quota.name)
    for name, hard in quota.hard.items():
        asked, used = charge.amounts.get(name), quota.used.get(name, Fraction())
        if asked and used + asked > hard:
            own = quota.users.get(user, {}).get(name, Fraction())
            text = (
                f"ResourceQuota {quota.name} allows {shown(name, hard)} {name}, of which others use "
                f"{shown(name, used - own)}, and each needs {shown(name, asked)}"
            )
            rivals = [other for other, amounts in quota.users.items() if other != user and amounts.get(name)]
            remedy = "Ask for less, wait for others in the namespace to end, or have the quota raised."
            if rivals:
                remedy += f" Applied together with {some_of(rivals)}, each may get only a part."
            raise Refused(text, remedy, resourceQuota=quota.name)
