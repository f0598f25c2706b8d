"""Warnings about `gangway.dev/` keys that have no effect, one for each key however many objects carry it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from extender.objects.annotations import unknown_keys
from extender.objects.kinds import Raw
from extender.objects.lifetimes import unreadable_marks
from extender.objects.reasons import Code, Reason, some_of
from extender.snapshot.survey import Owner

_MOST_WARNINGS = 20


def idle_keys(objects: Iterable[Raw], owners: Iterable[Owner] = ()) -> list[Reason]:
    """Of these pods and PodGroups, and of their owners."""
    warnings: dict[str, Reason] = {}
    carriers: defaultdict[str, list[str]] = defaultdict(list)
    for name, warning in _each_warning(objects, owners):
        warnings.setdefault(warning.text, warning)
        carriers[warning.text].append(name)
    return [
        replace(warning, text=f"{some_of(carriers[text], 1)}: {text}").noting(on=sorted(carriers[text]))
        for text, warning in list(warnings.items())[:_MOST_WARNINGS]
    ]


def _each_warning(objects: Iterable[Raw], owners: Iterable[Owner]) -> Iterator[tuple[str, Reason]]:
    for raw in objects:
        metadata = raw["metadata"]
        given, labels = metadata.get("annotations", {}), metadata.get("labels", ())
        if "gangway" not in " ".join((*given, *labels)).lower():  # as with most, and there may be very many
            continue
        for warning in unknown_keys(given) + unknown_keys(labels, as_labels=True) + unreadable_marks(given):
            yield (
                f"{'pod' if raw['kind'] == 'Pod' else raw['kind']} {metadata['namespace']}/{metadata['name']}",
                warning,
            )
    for owner in owners:
        for key in owner.misplaced:
            text = f"{key} has no effect on the {owner.name.kind} itself"
            warning = Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key}, "Move it to the pod template.")
            yield f"{owner.name.kind} {owner.namespace}/{owner.name.name}", warning
