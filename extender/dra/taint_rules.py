"""DeviceTaintRules: taints that an administrator puts on devices, which act like those that a driver publishes."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from extender.dra.slices import PublishedDevice, barring_taints
from extender.objects.kinds import Raw
from extender.objects.selectors import Taint

DeviceSelector = tuple[str | None, ...]
"""A driver, a pool and a device. None stands for any."""


class TaintRule(NamedTuple):
    selector: DeviceSelector | None
    taint: Taint

    def covers(self, pool: tuple[str, str]) -> bool:
        """Whether it may select a device of this driver's pool."""
        return self.selector is not None and self.selector[0] in (None, pool[0]) and self.selector[1] in (None, pool[1])


def parse_taint_rule(raw: Raw) -> TaintRule | None:
    """None if its taint keeps no pod off."""
    spec = raw.get("spec") or {}
    given = spec.get("deviceSelector")
    selector = None if given is None else tuple(given.get(key) for key in ("driver", "pool", "device"))
    return next((TaintRule(selector, taint) for taint in barring_taints([spec.get("taint") or {}])), None)


class TaintRules:
    def __init__(self) -> None:
        self.by_name: dict[str, TaintRule] = {}
        self._by_selector: dict[DeviceSelector | None, dict[str, Taint]] = {}

    @property
    def without_selector(self) -> list[str]:
        """By the API these select no device, but the scheduler's code up to 1.36 takes them to select all."""
        return sorted(self._by_selector.get(None, ()))

    def put(self, name: str, rule: TaintRule | None) -> None:
        if old := self.by_name.pop(name, None):
            del self._by_selector[old.selector][name]
            if not self._by_selector[old.selector]:
                del self._by_selector[old.selector]
        if rule:
            self.by_name[name], self._by_selector.setdefault(rule.selector, {})[name] = rule, rule.taint

    def on(self, device: PublishedDevice) -> Iterator[tuple[str, Taint]]:
        """The name and the taint of each rule that selects the device."""
        for selector in product(*((part, None) for part in device.id)):
            yield from self._by_selector.get(selector, {}).items()

    def applied_to(self, devices: list[PublishedDevice]) -> list[PublishedDevice]:
        return list(map(self._tainted, devices)) if self.by_name else devices

    def _tainted(self, device: PublishedDevice) -> PublishedDevice:
        more = [taint for _, taint in self.on(device)]
        return device._replace(taints=(*device.taints, *more)) if more else device
