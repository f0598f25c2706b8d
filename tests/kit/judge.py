"""Judges the engine's Bindings and evictions, and what it leaves waiting, by rules that share no code with it."""

import json
from collections import defaultdict
from itertools import combinations

from extender.engine.effects import Annotate, Bind, Evict, Result
from extender.memory.objects import GROUP_LABEL
from extender.objects import kinds
from tests.kit.reference.objects import labels_of, name_of, selects
from tests.kit.reference_model import FILTERED_BY, ReferenceModel, require
from tests.kit.what_if import World, gates_of, group_of, is_live, on, phase_of, priority_of, takes_room, uid_of


def draws_on(budget, raw):
    """The storms' pods are ready as soon as they run."""
    return phase_of(raw) == "Running" and is_live(raw) and selects(budget["spec"]["selector"], labels_of(raw))


class Judged(ReferenceModel):
    """Each write is judged as the engine emits it, by what the engine has been told up to then."""

    def __init__(self, config):
        self.ran = defaultdict(set)  # by group: members sent to a node since it last had none bound
        self.succeeded = defaultdict(set)
        self.doomed = set()  # victims that have been recorded
        self._accepted_in = {}  # by pod: the cluster and the assumed pods when the scheduler last filtered for it
        super().__init__(config)

    def feasible(self, pod):
        self._accepted_in[pod.uid] = (self.world(), self.assumed())
        return super().feasible(pod)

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
            if isinstance(effect, Bind) and not effect.dry_run:
                self._judge_binding(effect)
            elif isinstance(effect, Annotate) and effect.annotations.get("gangway.dev/victims"):
                self._judge_victims(effect)
            elif isinstance(effect, Evict) and not self.config.gangs.evict_partly_bound:
                require(effect.target.uid in self.doomed, f"no harm: {effect.target} is no recorded victim")
            write(effect, then)

        def on_finished(effect, outcome):
            if isinstance(effect, Bind) and not effect.dry_run and outcome.result is not Result.DONE:
                self.sent.pop(effect.target.uid, None)
            finished(effect, outcome)

        engine.put, engine.delete, engine.filter, engine.finished = on_put, on_delete, on_filter, on_finished
        engine.parts.outbox.write = on_write

    def _known_world(self):
        pods = [on(raw["spec"].get("nodeName", self.sent.get(uid)), raw) for uid, raw in self.told[kinds.PODS].items()]
        return World([*pods, *(raw for kind in FILTERED_BY if kind != kinds.PODS for raw in self.told[kind].values())])

    def _known_group(self, name):
        groups = {name_of(raw): raw for raw in self.told[kinds.POD_GROUPS].values()}
        require(name in groups, "all or nothing: a member was bound without its group")
        return groups[name]

    def _minimum(self, group):
        return self._known_group(group)["spec"]["minMember"] - len(self.succeeded[group])

    def _judge_binding(self, bind):
        uid, world = bind.target.uid, self._known_world()
        raw, node = self.told[kinds.PODS][uid], world.get("Node", bind.node)
        has_room = node and world.without({uid}).allows(raw, node, ["NodeUnschedulable", "NodeResourcesFit"])
        require(has_room, f"never overbook a node: {name_of(raw)} on {bind.node}")
        self.sent[uid] = bind.node
        if group := group_of(raw):
            accepted = {pod.uid: at for pod, at in self.calls.values() if pod.labels.get(GROUP_LABEL) == group}
            ran = self.ran[group]
            require(len({*accepted, *ran}) >= self._minimum(group) or "started" in ran, f"all or nothing: {group}")
            ran.add(uid)
            if len(ran) >= self._minimum(group):  # a minimum that is raised later does not undo the start
                ran.add("started")
            feasible = self._was_feasible(raw, node, accepted) or self._is_feasible(raw, node, accepted, world)
            require(feasible, f"every Binding is feasible: {name_of(raw)} on {bind.node}")

    def _was_feasible(self, raw, node, accepted):
        """When the scheduler chose the node, leaving out the siblings that Gangway has turned away since.

        What others did after that moment can overtake any scheduler.
        """
        world, assumed = self._accepted_in[uid_of(raw)]

        def stands(other):
            now = self.told[kinds.PODS].get(uid_of(other))
            if group_of(other) != group_of(raw) or not now or not is_live(now):
                return True
            places = (accepted.get(uid_of(other)), self.sent.get(uid_of(other)), now["spec"].get("nodeName"))
            return other["spec"]["nodeName"] in places

        return world.plus(list(filter(stands, assumed))).allows(raw, world.get("Node", name_of(node)))

    def _is_feasible(self, raw, node, accepted, world):
        """Beside its siblings. A spread need hold only in some order of placing them."""
        unbound = [each for each in world.all("Pod") if uid_of(each) in accepted and not takes_room(each)]
        world = world.plus([on(accepted[uid_of(each)], each) for each in unbound]).without({uid_of(raw)})
        later = (uids for size in range(len(accepted) + 1) for uids in combinations(accepted, size))
        return world.allows(raw, node, ["NodePorts", "InterPodAffinity", "VolumeBinding"]) and any(
            world.without(uids).allows(raw, node, ["PodTopologySpread"]) for uids in later
        )

    def _judge_victims(self, record):
        uids = set(json.loads(record.annotations["gangway.dev/victims"])["victims"])
        victims, name = [self.told[kinds.PODS][uid] for uid in uids], record.target.name
        world = self._known_world()
        lone = self.told[kinds.PODS][record.target.uid] if record.target.kind == kinds.PODS else None
        preemptors = [lone] if lone else [raw for raw in world.all("Pod") if group_of(raw) == name and is_live(raw)]
        priority = max(map(priority_of, preemptors))
        require(all(priority_of(raw) < priority for raw in victims), "no harm: a victim was not of lower priority")
        for budget in self.told[kinds.BUDGETS].values():
            drawn = sum(draws_on(budget, raw) for raw in victims)
            require(drawn <= budget["status"]["disruptionsAllowed"], "no harm: a budget was broken")

        after = world.without(uids | {uid_of(raw) for raw in world.all("Pod") if not is_live(raw)})
        # Another gang's victims may be about to leave, or that gang may have given up.
        others = [uid_of(raw) for raw in after.all("Pod") if uid_of(raw) in self.doomed]
        futures = [after.without(gone) for size in range(len(others) + 1) for gone in combinations(others, size)]
        for theirs in set(map(group_of, victims)) - {None}:
            left = [
                sum(group_of(raw) == theirs and bool(takes_room(raw)) for raw in each.all("Pod")) for each in futures
            ]
            whole = 0 in left or max(left) >= self._minimum(theirs)
            require(whole, f"no harm: the victim gang {theirs} was left below its minimum")
        starts = (
            each.fits_somewhere(lone) if lone else self._could_start(self._known_group(name), each) for each in futures
        )
        require(any(starts), f"no harm: {name} evicts for nothing")
        self.doomed |= uids

    def _could_start(self, group, world):
        bound, waiting = world.members(group)
        # A gang that has started takes its replacements one by one.
        needed = 1 if "started" in self.ran[name_of(group)] else max(1, self._minimum(name_of(group)) - len(bound))
        has_run = bound or self.succeeded[name_of(group)]
        return (has_run or world.has_min_resources(group, world.all("Node"))) and any(
            world.can_place(waiting, needed, nodes) for nodes in world.domains(group)
        )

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

    def stranded(self):
        """A pod or gang that waits although it would fit. While a claim keeps room, waiting is right."""
        if any(hold.kind == "claim" for hold in self.holds):
            return None
        world = self.world()
        for raw in filter(is_live, world.all("Pod")):
            if not (takes_room(raw) or group_of(raw) or gates_of(raw)) and world.fits_somewhere(raw):
                return name_of(raw)
        for group in self.api.objects(kinds.POD_GROUPS):
            name, waiting = name_of(group), world.members(group)[1]
            if self.would_start(group, world):
                return name
            require(not waiting or self.reason(name) or self.report(name)["bound"], f"{name} waits with no reason")
        return None

    def would_start(self, group, world):
        bound, waiting = world.members(group)
        needed = max(1, group["spec"]["minMember"] - len(bound))
        # An ungated member that needs a sibling placed first is refused by the scheduler, and no wake reaches it.
        reachable = [raw for raw in waiting if gates_of(raw) or world.fits_somewhere(raw)]
        return any(
            world.has_min_resources(group, nodes) and world.can_place(reachable, needed, nodes)
            for nodes in world.domains(group)
        )
