"""The kinds of object that own pods, and how kubectl lets them be spelled."""

from extender.objects.kinds import Raw
from extender.snapshot.survey import OwnerKind, OwnerName
from extender.workloads import registry

# These are read even if they own nothing yet. Any other kind is read once something names it.
WELL_KNOWN = tuple(
    OwnerKind(group=each.kind.group, kind=each.kind.name, names=[each.kind.plural, *each.short_names])
    for each in registry.ALL
    if each.owns_pods
)
BUILT_IN = tuple(kind for kind in WELL_KNOWN if registry.named(kind.group, kind.kind).is_built_in)
_BUILT_IN = {(kind.group, kind.kind) for kind in BUILT_IN}
_GROUP_OF = {kind.kind: kind.group for kind in BUILT_IN}


def named_by(reference: Raw) -> OwnerName:
    """From an owner reference, or an event's object."""
    kind, version = reference.get("kind", ""), reference.get("apiVersion")
    group = version.rpartition("/")[0] if version else _GROUP_OF.get(kind, "")
    return OwnerName(group, kind, reference.get("name", ""))


def is_built_in(name: OwnerName) -> bool:
    return (name.group, name.kind) in _BUILT_IN
