"""Asks the API server what each scheduler's service account may do. Access reviews store nothing."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.config import Config, parse_config
from extender.history.stored import ARCHIVES, HISTORIES
from extender.kube.client import ApiError, Client
from extender.kube.permissions import Permission, needed_permissions
from extender.objects.gate_switch import switch_key
from extender.objects.kinds import (
    DRA_KINDS,
    ELASTIC_QUOTAS,
    GATE_SWITCHES,
    INTERVENTIONS,
    NATIVE_KINDS,
    NATIVE_POD_GROUPS,
    NODE_INCIDENTS,
    PROVISIONING_KINDS,
    QUOTA_KINDS,
    RESERVATIONS,
    RESOURCE_CLAIMS,
    TENANT_VIEWS,
    WORKLOAD_KINDS,
    Kind,
)
from extender.snapshot.snapshot import RULE_KINDS
from extender.snapshot.survey import PERMISSIONS, Denial, Scheduler, Survey, release_of

# kube-scheduler schedules nothing until it has listed all of these. By the minor version that first needs them.
_WATCHED = {
    0: {
        "": "nodes pods namespaces services replicationcontrollers persistentvolumes persistentvolumeclaims",
        "apps": "replicasets statefulsets",
        "policy": "poddisruptionbudgets",
        "storage.k8s.io": "storageclasses csinodes csidrivers csistoragecapacities",
    },
    32: {"storage.k8s.io": "volumeattachments"},
    34: {"resource.k8s.io": "deviceclasses resourceclaims resourceslices"},
    37: {"resource.k8s.io": "devicetaintrules"},
}
_TO_FREE_CLAIMS = [Permission("patch", f"resourceclaims/{part}", "resource.k8s.io") for part in ("status", "binding")]
_FOR_RESERVATIONS = [
    *(Permission(verb, RESERVATIONS.plural, RESERVATIONS.group) for verb in ("get", "list", "watch")),
    Permission("patch", f"{RESERVATIONS.plural}/status", RESERVATIONS.group),
]
_TO_KEEP = ("list", "watch", "create", "delete")
_TO_KEEP_HISTORY = ("get", "list", "create", "update", "delete")
_FOR_TENANT_VIEWS = [
    *(Permission(verb, TENANT_VIEWS.plural, TENANT_VIEWS.group) for verb in ("list", "watch", "create")),
    Permission("patch", f"{TENANT_VIEWS.plural}/status", TENANT_VIEWS.group),
]
_LEASES = "coordination.k8s.io"


class _Need(NamedTuple):
    permission: Permission
    namespace: str = ""
    name: str = ""
    advisory: bool = False

    @property
    def stops_scheduling(self) -> bool:
        vital = self.permission.verb in ("list", "watch") or self.permission.resource in ("pods/binding", "leases")
        return vital and not self.advisory


async def review_permissions(client: Client, survey: Survey, watched: Sequence[Kind]) -> None:
    """Fills in each scheduler's denials, or notes that the user may not ask."""
    for scheduler in survey.schedulers:
        if not scheduler.account:
            continue
        needs = list(dict.fromkeys(_needs(scheduler, survey, watched)))
        if scheduler.gangway:
            wished = wished_permissions(parse_config(scheduler.gangway.config or {}), watched)
            needs += [_Need(each, advisory=True) for each in wished if _Need(each) not in needs]
            needs += _needs_for_the_gate(parse_config(scheduler.gangway.config or {}))
        try:
            # One first, so that a user who may not ask is refused once and not sixty times.
            answers = [await _allowed(client, scheduler, need) for need in needs[:1]]
            answers += await asyncio.gather(*(_allowed(client, scheduler, need) for need in needs[1:]))
            for need in (need for need, allowed in zip(needs, answers, strict=True) if not allowed):
                at_home = need.permission.resource == "pods" and need.permission.verb == "list"
                at_home = at_home and await _allowed(client, scheduler, need._replace(namespace=scheduler.namespace))
                denial = Denial(permission=str(need.permission), stops_scheduling=need.stops_scheduling)
                denial.only_in_own_namespace, denial.advisory = at_home, need.advisory
                scheduler.denials.append(denial)
        except ApiError as error:
            survey.unread[PERMISSIONS] = "forbidden" if error.status == 403 else str(error)
            return


