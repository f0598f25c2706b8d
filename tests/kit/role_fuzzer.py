"""The storms again, on gangs whose roles have minimums, and some of them a rack for each role."""

import json
from collections import Counter
from itertools import combinations, product

from extender.memory.objects import GROUP_LABEL, node, pod, pod_group
from extender.objects import kinds
from tests.kit.fuzzer import Fuzzer
from tests.kit.judge import Judged
from tests.kit.reference.objects import labels_of, name_of
from tests.kit.reference_model import require
from tests.kit.what_if import gpus_of, group_of, on, uid_of

ROLE, MINIMUMS = "gangway.dev/role", "gangway.dev/role-min-member"
RACK_EACH = {"gangway.dev/required-topology": "rack", "gangway.dev/topology-per": "role"}


def role_of(raw):
    return labels_of(raw).get(ROLE)


def minimums_of(group):
    entries = (entry.split("=") for entry in group["metadata"]["annotations"][MINIMUMS].split(","))
    return Counter({role: int(number) for role, number in entries})


def wants_racks(group):
    return RACK_EACH.items() <= group["metadata"]["annotations"].items()


def racks_of(world, pods, role):
    hosts = (world.get("Node", raw["spec"]["nodeName"]) for raw in pods if role_of(raw) == role)
    return {labels_of(host)["rack"] for host in hosts if host}


class RolesJudged(Judged):
    def __init__(self, config):
        self._roles = {}  # by UID
        self._had_every_role = set()  # groups, since they last had none bound
        super().__init__(config)

    def _count(self, uids):
        self._roles |= {uid: role_of(raw) for uid, raw in self.told[kinds.PODS].items()}
        return Counter(self._roles.get(uid) for uid in set(uids))

    def _minimum(self, group):
        """The roles' together raise it."""
        raw = self._known_group(group)
        return max(raw["spec"]["minMember"], minimums_of(raw).total()) - len(self.succeeded[group])

    def _judge_binding(self, bind):
        raw, world = self.told[kinds.PODS][bind.target.uid], self._known_world()
        if name := group_of(raw):
            group, done = self._known_group(name), self.ran[name] | self.succeeded[name]
            accepted = {each.uid for each, _ in self.calls.values() if each.labels.get(GROUP_LABEL) == name}
            if name not in self._had_every_role:
                require(minimums_of(group) <= self._count(done | accepted), f"every role or nothing: {name}")
            if minimums_of(group) <= self._count({*done, uid_of(raw)}):
                self._had_every_role.add(name)
            racks = racks_of(world, world.members(group)[0], role_of(raw))
            own = racks_of(world, [on(bind.node, raw)], role_of(raw))
            require(not (wants_racks(group) and racks) or own <= racks, f"a rack for each role: {name_of(raw)}")
        super()._judge_binding(bind)

    def _judge_victims(self, record):
        uids = set(json.loads(record.annotations["gangway.dev/victims"])["victims"])
        world = self._known_world()
        for name in {group_of(self.told[kinds.PODS][uid]) for uid in uids} - {None}:
            group = self._known_group(name)
            before = {uid_of(raw) for raw in world.members(group)[0]}
            # Other gangs' victims may be about to leave, or those gangs may have given up.
            if before - uids - self.doomed and minimums_of(group) <= self._count(before):
                kept = self._count((before - uids) | self.succeeded[name])
                require(minimums_of(group) <= kept, f"no harm: the victim gang {name} was left without a role")
        super()._judge_victims(record)

    def _could_start(self, group, world):
        name = name_of(group)
        if name in self._had_every_role:
            return super()._could_start(group, world)
        return self._can_start(group, world, world.members(group)[1], self._count(self.succeeded[name]))

    def _can_start(self, group, world, waiting, succeeded):
        bound = world.members(group)[0]
        short = minimums_of(group) - Counter(map(role_of, bound)) - succeeded
        needed = max(1, short.total(), group["spec"]["minMember"] - len(bound) - succeeded.total())
        enough = (some for some in combinations(waiting, needed) if short <= Counter(map(role_of, some)))
        return any(self._fit(group, world, some) for some in enough)

    def _fit(self, group, world, pods):
        if not wants_racks(group):
            return world.can_place(list(pods), len(pods), world.all("Node"))
        roles, everywhere = sorted(set(map(role_of, pods))), {labels_of(each)["rack"] for each in world.all("Node")}
        for racks in product(*(racks_of(world, world.members(group)[0], role) or everywhere for role in roles)):
            selectors = {role: {"nodeSelector": {"rack": rack}} for role, rack in zip(roles, racks, strict=True)}
            tied = [raw | {"spec": raw["spec"] | selectors[role_of(raw)]} for raw in pods]
            if world.can_place(tied, len(tied), world.all("Node")):
                return True
        return False

    def note_runs(self):
        super().note_runs()
        self._had_every_role &= {name for name, ran in self.ran.items() if ran}

    def would_start(self, group, world):
        return self._can_start(group, world, world.members(group)[1], Counter())


class RoleFuzzer(Fuzzer):
    MODEL = RolesJudged

    def __init__(self, seed, model=MODEL):
        super().__init__(seed, model)

    def add_gang(self):
        """There are enough workers to make up the gang's minimum without the master."""
        choice, name = self.random.choice, f"g{next(self.numbers)}"
        minimums = {"master": 1, "worker": choice([1, 2])}
        marks = {MINIMUMS: ",".join(f"{role}={number}" for role, number in minimums.items())}
        marks |= choice([{}, {}, RACK_EACH])
        sizes, priority = (
            choice([{"master": 1, "worker": 1}, {"master": 3, "worker": 1}, {"master": 0, "worker": 2}]),
            choice([0, 0, 0, 5]),
        )
        objects = [(kinds.POD_GROUPS, pod_group(name, sum(minimums.values()) + choice([0, 0, 1]), annotations=marks))]
        for number, role in enumerate(
            ["master"] * choice([1, 1, 2]) + ["worker"] * (minimums["worker"] + choice([1, 2]))
        ):
            member = pod(f"{name}-{number}", sizes[role], group=name, priority=priority, labels={ROLE: role})
            objects.append((kinds.PODS, member))
        self.random.shuffle(objects)
        for kind, raw in objects:
            self.api.create(kind, raw)
            for _ in range(choice([0, 0, 10])):
                self.model.step()

    def add_member(self):
        if raw := self._any(kinds.PODS, group_of):
            name = self.random.choice([name_of(raw), f"{group_of(raw)}-more{next(self.numbers)}"])
            self.api.create(
                kinds.PODS, pod(name, gpus_of(raw), labels=labels_of(raw), priority=raw["spec"]["priority"])
            )

    def recreate_group(self):
        if group := self._any(kinds.POD_GROUPS):
            self.api.delete(kinds.POD_GROUPS, "default", name_of(group))
            for _ in range(self.random.choice([0, 20])):
                self.model.step()
            given = {
                key: text for key, text in group["metadata"]["annotations"].items() if key in (MINIMUMS, *RACK_EACH)
            }
            self.api.create(kinds.POD_GROUPS, pod_group(name_of(group), group["spec"]["minMember"], annotations=given))

    def add_node(self):
        if len(self.api.objects(kinds.NODES)) < 4:
            name, rack = f"n{next(self.numbers)}", self.random.choice("xy")
            self.api.create(kinds.NODES, node(name, self.random.choice([2, 4]), labels={"rack": rack}))
