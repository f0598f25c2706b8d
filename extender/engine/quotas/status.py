"""Keeps each ElasticQuota's `status.used` true. Koordinator's quotas and Volcano's Queues have writers of their own."""

from dataclasses import dataclass
from functools import partial

from extender.engine.effects import Outcome, Result, WriteStatus
from extender.engine.env import Part
from extender.gangs.attempt import backoff
from extender.objects import kinds
from extender.objects.quantity import exact_quantity
from extender.quotas.charges import resource_of
from extender.quotas.tree import Amounts

_GAP_SECONDS = 1  # a gang's pods come and go within about this, and cost one write
_WRITES_PER_GAP = 50
_QUOTAS_PER_STEP = 200
_LONGEST_PAUSE_SECONDS = 3600
_LONGEST_RETRY_SECONDS = 60


@dataclass(slots=True)
class _Written:
    uid: str
    used: Amounts | None = None
    under_way: bool = False
    repeats: int = 0  # of the same figures, because a write failed or somebody undid it
    not_before: float = 0


@dataclass(eq=False)
class QuotaStatus(Part):
    def __post_init__(self) -> None:
        self._quotas = self.cluster.quotas
        self._written: dict[str, _Written] = {}

    def reset(self) -> None:
        self._written.clear()
        self._quotas.to_publish.update(dict.fromkeys(each.quota.name for each in self._quotas.objects.values()))

    def step(self) -> bool:
        if is_due := bool(self._quotas.to_publish) and "quota status" not in self.timers:
            self.timers.at("quota status", self.timers.now() + _GAP_SECONDS, self._publish_some)
        return is_due

    def _publish_some(self) -> None:
        objects, due, writes = self._quotas.directory.objects, self._quotas.to_publish, 0
        for _ in range(min(_QUOTAS_PER_STEP, len(due))):
            del due[name := next(iter(due))]
            if name not in objects or objects[name].ref.kind != kinds.ELASTIC_QUOTAS:
                self._written.pop(name, None)
            elif (writes := writes + self._publish(name)) == _WRITES_PER_GAP:
                return

    def _publish(self, name: str) -> bool:
        quotas, now = self._quotas, self.timers.now()
        ref, quota = quotas.directory.objects[name].ref, quotas.tree.path(name)[0]
        shown = quotas.objects[ref.kind, (ref.namespace, ref.name)].used
        used = {resource: quotas.bound.of(quota, resource) for resource in sorted({*quota.min, *quota.max})}
        if name not in self._written or self._written[name].uid != ref.uid:
            self._written[name] = _Written(ref.uid)
        written = self._written[name]
        if written.under_way or (shown or {}) == used:
            return False
        if used != written.used:
            written.repeats = 0
        elif now < written.not_before:
            self._again_at(name, written.not_before)
            return False
        else:
            written.repeats += 1
        written.used, written.under_way = used, True
        status = {
            "used": {resource: exact_quantity(resource_of(resource), amount) for resource, amount in used.items()}
        }
        self.outbox.write(WriteStatus(ref, status, first=shown is None), partial(self._answered, name, written))
        return True

    def _answered(self, name: str, written: _Written, outcome: Outcome) -> None:
        """scheduler-plugins' controller counts otherwise, and would answer each write of ours with one of its own."""
        longest = _LONGEST_PAUSE_SECONDS if outcome.result is Result.DONE else _LONGEST_RETRY_SECONDS
        written.under_way, written.not_before = False, self.timers.now() + backoff(written.repeats, 2, longest)
        self._quotas.to_publish[name] = None

    def _again_at(self, name: str, when: float) -> None:
        self.timers.by(("quota status", name), when, lambda: self._quotas.to_publish.setdefault(name))
