"""Judges each Binding: its node, its gang and its quota."""

from itertools import combinations

from extender.engine.effects import Bind
from extender.objects import kinds
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import is_live, on, takes_room, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.gangs import has_segments, is_quorum, minimum_of, racks_of, role_of, roles_in, wants_racks
from tests.kit.storm.judges.knowledge import gang_of


class Bindings:
    def __init__(self, model, known, gangs, require):
        self._model, self._known, self._gangs, self._require = model, known, gangs, require

    def judge(self, bind):
        if not isinstance(bind, Bind) or bind.dry_run:
            return
        uid, world = bind.target.uid, self._known.world()
        raw, node, others = self._known.pod(uid), world.get("Node", bind.node), world.without({uid})
        where = f"{name_of(raw)} on {bind.node}"
        has_room = node and others.allows(raw, node, ["NodeUnschedulable", "NodeResourcesFit"])
        self._require(has_room, Check.NO_OVERBOOKING, where)
        name = gang_of(raw)
        if level := self._known.quotas(others).exceeded_by([raw], bind.node):
            self._judge_excess(raw, others, f"{where} exceeds the max of {level}")
        if name and node:
            self._judge_member(raw, node, world, where)

    def _judge_excess(self, raw, world, what):
        """A gang that is partly bound is finished whatever the max, but only with the members that it began with."""
        group = self._known.group(gang_of(raw))
        bound = group and world.members(group)[0]
        if bound and not is_quorum(group, bound):
            self._require(uid_of(raw) in self._gangs.founders[name_of(group)], Check.NO_ROOM_EARNED, what)
        else:
            self._require(False, Check.WITHIN_MAX, what)

    def _judge_member(self, raw, node, world, where):
        name, gangs = gang_of(raw), self._gangs
        if not (group := self._known.group(name)):
            self._require(False, Check.QUORUM, f"{where}, without its group")
            return
        held = ((self._known.pod(pod.uid), at) for pod, at in self._model.calls.values())
        accepted = {uid_of(each): at for each, at in held if each and gang_of(each) == name}
        if name not in gangs.started:
            members = [*map(self._known.pod, accepted), *gangs.have_run(name)]
            check = Check.QUORUM if roles_in(members).total() < minimum_of(group) else Check.ROLES
            self._require(is_quorum(group, members), check, f"{where}, with only {sorted(set(map(name_of, members)))}")
        if has_segments(group) and not gangs.succeeded(name):
            pods = {uid_of(each): each for each in (*gangs.have_run(name), *map(self._known.pod, accepted))}
            live = [each for each in self._known.all(kinds.PODS) if gang_of(each) == name and is_live(each)]
            is_whole = roles_in(pods.values())[role_of(raw)] > 1 or len(live) == minimum_of(group)
            self._require(is_whole, Check.WHOLE_SEGMENT, where)
        gangs.note_binding(group, raw)
        if wants_racks(group) and (racks := racks_of(world, world.members(group)[0], role_of(raw))):
            self._require(racks_of(world, [on(name_of(node), raw)], role_of(raw)) <= racks, Check.ROLE_RACK, where)
        feasible = self._was_feasible(raw, node, accepted) or _is_feasible(raw, node, accepted, world)
        self._require(feasible, Check.FEASIBLE, where)

    def _was_feasible(self, raw, node, accepted):
        """When the scheduler chose the node, leaving out the siblings that Gangway has turned away since.

        What others did after that moment can overtake any scheduler.
        """
        world, assumed = self._model.filters.last_seen[uid_of(raw)]

        def stands(other):
            now = self._known.pod(uid_of(other))
            if gang_of(other) != gang_of(raw) or not now or not is_live(now):
                return True
            places = (accepted.get(uid_of(other)), self._known.sent.get(uid_of(other)), now["spec"].get("nodeName"))
            return other["spec"]["nodeName"] in places

        then = world.get("Node", name_of(node))
        return then and world.plus(list(filter(stands, assumed))).allows(raw, then)


def _is_feasible(raw, node, accepted, world):
    """Beside its siblings. A spread need hold only in some order of placing them."""
    unbound = [each for each in world.all("Pod") if uid_of(each) in accepted and not takes_room(each)]
    world = world.plus([on(accepted[uid_of(each)], each) for each in unbound]).without({uid_of(raw)})
    later = (uids for size in range(len(accepted) + 1) for uids in combinations(accepted, size))
    return world.allows(raw, node, ["NodePorts", "InterPodAffinity", "VolumeBinding"]) and any(
        world.without(uids).allows(raw, node, ["PodTopologySpread"]) for uids in later
    )
