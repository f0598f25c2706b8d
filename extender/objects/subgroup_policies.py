"""What a Volcano PodGroup says of its shape: `networkTopology` and `subGroupPolicy`."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.selectors import Selector, label_selector, matches
from extender.objects.topology_marks import Closeness, level_named, level_of_tier


class Tier(NamedTuple):
    """The highest tier of the network that some pods may span."""

    number: int
    name: str
    is_hard: bool

    def closeness(self, levels: tuple[str, ...]) -> Closeness:
        if self.name:
            level = level_named(self.name, levels, "networkTopology", required=self.is_hard)
        else:
            level = level_of_tier(self.number, levels, "networkTopology", required=self.is_hard)
        return Closeness((level,)) if self.is_hard else Closeness((), level)


class SubgroupPolicy(NamedTuple):
    """Its pods form one subgroup for each combination of the values of `keys`."""

    name: str
    selector: Selector
    keys: tuple[str, ...]
    size: int
    least: int  # of its subgroups
    tier: Tier | None

    def values_of(self, labels: Mapping[str, str]) -> tuple[str, ...] | None:
        """None for a pod that it does not take."""
        values = tuple(labels.get(key, "") for key in self.keys)
        return values if (self.selector or self.keys) and all(values) and matches(self.selector, labels) else None


def parse_tier(raw: Raw | None) -> Tier | None:
    if not raw:
        return None
    return Tier(int(raw.get("highestTierAllowed") or 1), raw.get("highestTierName") or "", raw.get("mode") != "soft")


def parse_subgroup_policy(number: int, raw: Raw) -> SubgroupPolicy:
    return SubgroupPolicy(
        raw.get("name") or f"policy {number}",
        label_selector(raw.get("labelSelector") or {}),
        tuple(raw.get("matchLabelKeys") or ()),
        max(1, int(raw.get("subGroupSize") or 1)),
        max(0, int(raw.get("minSubGroups") or 0)),
        parse_tier(raw.get("networkTopology")),
    )
