"""Reads the owners of pods: the well-known kinds, the kind that was asked about, and every kind that those name."""

import asyncio
from collections.abc import Iterable

from extender.kube.client import ApiError, Client, path_of
from extender.objects.kinds import Kind, Raw
from extender.objects.schema import FieldError
from extender.snapshot.owner_kinds import BUILT_IN, WELL_KNOWN, named_by
from extender.snapshot.owner_records import parse_owner
from extender.snapshot.survey import OwnerKind, Survey

_Found = tuple[OwnerKind, Kind]


async def read_owners(client: Client, survey: Survey, owned: Iterable[Raw], scopes: list[str], asked: str) -> None:
    """Each kind is listed in the first of the `scopes` that is allowed: a namespace, or "" for all."""
    catalogue = _Catalogue(client, (await _get(client, "/apis")).get("groups") or ())
    wanted = {(kind.group, kind.kind) for kind in WELL_KNOWN}
    wanted |= {named_by(each)[:2] for raw in owned for each in raw["metadata"].get("ownerReferences", ())}
    if asked and not any(kind.answers_to(asked) for kind in BUILT_IN):
        wanted |= {
            (kind.group, kind.kind) for kind, _ in await catalogue.of(catalogue.groups) if kind.answers_to(asked)
        }
    done: set[tuple[str, str]] = set()
    while wanted := wanted - done:
        done |= wanted
        found = [each for each in await catalogue.of({group for group, _ in wanted}) if _key(each) in wanted]
        await asyncio.gather(*(_list(client, survey, *each, scopes) for each in found))
        wanted = {name[:2] for owner in survey.owners for name in owner.owners}
    survey.owners.sort(key=lambda owner: (owner.namespace, owner.name))
    survey.owner_kinds.sort(key=lambda kind: (kind.group, kind.kind))


def _key(found: _Found) -> tuple[str, str]:
    return found[0].group, found[0].kind


class _Catalogue:
    """The namespaced kinds that the server has. Of the core group only the one controller: never Secrets."""

    def __init__(self, client: Client, groups: Iterable[Raw]) -> None:
        self._client = client
        self.groups = {group["name"]: [each["version"] for each in group["versions"]] for group in groups}
        self._kinds: dict[str, list[_Found]] = {}
        for kind in BUILT_IN:
            self._kinds.setdefault(kind.group, []).append((kind, Kind(kind.kind, kind.group, ("v1",), kind.names[0])))

    async def of(self, groups: Iterable[str]) -> list[_Found]:
        groups = list(groups)
        await asyncio.gather(*(self._discover(each) for each in groups if each not in self._kinds))
        return [found for group in groups for found in self._kinds[group]]

    async def _discover(self, group: str) -> None:
        """Not every kind of a group is in its preferred version, which comes first."""
        found: dict[str, _Found] = {}
        for version in self.groups.get(group, ()):
            for entry in (await _get(self._client, f"/apis/{group}/{version}")).get("resources") or ():
                kind, plural = entry["kind"], entry["name"]
                if entry.get("namespaced") and "/" not in plural and kind != "PodGroup":
                    spelled = OwnerKind(group=group, kind=kind, names=[plural, *(entry.get("shortNames") or ())])
                    found.setdefault(kind, (spelled, Kind(kind, group, (version,), plural)))
        self._kinds[group] = list(found.values())


async def _list(client: Client, survey: Survey, spelled: OwnerKind, kind: Kind, scopes: list[str]) -> None:
    read_in = None
    for scope in scopes:
        try:
            pages = client.pages(path_of(kind, scope))
            survey.owners.extend([parse_owner(spelled, raw) async for page in pages for raw in page["items"] or ()])
        except ApiError as error:
            _raise_if_fatal(error)
        except FieldError:
            break
        else:
            read_in = scope
            break
    survey.owner_kinds.append(spelled.model_copy(update={"read_in": read_in}))


async def _get(client: Client, path: str) -> Raw:
    """Empty if it is refused, as it is while an aggregated API is down."""
    try:
        return await client.get(path)
    except ApiError as error:
        _raise_if_fatal(error)
        return {}


def _raise_if_fatal(error: ApiError) -> None:
    if error.status in (0, 401):
        raise error
