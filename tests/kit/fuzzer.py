"""Random work and faults against the real engine, with a judge that shares no code with it."""

import json
import random
from collections import defaultdict
from itertools import combinations, count

from extender.cluster import kinds
from extender.engine.effects import Annotate, Bind, Evict, Outcome, Result
from extender.offline.objects import GPU, GROUP_LABEL, node, pod, pod_group
from tests.kit.model import Model


class Broken(AssertionError):
    """An invariant does not hold."""


def require(condition, invariant):
    if not condition:
        raise Broken(invariant)


def name_of(raw):
    return raw["metadata"]["name"]


def group_of(raw):
    return raw["metadata"].get("labels", {}).get(GROUP_LABEL)


def gpus_of(raw):
    return int(raw["spec"]["containers"][0]["resources"]["requests"].get(GPU, 0))


def phase_of(raw):
    return raw.get("status", {}).get("phase", "Pending")


def takes_room(raw):
    return raw["spec"].get("nodeName") and phase_of(raw) not in ("Succeeded", "Failed")


def is_live(raw):
    return phase_of(raw) not in ("Succeeded", "Failed") and "deletionTimestamp" not in raw["metadata"]


def free_gpus(nodes, pods):
    free = {
        name_of(n): int(n["status"]["allocatable"].get(GPU, 0)) for n in nodes if not n["spec"].get("unschedulable")
    }
    for raw in pods:
        if takes_room(raw) and raw["spec"]["nodeName"] in free:
            free[raw["spec"]["nodeName"]] -= gpus_of(raw)
    return free


def packs(sizes, free):
    if not sizes:
        return True
    first, *rest = sizes
    return any(packs(rest, [*free[:n], room - first, *free[n + 1 :]]) for n, room in enumerate(free) if room >= first)


class Judged(Model):
    """Each write is judged as the engine emits it, by what the engine has been told up to then."""

    def __init__(self, config):
        self.ran = defaultdict(set)  # by group: members sent to a node since it last had none bound
        self.succeeded = defaultdict(set)
        super().__init__(config)

    def relist(self):
        if not self.engine.active:
            self.told, self.sent = defaultdict(dict), {}
            self._listen(self.engine)
        listed = {(kind, raw["metadata"]["uid"]) for kind in self.told for raw in self.api.objects(kind)}
        for kind, objects in self.told.items():
            for uid in [uid for uid in objects if (kind, uid) not in listed]:
                del objects[uid]
        super().relist()

    def _listen(self, engine):
        put, delete, write, finished, filter_ = (
            engine.put,
            engine.delete,
            engine.parts.outbox.write,
            engine.finished,
            engine.filter,
        )

        def on_put(kind, raw):
            self.told[kind][raw["metadata"]["uid"]] = raw
            if kind == kinds.PODS and phase_of(raw) == "Succeeded":
                self.succeeded[group_of(raw)].add(raw["metadata"]["uid"])
            put(kind, raw)

        def on_delete(kind, raw):
            self.told[kind].pop(raw["metadata"]["uid"], None)
            delete(kind, raw)

        def on_filter(raw, names):
            self.told[kinds.PODS].setdefault(raw["metadata"]["uid"], raw)
            return filter_(raw, names)

        def on_write(effect, then):
            if isinstance(effect, Bind):
                self._judge_binding(effect)
            elif isinstance(effect, Annotate) and "gangway.dev/victims" in effect.annotations:
                self._judge_victims(effect)
            write(effect, then)

        def on_finished(effect, outcome):
            if isinstance(effect, Bind) and outcome.result is not Result.DONE:
                del self.sent[effect.target.uid]
            finished(effect, outcome)

        engine.put, engine.delete, engine.filter, engine.finished = on_put, on_delete, on_filter, on_finished
        engine.parts.outbox.write = on_write

    def _known_pods(self):
        return [
            {**raw, "spec": {"nodeName": self.sent.get(uid), **raw["spec"]}}
            for uid, raw in self.told[kinds.PODS].items()
        ]

    def _minimum(self, group):
        groups = {name_of(raw): raw for raw in self.told[kinds.POD_GROUPS].values()}
        require(group in groups, "all or nothing: a member was bound without its group")
        return groups[group]["spec"]["minMember"] - len(self.succeeded[group])

    def _judge_binding(self, bind):
        uid = bind.target.uid
        raw = self.told[kinds.PODS][uid]
        free = free_gpus(self.told[kinds.NODES].values(), self._known_pods())
        require(bind.node in free and (not gpus_of(raw) or free[bind.node] >= gpus_of(raw)), "never overbook a node")
        self.sent[uid] = bind.node
        if group := group_of(raw):
            accepted = {member.uid for member, _ in self.calls.values() if member.labels.get(GROUP_LABEL) == group}
            ran = self.ran[group]
            require(len(accepted | ran) >= self._minimum(group) or "started" in ran, "all or nothing")
            ran.add(uid)

    def _judge_victims(self, record):
        victims = json.loads(record.annotations["gangway.dev/victims"])["victims"]
        pods = self._known_pods()
        members = [raw for raw in pods if group_of(raw) == record.target.name and is_live(raw)]
        priority = max(raw["spec"]["priority"] for raw in members)
        staying = [raw for raw in pods if raw["metadata"]["uid"] not in victims and is_live(raw) and takes_room(raw)]
        for raw in (self.told[kinds.PODS][uid] for uid in victims):
            require(raw["spec"]["priority"] < priority, "no harm: a victim was not of lower priority")
            left = sum(group_of(other) == group_of(raw) for other in staying)
            if group_of(raw) and left:
                require(left >= self._minimum(group_of(raw)), "no harm: a victim gang was left below its minimum")

    def note_runs(self):
        """Call this when the engine has seen and done everything."""
        for group, ran in self.ran.items():
            bound = [
                raw
                for raw in self.api.objects(kinds.PODS)
                if group_of(raw) == group and takes_room(raw) and is_live(raw)
            ]
            if not bound:
                ran.clear()
            elif (raw := self.group(group)) and "at" in json.loads(
                raw["metadata"].get("annotations", {}).get("gangway.dev/started", "{}")
            ):
                ran.add("started")


