"""The kubelets: they start bound pods, and end each when its work, its deadline or its grace period does."""

from datetime import UTC, datetime

from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.objects import dig, name_of, namespace_of
from tests.kit.reference.world import phase_of, takes_room, uid_of

_READY = {"type": "Ready", "status": "True"}


def seconds_of(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def timestamp_of(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Kubelet(Part):
    stalled = False

    def __init__(self, model):
        super().__init__(model)
        self.work_seconds = {}  # by a pod's name: how long it really runs, which only its owner knows
        self.reports = {}  # by node: the status that each new pod gets there, in place of running
        self._next = {}  # by UID: a time, the pod, and the phase that it then gets, or None if it then goes

    def observe(self, changes):
        for kind, raw, deleted in changes:
            if kind == kinds.PODS:
                self._next.pop(uid_of(raw), None)
                if not deleted and (events := self._events(raw)):
                    when, phase = min(events, key=lambda event: event[0])
                    self._next[uid_of(raw)] = when, raw, phase

    def _events(self, raw):
        leaves = raw["metadata"].get("deletionTimestamp")
        events = [(seconds_of(leaves), None)] if leaves else []
        if takes_room(raw) and phase_of(raw) == "Pending":
            return events if dig(raw, "status", "containerStatuses") else [(self.model.clock.now, "Running")]
        if takes_room(raw) and (started := dig(raw, "status", "startTime")):
            ends = {
                "Succeeded": self.work_seconds.get(name_of(raw)),
                "Failed": raw["spec"].get("activeDeadlineSeconds"),
            }
            events += [(seconds_of(started) + seconds, phase) for phase, seconds in ends.items() if seconds]
        return events

    def due(self):
        return None if self.stalled else min((when for when, _, _ in self._next.values()), default=None)

    def step(self):
        now = self.model.clock.now
        due = [] if self.stalled else [uid for uid, (when, _, _) in self._next.items() if when <= now]
        for _, raw, phase in map(self._next.pop, due):
            if phase is None:
                self.api.delete(kinds.PODS, namespace_of(raw), name_of(raw))
                continue
            status = {"phase": phase}
            if phase == "Running" and (report := self.reports.get(raw["spec"]["nodeName"])):
                status = report | {"startTime": timestamp_of(now)}
            elif phase == "Failed":
                status["reason"] = "DeadlineExceeded"
            elif phase == "Running":
                conditions = [*(dig(raw, "status", "conditions") or ()), _READY]
                status |= {"startTime": timestamp_of(now), "conditions": conditions}
            self.api.update(kinds.PODS, namespace_of(raw), name_of(raw), {"status": status})
        return bool(due)
