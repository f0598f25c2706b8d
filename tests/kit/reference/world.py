"""Where pods and gangs could go, by the reference's filters and a search through every order of placing them."""

from collections import defaultdict

from extender.memory.objects import GPU, GROUP_LABEL
from tests.kit import reference
from tests.kit.reference.objects import Objects, dig, labels_of, name_of, namespace_of

GATE = "gangway.dev/gang"
_OF_VOLUMES = ("VolumeRestrictions", "VolumeZone", "VolumeBinding", "NodeVolumeLimits")
_fits = {}


def uid_of(raw):
    return raw["metadata"]["uid"]


def priority_of(raw):
    return raw["spec"].get("priority", 0)


def gates_of(raw):
    return {gate["name"] for gate in raw["spec"].get("schedulingGates") or ()}


def on(node, raw):
    return {**raw, "spec": {**raw["spec"], "nodeName": node}}


def group_of(raw):
    return raw["metadata"].get("labels", {}).get(GROUP_LABEL)


def is_member(raw, group):
    return group_of(raw) == name_of(group) and namespace_of(raw) == namespace_of(group)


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


def depends_on_neighbours(raw):
    """Whether placing another pod can open a node to this one."""
    return bool(dig(raw, "spec", "affinity", "podAffinity") or raw["spec"].get("topologySpreadConstraints"))


class World(Objects):
    """The reference's view of a cluster, with its pods indexed by node."""

    def __init__(self, objects):
        super().__init__(objects, reference.NEWEST)
        self.objects = objects
        self._residents = defaultdict(list)
        for raw in filter(takes_room, self.all("Pod")):
            self._residents[raw["spec"]["nodeName"]].append(raw)

    def pods_on(self, node):
        return self._residents[name_of(node)]

    def plus(self, pods):
        return World([*self.objects, *pods]) if pods else self

    def without(self, uids):
        return World([raw for raw in self.objects if uid_of(raw) not in uids])

    def cordoning(self, names):
        def closed(raw):
            is_named = raw["kind"] == "Node" and name_of(raw) in names
            return raw | {"spec": raw["spec"] | {"unschedulable": True}} if is_named else raw

        return type(self)(list(map(closed, self.objects))) if names else self

    def allows(self, pod, node, filters=reference.FILTERS):
        return all(
            self._has_room(pod, node) if name == "NodeResourcesFit" else reference.FILTERS[name](pod, node, self)
            for name in filters
            if name not in _OF_VOLUMES or pod["spec"].get("volumes")
            if name != "DynamicResources"  # `DeviceWorld` has the whole allocator
        )

    def _has_room(self, pod, node):
        """The reference's exact arithmetic is slow, and the same few sums come up again and again."""
        asked, *used = (str(raw["spec"]["containers"][0]["resources"]) for raw in (pod, *self.pods_on(node)))
        key = (str(node["status"]["allocatable"]), asked, *sorted(used))
        if key not in _fits:
            _fits[key] = reference.FILTERS["NodeResourcesFit"](pod, node, self)
        return _fits[key]

    def fits_somewhere(self, pod):
        return any(self.allows(pod, node) for node in self.all("Node"))

    def members(self, group):
        """The live ones that are bound, and those that only Gangway keeps waiting."""
        live = [raw for raw in self.all("Pod") if is_member(raw, group) and is_live(raw)]
        return list(filter(takes_room, live)), [raw for raw in live if not takes_room(raw) and gates_of(raw) <= {GATE}]

    def domains(self, group):
        """The sets of nodes that the gang's required topology leaves it."""
        nodes = self.all("Node")
        if not (key := dig(group, "metadata", "annotations", "gangway.dev/required-topology")):
            return [nodes]
        hosts = [self.get("Node", raw["spec"]["nodeName"]) for raw in self.members(group)[0]]
        taken = {labels_of(node).get(key) for node in hosts} - {None}
        values = taken or {labels_of(node).get(key) for node in nodes} - {None}
        return [[node for node in nodes if labels_of(node).get(key) == value] for value in sorted(values)]

    def has_min_resources(self, group, nodes):
        """What the gang's own pods use counts as free."""
        own = sum(map(gpus_of, self.members(group)[0]))
        free = sum(max(0, room) for room in free_gpus(nodes, self.all("Pod")).values())
        return own + free >= int(dig(group, "spec", "minResources", GPU) or 0)

    def can_place(self, pods, needed, nodes):
        """Whether `needed` of the pods can be placed one after another."""
        tried, order_matters = set(), any(map(depends_on_neighbours, pods))

        def search(world, left, placed):
            if len(placed) >= needed:
                return True
            if placed in tried or len(placed) + len(left) < needed:
                return False
            tried.add(placed)
            return any(
                search(
                    world.plus([on(name_of(node), pod)]),
                    left[: number * order_matters] + left[number + 1 :],
                    placed | {(name_of(pod), name_of(node))},
                )
                for number, pod in enumerate(left)
                for node in nodes
                if world.allows(pod, node)
            )

        return search(self, pods, frozenset())
