"""The rights that the service cannot do without."""

from collections.abc import Iterable
from typing import NamedTuple

from extender.config import Config
from extender.objects.kinds import CUSTOM_GROUP_KINDS, Kind


class Permission(NamedTuple):
    verb: str
    resource: str  # with its subresource, as in `pods/binding`
    group: str = ""

    def __str__(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        return f"{self.verb} {resource}{'.' if self.group else ''}{self.group}{slash}{subresource}"


def needed_permissions(config: Config, kinds: Iterable[Kind]) -> list[Permission]:
    needed = [
        Permission("get", "pods"),
        Permission("create", "pods/binding"),
        Permission("patch", "pods"),
        Permission("patch", "pods/status"),
        Permission("create", "events"),
    ]
    if config.may_restart_gangs or config.gangs.evict_partly_bound:
        needed.append(Permission("create", "pods/eviction"))
    for kind in kinds:
        if not kind.advisory:
            needed += [Permission(verb, kind.plural, kind.group) for verb in ("list", "watch")]
        if kind in CUSTOM_GROUP_KINDS:
            needed += [Permission("patch", name, kind.group) for name in (kind.plural, f"{kind.plural}/status")]
    return needed
