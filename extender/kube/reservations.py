"""Writes a Reservation with a user's own credentials, so that RBAC decides who may."""

from extender.documents import InputError
from extender.kube.client import JSON_PATCH, ApiError, Client, path_of
from extender.objects.kinds import RESERVATIONS, Raw

_AS_GANGWAY = {"fieldManager": "gangway-reserve"}


async def write_reservation(client: Client, raw: Raw, old: Raw | None) -> None:
    """Creates it, or replaces the spec of `old`, whose labels and annotations stay."""
    name = raw["metadata"]["name"]
    try:
        if old is None:
            await client.request("POST", path_of(RESERVATIONS), raw, query=_AS_GANGWAY)
        else:
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": old["metadata"]["uid"]},
                {"op": "replace", "path": "/spec", "value": raw["spec"]},
            ]
            path = path_of(RESERVATIONS, name=name)
            await client.request("PATCH", path, patch, query=_AS_GANGWAY, content_type=JSON_PATCH)
    except ApiError as error:
        if error.status == 403:
            raise InputError(f"only administrators may write reservations: {error}") from None
        if error.status in (404, 409):
            raise InputError(f"reservation {name} was made or deleted meanwhile; run this again") from None
        raise
