"""Writes an Intervention with a user's own credentials, so that RBAC decides who may."""

from extender.documents import InputError
from extender.kube.client import JSON_PATCH, ApiError, Client, path_of
from extender.objects.kinds import INTERVENTIONS, Raw

_AS_GANGWAY = {"fieldManager": "gangway-intervene"}


async def write_intervention(client: Client, namespace: str, name: str, spec: Raw | None, *, exists: bool) -> None:
    """Creates it or replaces its spec. With no spec it is deleted."""
    path = path_of(INTERVENTIONS, namespace, name)
    try:
        if spec is None:
            await client.request("DELETE", path)
        elif exists:
            patch = [{"op": "replace", "path": "/spec", "value": spec}]
            await client.request("PATCH", path, patch, query=_AS_GANGWAY, content_type=JSON_PATCH)
        else:
            raw = {"apiVersion": INTERVENTIONS.api_version, "kind": INTERVENTIONS.name, "metadata": {"name": name}}
            await client.request("POST", path_of(INTERVENTIONS, namespace), raw | {"spec": spec}, query=_AS_GANGWAY)
    except ApiError as error:
        if error.status == 403:
            raise InputError(f"only administrators may hold, expedite or resume work: {error}") from None
        if error.status in (404, 409):
            raise InputError(f"{namespace}/{name} was changed meanwhile; run this again: {error}") from None
        raise