class Fuzzer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        choice = self.random.choice
        config = {
            "scoring": {"pickNode": choice([True, False])},
            "gangs": {
                "timeoutSeconds": 10,
                "arrivalSeconds": choice([0, 2]),
                "evictPartlyBound": choice([True, False]),
            },
            "claims": {"afterSeconds": choice([5, 10**6])},
        }
        self.model = Judged(config)
        self.api = self.model.api
        self.api.eviction_grace = choice([0, 30])
        self.numbers = count()
        self.failure_rate = 0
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
        # In a quiet cluster no other event wakes a pod that was refused while its gang was incomplete.
        self.add_gang()
        self.calm_down()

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
            self.model.ran[name_of(group)] |= {"started"} if self.model.ran[name_of(group)] else set()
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
        """With the faults over, all that can start must start. Then make room, until nothing feasible is left."""
        model = self.model
        model.watch_stalled = model.writes_stalled = False
        self.failure_rate = 0
        for _ in range(30):
            for _ in range(10):
                self.finish_deletions()
                model.advance(40)
                if not self._stranded() and not model.calls and all(hold.kind == "claim" for hold in model.holds):
                    break
            require(not (stranded := self._stranded()), f"nothing waits in silence: {stranded} would fit")
            require(not model.calls and all(hold.kind == "claim" for hold in model.holds), "no deadlock: room is held")
            require(not model.nominations(), "no nomination outlives its hold")
            running = [raw for raw in self.api.objects(kinds.PODS) if takes_room(raw)]
            if not running:
                require(not model.holds, "no deadlock: a claim is left in an empty cluster")
                return
            for raw in running:
                self.api.delete(kinds.PODS, "default", name_of(raw))

    def _stranded(self):
        """A pod or gang that fits what is free. While a claim keeps room, not fitting is right."""
        if any(hold.kind == "claim" for hold in self.model.holds):
            return None
        free = [max(0, room) for room in self._free().values()]
        live = [raw for raw in self.api.objects(kinds.PODS) if is_live(raw)]
        for raw in live:
            if not takes_room(raw) and not group_of(raw) and packs([gpus_of(raw)], free):
                return name_of(raw)
        for group in self.api.objects(kinds.POD_GROUPS):
            members = [raw for raw in live if group_of(raw) == name_of(group)]
            waiting = [gpus_of(raw) for raw in members if not takes_room(raw)]
            needed = max(1, group["spec"]["minMember"] - (len(members) - len(waiting)))
            if any(packs(sizes, free) for sizes in combinations(waiting, needed)):
                return name_of(group)
            require(
                not waiting or self.model.reason(name_of(group)) or self.model.report(name_of(group))["bound"],
                "no reason",
            )
        return None

    def _free(self):
        return free_gpus(self.api.objects(kinds.NODES), self.api.objects(kinds.PODS))

    def _any(self, kind, wanted=bool):
        candidates = [raw for raw in self.api.objects(kind) if wanted(raw)]
        return self.random.choice(candidates) if candidates else None

    def _apply(self, write):
        if self.random.random() >= self.failure_rate:
            return self.api.apply(write)
        if self.random.random() < 0.5 and not isinstance(write, Evict):
            self.api.apply(write)
            return Outcome(Result.UNKNOWN, "the reply was lost")
        return Outcome(Result.FAILED, "500 or 429")