def wished_permissions(config: Config, watched: Sequence[Kind]) -> list[Permission]:
    """Those that Gangway goes on without."""
    optional = (
        *RULE_KINDS,
        *(kind for kind in (*WORKLOAD_KINDS, *DRA_KINDS, *NATIVE_KINDS) if kind in watched),
    )
    wished = [Permission(verb, kind.plural, kind.group) for kind in optional for verb in ("list", "watch")]
    wished += [Permission("patch", "podgroups", NATIVE_POD_GROUPS.group)] * (NATIVE_POD_GROUPS in watched)
    wished += _TO_FREE_CLAIMS if RESOURCE_CLAIMS in watched else ()
    quotas = [kind for kind in QUOTA_KINDS if kind in watched]
    wished += (Permission(verb, kind.plural, kind.group) for kind in quotas for verb in ("list", "watch"))
    wished += [Permission("patch", "elasticquotas/status", ELASTIC_QUOTAS.group)] * (ELASTIC_QUOTAS in quotas)
    wished += [Permission("delete", "pods")] * config.may_delete_pods
    wished += _FOR_RESERVATIONS if RESERVATIONS in watched else ()
    for kind, verbs in ((NODE_INCIDENTS, _TO_KEEP), (INTERVENTIONS, ("list", "watch"))):
        wished += (Permission(verb, kind.plural, kind.group) for verb in verbs if kind in watched)
    wished += _FOR_TENANT_VIEWS if TENANT_VIEWS in watched else ()
    made = (kind for kind in PROVISIONING_KINDS if kind in watched)
    wished += (Permission(verb, kind.plural, kind.group) for kind in made for verb in _TO_KEEP)
    kept = (kind for kind in (HISTORIES, ARCHIVES) if kind in watched)
    wished += (Permission(verb, kind.plural, kind.group) for kind in kept for verb in _TO_KEEP_HISTORY)
    return wished


def _needs_for_the_gate(config: Config) -> Iterator[_Need]:
    for verb in ("list", "watch", "patch") if config.gate.policy else ():
        yield _Need(Permission(verb, GATE_SWITCHES.plural), *switch_key(config.gate.installation), advisory=True)


def _needs(scheduler: Scheduler, survey: Survey, watched: Sequence[Kind]) -> Iterator[_Need]:
    if scheduler.stock and scheduler.names:
        # A build whose version is not known is held only to what every version needs.
        minor = min((release_of(version) or (0, 0))[0] for version in (scheduler.version, survey.server_version))
        for verb in ("list", "watch"):
            for groups in (groups for since, groups in _WATCHED.items() if since <= minor):
                for group, resources in groups.items():
                    yield from (_Need(Permission(verb, resource, group)) for resource in resources.split())
        yield from (_Need(Permission("create", "pods/binding")), _Need(Permission("patch", "pods/status")))
        if scheduler.lease:
            namespace, _, name = scheduler.lease.partition("/")
            yield from (_Need(Permission(verb, "leases", _LEASES), namespace, name) for verb in ("get", "update"))
    if sidecar := scheduler.gangway:
        yield from map(_Need, needed_permissions(parse_config(sidecar.config or {}), watched))
        if sidecar.lease:
            namespace, _, name = sidecar.lease.partition("/")
            yield _Need(Permission("get", "leases", _LEASES), namespace, name)


async def _allowed(client: Client, scheduler: Scheduler, need: _Need) -> bool:
    resource, _, subresource = need.permission.resource.partition("/")
    spec = {
        "user": f"system:serviceaccount:{scheduler.namespace}:{scheduler.account}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{scheduler.namespace}"],
        "resourceAttributes": {
            "verb": need.permission.verb,
            "group": need.permission.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": need.namespace,
            "name": need.name,
        },
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    reply = await client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return bool(reply.get("status", {}).get("allowed"))
