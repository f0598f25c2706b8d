"""What the service has published for a namespace, for a user who may read nothing outside it."""

from typing import Any

from pydantic import ValidationError

from extender.documents import InputError
from extender.objects import kinds
from extender.objects.schema import TIME, conform
from extender.objects.tenant_views import Team, TenantView
from extender.snapshot.snapshot import Snapshot


def views_in(snapshot: Snapshot, namespace: str | None = None) -> list[TenantView]:
    """The latest first: each installation writes one. Whoever sees the room works all of it out afresh."""
    raws = () if snapshot.sees_room else snapshot.of(kinds.TENANT_VIEWS)
    views = (
        _parsed(raw) for raw in raws if raw.get("status") and namespace in (None, raw["metadata"].get("namespace"))
    )
    return sorted(views, key=lambda view: view.at, reverse=True)


def required_view(snapshot: Snapshot, namespace: str) -> TenantView:
    if views := views_in(snapshot, namespace):
        return views[0]
    unread, resource = snapshot.survey.unread, kinds.TENANT_VIEWS.resource
    what = next(kind.resource for kind in (kinds.NODES, kinds.PODS) if not snapshot.sees(kind))
    lack = f"Gangway has published no TenantView in namespace {namespace}, as it does once that has a quota or work"
    if resource in snapshot.survey.absent:
        lack = f"the cluster has no {resource}, in which Gangway would tell you"
    elif not snapshot.sees(kinds.TENANT_VIEWS, namespace):
        lack = f"{resource} were not read either"
    raise InputError(f"free room cannot be counted without all {what}: {unread.get(what, 'not read')}; {lack}")


def team_rows(view: TenantView, now: float) -> list[dict[str, Any]]:
    """As `gangway quotas` has them."""
    return [_row(team, now) for team in view.teams]


def _row(team: Team, now: float) -> dict[str, Any]:
    row = team.model_dump(by_alias=True, exclude={"waiting_since"})
    for amounts in row["resources"].values():
        amounts |= {
            key: int(amount) for key, amount in amounts.items() if amount and amount % 1 == 0 and amount < 2**53
        }
    waited = None if team.waiting_since is None else max(0, round(now - team.waiting_since, 1))
    return row | {"recentShare": None, "waitingSeconds": waited}


def _parsed(raw: kinds.Raw) -> TenantView:
    name = f"TenantView {raw['metadata'].get('namespace')}/{raw['metadata']['name']}"
    try:
        view = TenantView.model_validate(raw["status"])
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{name}: status.{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    conform(view.at, TIME, f"{name}: status.at")
    return view
