"""A cluster in memory behind the model scheduler, with parts to plug in."""

from collections import Counter, deque

from extender.config import parse_config
from extender.engine.effects import Answer
from extender.engine.engine import Engine
from extender.engine.reports.gangs import gang_report
from extender.memory import objects
from extender.objects import kinds
from extender.simulate.scheduler import STOPPED, ModelScheduler
from tests.kit.reference.objects import is_terminating, name_of

_WAKEFUL_SECONDS = 6
_KNOWN = (*reversed(kinds.CORE_KINDS), *reversed(kinds.QUOTA_KINDS), kinds.BUDGETS)
DRA_KINDS = (kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES, kinds.CLAIM_TEMPLATES, kinds.RESOURCE_CLAIMS)
KINDS = {kind.name: kind for kind in (*_KNOWN, *DRA_KINDS)}


class Model(ModelScheduler):
    """Set `apply` to fail writes, and the two `_stalled` flags to delay the watch or the writes.

    Each kind has a watch of its own: the events of the one that is `lagging` are held back.
    """

    watch_stalled = writes_stalled = False
    lagging = None
    longest_backoff = 1  # after an error; it doubles from a second
    dozes = False  # then the engine's timers fire a little late in a long silence, so that hours cost little
    filters = None  # in place of Gangway's own
    devices = None  # the part that allocates them before it calls bind

    def __init__(self, config=None, **nodes):
        self.parts, self._errors, self._busy_at = [], Counter(), 0
        super().__init__(parse_config(config or {}))
        for name, gpus in nodes.items():
            self.add(objects.node(name, gpus))

    def plug(self, part):
        self.parts.append(part)
        part.engine_started()
        return part

    def start_extender(self):
        self.engine = Engine(self.config, self.clock)
        for part in self.parts:
            part.engine_started()
        self.relist()
        self.engine.activate()

    def restart_extender(self):
        """Kill the engine, with its calls and unsent writes, and start a new one."""
        self.unwritten.clear()
        for call in list(self.calls):
            self._answered(Answer(call, "connection reset"))
        self.start_extender()

    def restart_scheduler(self):
        for call in list(self.calls):
            self.engine.call_dropped(call)
            super()._answered(Answer(call, STOPPED))  # it is killed, so no plugin cleans up
        self._wake_all()

    def wake(self, wanted=lambda raw: True):
        """Those of the refused pods that are wanted."""
        for raw in self.api.objects(kinds.PODS) if self._asleep else ():
            if raw["metadata"]["uid"] in self._asleep and wanted(raw):
                self._wake(raw["metadata"]["uid"])

    def pass_over(self, pod):
        """It is not even tried, and gets no condition."""
        self._asleep[pod.uid] = False

    def fail_with_error(self, pod, message):
        self._failed(pod, message, asleep=None)

    def is_nominee(self, uid):
        return uid in self._nominees

    def feasible(self, pod):
        return self.filters.feasible(pod) if self.filters else super().feasible(pod)

    def step(self):
        for part in self.parts:
            part.before_step()
        if super().step() or any(part.step() for part in self.parts):
            return True
        for part in () if self.unwatched or self.unwritten else self.parts:
            part.at_rest()
        return False

    def write_one(self):
        write, self._busy_at = self.unwritten[0], self.clock.now
        for part in self.parts:
            part.before_write(write)
        super().write_one()
        for part in self.parts:
            part.after_write(write)

    def _deadlines(self):
        engine, *others = super()._deadlines()
        if engine and self.dozes and (silence := self.clock.now - self._busy_at) > _WAKEFUL_SECONDS:
            engine = max(engine, self.clock.now + silence / 2)
        return [engine, *others, *(part.due() for part in self.parts)]

    def _observe(self):
        while changes := list(self.api.changes):
            super()._observe()
            self._busy_at = self.clock.now
            for part in self.parts:
                part.observe(changes)

    def _deliver_watch(self):
        if self.watch_stalled or not self.unwatched:
            return False
        late = [change for change in self.unwatched if change[0] == self.lagging]
        self.unwatched = deque(change for change in self.unwatched if change[0] != self.lagging)
        delivered = super()._deliver_watch()
        self.unwatched += late
        return delivered

    def _send_write(self):
        return not self.writes_stalled and super()._send_write()

    def _schedule_one(self):
        return bool(self.devices and self.devices.send_bind_call()) or super()._schedule_one()

    def _schedule(self, pod):
        if all(part.pre_filter(pod) for part in self.parts):
            super()._schedule(pod)

    def _bind(self, call, pod, node):
        (self.devices.pre_bind if self.devices else super()._bind)(call, pod, node)

    def _answered(self, answer):
        for part in self.parts if answer.call in self.calls else ():
            part.answered(self.calls[answer.call][0], answer.error)
        super()._answered(answer)

    def _failed(self, pod, message, *, asleep, **options):
        super()._failed(pod, message, asleep=asleep, **options)
        if asleep is None and pod.uid in self._backoff:
            self._backoff[pod.uid] = self.clock.now + min(2 ** self._errors[pod.uid], self.longest_backoff)
            self._errors[pod.uid] += 1
        for part in self.parts if asleep is not None else ():
            part.post_filter(pod, by_extender=asleep)

    def add(self, *raws, kind=None):
        for raw in raws:
            self.api.create(kind or KINDS[raw["kind"]], raw)
        self.settle()

    def gang(self, name, gpus, minimum=None, group=None, **spec):
        """A PodGroup and one pod for each entry of `gpus`, named a1, a2, ..."""
        members = [objects.pod(f"{name}{n}", count, group=name, **spec) for n, count in enumerate(gpus, 1)]
        self.add(objects.pod_group(name, minimum or len(gpus), **(group or {})), *members)

    def run(self, name, gpus, node, **spec):
        self.add({**objects.pod(name, gpus, nodeName=node, **spec), "status": {"phase": "Running"}})

    def remove(self, *names, kind=kinds.PODS):
        for name in names:
            self.api.delete(kind, "default", name)
        self.settle()

    def patch(self, name, patch, kind=kinds.PODS):
        self.api.update(kind, "default", name, patch)
        self.settle()

    def phase(self, phase, *names):
        for name in names:
            self.patch(name, {"status": {"phase": phase}})

    def get(self, name, kind=kinds.PODS):
        return self.api.get(kind, "default", name)

    def group(self, name):
        return self.get(name, kinds.POD_GROUPS)

    def bound(self, prefix=""):
        pods = self.api.objects(kinds.PODS)
        placed = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in pods}
        return {name: node for name, node in placed.items() if node and name.startswith(prefix)}

    def per_node(self, prefix=""):
        return dict(Counter(self.bound(prefix).values()))

    def report(self, name):
        return gang_report(self.engine, "default", name)

    def reason(self, name):
        return self.report(name)["reason"]

    def failure(self, name):
        return self.failures.get(self.get(name)["metadata"]["uid"], "")

    def events(self, reason=None):
        return [event for event in self.api.events if reason in (None, event.reason)]

    def terminating(self):
        return sorted(map(name_of, filter(is_terminating, self.api.objects(kinds.PODS))))

    def nominations(self):
        """Of pods with no node. A wake can cross a Binding, and the scheduler ignores what that leaves behind."""
        pods = [p for p in self.api.objects(kinds.PODS) if not p["spec"].get("nodeName")]
        return {p["metadata"]["name"]: n for p in pods if (n := p.get("status", {}).get("nominatedNodeName"))}

    @property
    def holds(self):
        return list(self.engine.parts.cluster.ledger.holds)
