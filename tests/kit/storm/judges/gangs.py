"""What each gang needs to start, and whether it has."""

import json
from collections import Counter, defaultdict
from itertools import combinations, product

from extender.memory.objects import GROUP_LABEL
from extender.objects import kinds
from tests.kit.builders.segments import INDEX, in_segments
from tests.kit.model.part import Part
from tests.kit.reference.objects import annotations_of, labels_of, name_of
from tests.kit.reference.world import is_live, is_member, takes_room, uid_of
from tests.kit.storm.judges.knowledge import gang_of, is_odd

ROLE, MINIMUMS = "gangway.dev/role", "gangway.dev/role-min-member"
RACK_EACH = {"gangway.dev/required-topology": "rack", "gangway.dev/topology-per": "role"}
IN_PAIRS = in_segments(2, "rack")


def role_of(raw):
    """A segment keeps to a rack as a role can, so it is taken for one."""
    return f"segment {int(labels_of(raw)[INDEX]) // 2}" if INDEX in labels_of(raw) else labels_of(raw).get(ROLE)


def has_segments(group):
    return IN_PAIRS.items() <= annotations_of(group).items()


def roles_in(pods):
    return Counter(map(role_of, {uid_of(raw): raw for raw in pods}.values()))


def role_minimums(group):
    entries = (entry.split("=") for entry in annotations_of(group).get(MINIMUMS, "").split(",") if entry)
    return Counter({role: int(number) for role, number in entries})


def minimum_of(group):
    """The roles' together raise it."""
    return max(group["spec"]["minMember"], role_minimums(group).total())


def is_quorum(group, pods):
    roles = roles_in(pods)
    return roles.total() >= minimum_of(group) and role_minimums(group) <= roles


def wants_racks(group):
    return has_segments(group) or RACK_EACH.items() <= annotations_of(group).items()


def racks_of(world, pods, role):
    hosts = (world.get("Node", raw["spec"]["nodeName"]) for raw in pods if role_of(raw) == role)
    return {labels_of(host).get("rack") for host in hosts if host} - {None}


def quorums(group, have, waiting):
    """Each smallest choice of waiting members that, beside those it has, makes up the gang's minimums."""
    short = role_minimums(group) - roles_in(have)
    needed = max(1, short.total(), minimum_of(group) - len(have))
    return (list(some) for some in combinations(waiting, needed) if short <= roles_in(some))


def next_segments(group, have, waiting):
    """The members that go next: those that a segment which has begun lacks, and the lowest others that are needed."""
    begun, by_segment = roles_in(have), defaultdict(list)
    for raw in sorted(waiting, key=role_of):
        by_segment[role_of(raw)].append(raw)
    unit = [raw for name, its in by_segment.items() if begun[name] == 1 for raw in its[:1]]
    for name in (name for name in ("segment 0", "segment 1", "segment 2") if not begun[name]):
        if len(by_segment[name]) < 2 or (unit and len(have) + len(unit) >= minimum_of(group)):
            break
        unit += by_segment[name][:2]
    return [unit] if unit and len(have) + len(unit) >= minimum_of(group) else []


def can_place(group, world, pods):
    if not wants_racks(group):
        return any(world.can_place(pods, len(pods), nodes) for nodes in world.domains(group))
    roles = sorted(set(map(role_of, pods)))
    everywhere = {labels_of(each).get("rack") for each in world.all("Node")} - {None}
    for racks in product(*(racks_of(world, world.members(group)[0], role) or everywhere for role in roles)):
        selectors = {role: {"nodeSelector": {"rack": rack}} for role, rack in zip(roles, racks, strict=True)}
        tied = [raw | {"spec": raw["spec"] | selectors[role_of(raw)]} for raw in pods]
        if world.can_place(tied, len(tied), world.all("Node")):
            return True
    return False


class Gangs(Part):
    def __init__(self, model, known):
        super().__init__(model)
        self._known, self._changed = known, False
        self._ran = defaultdict(dict)  # by gang and UID: members sent to a node since it last had none bound
        self.started = set()  # a minimum that is raised later does not undo the start
        self.founders = defaultdict(set)  # by gang: the members that it had at its first Binding
        self.protected = set()  # the names of members that an autoscaler must leave alone
        self.timed_out = set()  # the gangs whose bind calls were held until their timeout

    def succeeded(self, name):
        return list(self._known.succeeded[name].values())

    def have_run(self, name):
        return [*self._ran[name].values(), *self.succeeded(name)]

    def note_binding(self, group, raw):
        if not self._ran[name_of(group)]:
            self.founders[name_of(group)] = {
                uid_of(each) for each in self._known.all(kinds.PODS) if is_member(each, group)
            }
        self._ran[name_of(group)][uid_of(raw)] = raw
        if name_of(group) not in self.started and minimum_of(group) > 1:
            self.protected.add(name_of(raw))
        if is_quorum(group, self.have_run(name_of(group))):
            self.started.add(name_of(group))

    def next_units(self, group, world):
        """The sets of members that the gang could ask room for. One that has started takes them one by one."""
        bound, waiting = world.members(group)
        yield from ([raw] for raw in waiting if name_of(group) in self.started)
        yield from quorums(group, [*bound, *self.succeeded(name_of(group))], waiting)
        yield from quorums(group, bound, waiting) if self.succeeded(name_of(group)) else ()

    def answered(self, pod, error):
        if error.startswith("TimedOut"):
            self.timed_out.add(pod.labels.get(GROUP_LABEL, pod.name))

    def observe(self, changes):
        self._changed = True

    def at_rest(self):
        if not self._changed:
            return
        self._changed = False
        running = {gang_of(raw) for raw in self.api.objects(kinds.PODS) if takes_room(raw) and is_live(raw)}
        self.started &= running
        for name in self._ran.keys() - running:
            del self._ran[name]
        for group in self.api.objects(kinds.POD_GROUPS):
            if name_of(group) in running - self.started and not is_odd(group):
                record = json.loads(annotations_of(group).get("gangway.dev/started", "{}"))
                self.started |= {name_of(group)} if "at" in record else set()
