"""Random work and faults against the real engine, with a judge that shares no code with it."""

import random
from itertools import count

from extender.engine.effects import Evict, Outcome, Result
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from tests.kit.judge import Judged
from tests.kit.reference.objects import name_of
from tests.kit.reference_model import require
from tests.kit.what_if import free_gpus, gpus_of, group_of, is_live, takes_room

_QUIET_SECONDS = 120
_MOST_QUIET_WRITES_A_POD = 10


def packs(sizes, free):
    if not sizes:
        return True
    first, *rest = sizes
    return any(packs(rest, [*free[:n], room - first, *free[n + 1 :]]) for n, room in enumerate(free) if room >= first)


class Fuzzer:
    MODEL = Judged

    def __init__(self, seed, model=MODEL):
        self.random = random.Random(seed)
        choice = self.random.choice
        config = {
            "scoring": {"pickNode": choice([True, False])},
            "gangs": {
                "timeoutSeconds": 10,
                "arrivalSeconds": choice([0, 2]),
                "evictPartlyBound": choice([True, False]),
            },
            "preemption": {"victimWaitSeconds": 40},
            "claims": {"afterSeconds": choice([5, 10**6])},
        }
        self.model = model(config)
        self.api = self.model.api
        self.api.eviction_grace = choice([0, 30])
        self.numbers = count()
        self.failure_rate = self.writes = 0
        self.model.apply = self._apply
        for _ in range(3):
            self.add_node()

    def actions(self):
        """Each with its weight."""
        return {
            self.add_gang: 6, self.add_member: 3, self.add_lone_pod: 3, self.end_pod: 6, self.end_gang: 2,
            self.finish_deletions: 2, self.resize_group: 1, self.recreate_group: 1, self.add_node: 1,
            self.change_node: 2, self.intrude: 3, self.toggle_watch: 2, self.toggle_writes: 2, self.toggle_failures: 2,
            self.kill_extender: 2, self.model.restart_scheduler: 1, self.model.relist: 1, self.pass_time: 4,
        }  # fmt: skip

    def run(self, steps=60):
        actions = self.actions()
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
            # Stopping after a few steps lets the next fault strike in the middle of a hold or a commit.
            for _ in range(self.random.choice([1, 3, 6, 12, 25, 400])):
                if not self.model.step():
                    if not (self.model.watch_stalled or self.model.writes_stalled):
                        self.model.note_runs()
                    break
        self.calm_down()
        self.stay_quiet()
        self.drain()
        # In a quiet cluster no other event wakes a pod that was refused while its gang was incomplete.
        self.add_gang()
        self.drain()
        self.leave_nothing()

    def add_gang(self):
        name, size = f"g{next(self.numbers)}", self.random.randint(2, 4)
        gates = [{"name": "gangway.dev/gang"}] * (self.random.random() < 0.2)
        sizes, priority = self.random.choice([[1], [2], [0, 1, 3]]), self.random.choice([0, 0, 0, 5])
        objects = [(kinds.POD_GROUPS, pod_group(name, size - (self.random.random() < 0.3)))]
        for number in range(size):
            member = pod(
                f"{name}-{number}", self.random.choice(sizes), group=name, priority=priority, schedulingGates=gates
            )
            objects.append((kinds.PODS, member))
        self.random.shuffle(objects)
        for kind, raw in objects:
            self.api.create(kind, raw)
            for _ in range(self.random.choice([0, 0, 10])):
                self.model.step()

    def add_member(self):
        """A further member, or one made again under its old name."""
        if raw := self._any(kinds.PODS, group_of):
            name = self.random.choice([name_of(raw), f"{group_of(raw)}-more{next(self.numbers)}"])
            self.api.create(kinds.PODS, pod(name, gpus_of(raw), group=group_of(raw), priority=raw["spec"]["priority"]))

    def add_lone_pod(self):
        gpus, priority = self.random.randint(1, 2), self.random.choice([0, 0, 9])
        self.api.create(kinds.PODS, pod(f"lone{next(self.numbers)}", gpus, priority=priority))

    def end_pod(self):
        if raw := self._any(kinds.PODS, is_live):
            ending = self.random.choice(["delete", "terminate", "Failed", "Succeeded"]) if takes_room(raw) else "delete"
            if ending == "delete":
                self.api.delete(kinds.PODS, "default", name_of(raw))
            elif ending == "terminate":
                self.api.terminate("default", name_of(raw))
            else:
                self.api.update(kinds.PODS, "default", name_of(raw), {"status": {"phase": ending}})

    def end_gang(self):
        if group := self._any(kinds.POD_GROUPS):
            for raw in self.api.objects(kinds.PODS):
                if group_of(raw) == name_of(group):
                    self.api.delete(kinds.PODS, "default", name_of(raw))
            self.api.delete(kinds.POD_GROUPS, "default", name_of(group))

    def finish_deletions(self):
        for raw in self.api.objects(kinds.PODS):
            if "deletionTimestamp" in raw["metadata"]:
                self.api.delete(kinds.PODS, "default", name_of(raw))

    def resize_group(self):
        if group := self._any(kinds.POD_GROUPS):
            self.api.update(
                kinds.POD_GROUPS, "default", name_of(group), {"spec": {"minMember": self.random.randint(1, 4)}}
            )

    def recreate_group(self):
        if group := self._any(kinds.POD_GROUPS):
            self.api.delete(kinds.POD_GROUPS, "default", name_of(group))
            for _ in range(self.random.choice([0, 20])):
                self.model.step()
            self.api.create(kinds.POD_GROUPS, pod_group(name_of(group), group["spec"]["minMember"]))

    def add_node(self):
        if len(self.api.objects(kinds.NODES)) < 4:
            self.api.create(kinds.NODES, node(f"n{next(self.numbers)}", self.random.choice([2, 4])))

    def change_node(self):
        if raw := self._any(kinds.NODES):
            change = self.random.choice(["delete", "cordon", "resize", "resize"])
            if change == "delete":
                self.api.delete(kinds.NODES, "", name_of(raw))
            elif change == "cordon":
                self.api.update(
                    kinds.NODES, "", name_of(raw), {"spec": {"unschedulable": not raw["spec"].get("unschedulable")}}
                )
            else:
                self.api.update(
                    kinds.NODES, "", name_of(raw), {"status": {"allocatable": {GPU: str(self.random.randint(1, 4))}}}
                )

    def intrude(self):
        """Another scheduler, which knows nothing of holds, fills a node."""
        if free := [item for item in self._free().items() if item[1] > 0]:
            name, gpus = self.random.choice(free)
            self.api.create(
                kinds.PODS, pod(f"foreign{next(self.numbers)}", gpus, scheduler="other", nodeName=name, priority=0)
            )

    def toggle_watch(self):
        self.model.watch_stalled = self.random.random() < 0.35

    def toggle_writes(self):
        self.model.writes_stalled = self.random.random() < 0.35

    def toggle_failures(self):
        self.failure_rate = self.random.choice([0, 0, 0.3])

    def kill_extender(self):
        self.model.restart_extender()

    def pass_time(self):
        self.model.advance(self.random.choice([0.2, 1, 3, 12]))

    def calm_down(self):
        """With the faults over, all that can start must start."""
        model = self.model
        model.watch_stalled = model.writes_stalled = False
        self.failure_rate = 0
        for _ in range(30):
            self.finish_deletions()
            model.advance(15)
            held = model.calls or any(hold.kind != "claim" for hold in model.holds)
            if not held and not model.stranded():
                require(not model.nominations(), "no nomination outlives its hold")
                return
        require(not (stranded := model.stranded()), f"nothing waits in silence: {stranded} would fit")
        require(not held, "no deadlock: room is held")

    def stay_quiet(self):
        before = self.writes
        self.model.advance(_QUIET_SECONDS)
        writes, most = self.writes - before, _MOST_QUIET_WRITES_A_POD * len(self.api.objects(kinds.PODS))
        require(writes <= most, f"no spinning: {writes} writes in a quiet cluster")

    def drain(self):
        """End what runs, again and again, until nothing that can start is left."""
        self.calm_down()
        while running := list(filter(takes_room, self.api.objects(kinds.PODS))):
            for raw in running:
                self.api.delete(kinds.PODS, "default", name_of(raw))
            self.calm_down()
        require(not self.model.holds, "no deadlock: a claim is left in an empty cluster")

    def leave_nothing(self):
        """Once every pod is gone, nothing may be left of them."""
        model = self.model
        for kind in (kinds.PODS, kinds.POD_GROUPS):
            model.remove(*map(name_of, self.api.objects(kind)), kind=kind)
        model.advance(1000)
        parts = model.engine.parts
        used = parts.cluster.ledger.used
        require(not (model.holds or model.calls or list(parts.gangs) or len(parts.queue)), "no leak: a gang is left")
        require(not any(used[resource].any() for resource in used), "no leak: room is still counted as used")
        require(model.engine.next_deadline() is None, "no leak: a timer is left")

    def _free(self):
        return free_gpus(self.api.objects(kinds.NODES), self.api.objects(kinds.PODS))

    def _any(self, kind, wanted=bool):
        candidates = [raw for raw in self.api.objects(kind) if wanted(raw)]
        return self.random.choice(candidates) if candidates else None

    def _apply(self, write):
        self.writes += 1
        if self.random.random() >= self.failure_rate:
            return self.api.apply(write)
        if self.random.random() < 0.5 and not isinstance(write, Evict):
            self.api.apply(write)
            return Outcome(Result.UNKNOWN, "the reply was lost")
        return Outcome(Result.FAILED, "500 or 429")
