"""Keeps each namespace's TenantView true, in rounds that the engine's timers drive a little at a time."""

import math
from collections.abc import Hashable, Iterator
from itertools import islice

from extender.engine.effects import Create, Outcome, Result, Write, WriteStatus
from extender.engine.engine import Engine
from extender.engine.reports.node_kinds import node_kinds
from extender.engine.reports.tenants import tenant_views
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.objects.kinds import TENANT_VIEWS, Raw, Ref
from extender.objects.pods import Pod, format_time
from extender.objects.quantity import is_device
from extender.objects.tenant_views import Nodes, TenantView

_LOOK_SECONDS = 2
_GAP_SECONDS = 10  # between rounds, and so between two changes of one view
_GAP_PER_SECOND_OF_WORK = 4
_REFRESH_SECONDS = 300  # start times and failed writes are looked at again, although nothing has changed
_LONGEST_PAUSE_SECONDS = 600
_WRITES_PER_ROUND = 50
_STEPS_AT_A_TIME = 8
_STEP_PAUSE_SECONDS = 0.01


class TenantViews:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._parts = engine, engine.parts
        self._name = min(engine.config.scheduler_names)  # so that two installations have a view each
        self._pod_changes = self._waits = 0
        self._nodes: tuple[int, list[Nodes]] = (-1, [])
        self._reset()
        hooks = engine.parts.hooks
        hooks.activated.append(lambda: self._look_in(_LOOK_SECONDS))
        hooks.reset.append(self._reset)
        hooks.pod_changed.append(self._pod_changed)
        hooks.waits.append(self._note_wait)
        hooks.object_changed[TENANT_VIEWS].append(self._fill_new_views)

    def _reset(self) -> None:
        self._round: Iterator[None] | None = None
        self._seen: Hashable = None
        self._began = self._rest_until = -math.inf
        self._tried_at: dict[str, float] = {}
        self._unfilled: dict[str, Raw] = {}
        self._failures = 0

    def _pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        self._pod_changes += bool((pod := new or old) and self._parts.gangs.is_ours(pod))

    def _note_wait(self, *_: object) -> None:
        self._waits += 1

    def _look_in(self, seconds: float) -> None:
        self._parts.timers.at("tenant views", self._parts.timers.now() + seconds, self._look)

    def _look(self) -> None:
        now = self._parts.timers.now()
        if self._round is None and self._is_due(now):
            self._round, self._began, self._seen = self._publish(), now, self._state()
        if self._round and len(list(islice(self._round, _STEPS_AT_A_TIME))) < _STEPS_AT_A_TIME:
            self._round = None
            self._rest_until = now + max(_GAP_SECONDS, _GAP_PER_SECOND_OF_WORK * (now - self._began))
        self._look_in(_STEP_PAUSE_SECONDS if self._round else _LOOK_SECONDS)

    def _is_due(self, now: float) -> bool:
        cluster = self._parts.cluster
        is_used = self._pod_changes or cluster.quotas.active or cluster.tenant_views
        if not is_used or TENANT_VIEWS in cluster.unread or self._parts.work.status_throttle.is_on:
            return False
        pause = backoff(self._failures, _GAP_SECONDS, _LONGEST_PAUSE_SECONDS) if self._is_in_vain else 0
        is_outdated = self._seen != self._state() or now >= self._began + _REFRESH_SECONDS
        return is_outdated and now >= self._rest_until + pause

    @property
    def _is_in_vain(self) -> bool:
        """As without the CRD, or the right to write."""
        return self._failures > 0 and not self._parts.cluster.tenant_views

    def _state(self) -> Hashable:
        cluster = self._parts.cluster
        changes = (cluster.ledger.changes, cluster.nodes.version, cluster.quotas.version, cluster.quotas.changes)
        return (*changes, self._pod_changes, self._waits, len(cluster.tenant_views))

    def _publish(self) -> Iterator[None]:
        cluster = self._parts.cluster
        views = yield from tenant_views(self._engine, [key[0] for key in cluster.tenant_views if key[1] == self._name])
        if views and self._nodes[0] != (version := cluster.nodes.version):
            devices = list(filter(is_device, self._parts.shares.capacities()))
            self._nodes = (version, (yield from node_kinds(list(cluster.nodes), devices)))
        self._tried_at = {namespace: self._tried_at.get(namespace, 0) for namespace in views}
        self._unfilled.clear()
        left = 1 if self._is_in_vain else _WRITES_PER_ROUND
        for namespace in sorted(views, key=self._tried_at.__getitem__):
            views[namespace].nodes = self._nodes[1]
            left -= self._write(namespace, views[namespace])
            if not left:
                self._seen = None  # the rest go first in the next round
                return
            yield None

    def _write(self, namespace: str, view: TenantView) -> bool:
        cluster, now = self._parts.cluster, self._parts.timers.now()
        if cluster.namespaces.labels and ("", namespace) not in cluster.namespaces.labels:
            return False
        shown, status = cluster.tenant_views.get((namespace, self._name)), view.as_status() | {"at": format_time(now)}
        if shown and shown.status | {"at": status["at"]} == status:
            return False
        self._tried_at[namespace] = now
        if shown:
            self._send(WriteStatus(shown.ref, status, first=not shown.status))
            return True
        self._unfilled[namespace] = status
        body = {"apiVersion": TENANT_VIEWS.api_version, "kind": TENANT_VIEWS.name}
        body_named = {**body, "metadata": {"namespace": namespace, "name": self._name}}
        self._send(Create(Ref(TENANT_VIEWS, namespace, self._name, ""), body_named))
        return True

    def _fill_new_views(self) -> None:
        """An object is made without its status, and writing that takes its UID, which the watch brings."""
        for namespace in list(self._unfilled):
            if shown := self._parts.cluster.tenant_views.get((namespace, self._name)):
                self._send(WriteStatus(shown.ref, self._unfilled.pop(namespace), first=True))

    def _send(self, write: Write) -> None:
        self._parts.outbox.write(write, self._written)

    def _written(self, outcome: Outcome) -> None:
        self._failures = 0 if outcome.result is Result.DONE else self._failures + 1
        if outcome.result in (Result.FAILED, Result.UNKNOWN):
            self._seen = None
