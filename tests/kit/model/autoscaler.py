"""A node autoscaler, with the habits that matter to gangs. It knows GPUs, node selectors and taints, and no more.

Like the real ones, it packs every pending pod into the free room before it looks at a request, serves a request from
one node group, says `Provisioned` before any node exists, books that room for ten minutes, and ignores other classes.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from extender.memory.objects import GPU, node

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
ZONE = "topology.kubernetes.io/zone"
_BOOKING_SECONDS, _PROVISION_SECONDS = 600, 900


@dataclass
class Pool:
    limit: int
    name: str = "pool"
    zone: str = "x"
    delay: float = 0  # between one node and the next
    delivers: int = 1000  # of all the nodes that are ordered
    gpus_late: float = 0

    @property
    def labels(self):
        return {"pool": self.name, ZONE: self.zone}


class Autoscaler:
    """As `karpenter` it reads no request, and hardly waits before it buys or removes a node."""

    def __init__(self, *pools, karpenter=False, accepts=True, unneeded_seconds=600, retry_seconds=60):
        self.pools, self.karpenter, self.accepts = pools, karpenter, accepts and not karpenter
        self.unneeded_seconds = 15 if karpenter else unneeded_seconds
        self.retry_seconds = retry_seconds
        self.bought, self.evicted = [], []
        self._numbers, self._coming, self._bare = count(1), [], {}
        self._answered_at, self._unneeded_since = {}, {}

    def step(self, world, now):
        """`world` lists, creates, patches and deletes objects."""
        self._deliver(world, now)
        nodes, pods = world.list("nodes"), [each for each in world.list("pods") if _is_live(each)]
        room = self._room(nodes, pods)
        pending = sorted(filter(_is_demand, pods), key=lambda each: -each["spec"].get("priority", 0))
        left_over = [each for each in pending if not _pack(each["spec"], room)]

        requests = world.list("provisioningrequests") if self.accepts else []
        templates = {_name(each): each["template"]["spec"] for each in world.list("podtemplates")} if requests else {}
        due = []
        for request in (each for each in requests if each["spec"]["provisioningClassName"] == ATOMIC):
            answered_at = self._answered_at.get(request["metadata"]["uid"], float("-inf"))
            if _has(request, "Provisioned", "True"):
                for spec in _pods_of(request, templates) or () if now < answered_at + _BOOKING_SECONDS else ():
                    _pack(spec, room)
            elif not _has(request, "Failed", "True") and now >= answered_at + self.retry_seconds:
                due.append(request)
        if due:
            self._serve(world, due[0], _pods_of(due[0], templates), room, nodes, now)
        else:
            buyers = [each for each in left_over if self.karpenter or not (self.accepts and CONSUMES in _notes(each))]
            if any(now >= _created(each) + (1 if self.karpenter else 30) for each in buyers):
                self._buy([each["spec"] for each in buyers], nodes, now, atomic=False)
        self._scale_down(world, nodes, pods, room, now)

    def _room(self, nodes, pods):
        """By node: its labels and its free GPUs. Nodes on their way count."""
        room = {
            _name(each): [each["metadata"]["labels"], 8 if _name(each) in self._bare else _gpus_on(each)]
            for each in nodes
            if not each["spec"].get("taints")
        }
        room |= {name: [pool.labels, 8] for _, name, pool, _ in self._coming}
        for pod in pods:
            where = pod["spec"].get("nodeName") or pod.get("status", {}).get("nominatedNodeName")
            if where in room:
                room[where][1] -= _gpus(pod["spec"])
        return room

    def _serve(self, world, request, specs, room, nodes, now):
        if specs is None:
            answer = ("Failed", "True", "FailedToCreatePods")
        elif any("resourceClaimTemplateName" in each for spec in specs for each in spec.get("resourceClaims", ())):
            answer = ("Provisioned", "False", "CapacityIsNotFound")  # it makes no claims for such pods
        elif not (rest := [spec for spec in specs if not _pack(spec, room)]):
            answer = ("Provisioned", "True", "CapacityIsFound")
        elif self._buy(rest, nodes, now, atomic=True):
            answer = ("Provisioned", "True", "CapacityIsProvisioned")
        else:
            answer = ("Provisioned", "False", "CapacityIsNotFound")
        self._answered_at[request["metadata"]["uid"]] = now
        when = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = [
            {"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": when}
            for kind, status, reason in (("Accepted", "True", "Accepted"), answer)
        ]
        world.set_status("provisioningrequests", _name(request), {"conditions": conditions})

    def _buy(self, specs, nodes, now, atomic):
        for pool in self.pools:
            new, suited = {}, [spec for spec in specs if _selects(spec, pool.labels) and _gpus(spec) <= 8]
            for spec in suited:
                if not _pack(spec, new):
                    new[len(new)] = [pool.labels, 8 - _gpus(spec)]
            size = sum(each["metadata"]["labels"].get("pool") == pool.name for each in nodes)
            most = pool.limit - size - sum(its is pool for _, _, its, _ in self._coming)
            if not new or most <= 0 or (atomic and (len(new) > most or len(suited) < len(specs))):
                continue
            for number in range(1, min(len(new), most) + 1):
                name, comes = f"{pool.name}-{next(self._numbers)}", pool.delivers > 0
                pool.delivers -= 1
                self._coming.append((now + (number * pool.delay if comes else _PROVISION_SECONDS), name, pool, comes))
                self.bought.append(name)
            return True
        return False

    def _deliver(self, world, now):
        for entry in [entry for entry in self._coming if entry[0] <= now]:
            self._coming.remove(entry)
            _, name, pool, comes = entry
            if comes:
                world.create(node(name, 0 if pool.gpus_late else 8, labels=pool.labels, providerID=f"model://{name}"))
                self._bare |= {name: now + pool.gpus_late} if pool.gpus_late else {}
        for name in [name for name, until in self._bare.items() if until <= now]:
            del self._bare[name]
            world.set_status("nodes", name, {"capacity": {GPU: "8"}, "allocatable": {GPU: "8"}})

    def _scale_down(self, world, nodes, pods, room, now):
        """A node goes if under half of it is wanted, and its pods fit elsewhere one by one."""
        unneeded = {}
        for name in (_name(each) for each in nodes if "pool" in each["metadata"]["labels"]):
            own = [each for each in pods if each["spec"].get("nodeName") == name]
            others = {other: list(its) for other, its in room.items() if other != name and other not in unneeded}
            in_use = sum(_gpus(each["spec"]) for each in own)
            wanted = name not in room or room[name][1] + in_use < 8 or in_use >= 4 or any(map(self._is_protected, own))
            if not wanted and all(_pack(each["spec"], others) for each in own):
                unneeded[name] = self._unneeded_since.get(name, now)
                if now >= unneeded[name] + self.unneeded_seconds:
                    for each in own:
                        self.evicted.append(_name(each))
                        world.delete("pods", _name(each))
                    world.delete("nodes", name)
        self._unneeded_since = unneeded

    def _is_protected(self, pod):
        if self.karpenter:
            return _notes(pod).get("karpenter.sh/do-not-disrupt") == "true"
        return _notes(pod).get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"


def _name(raw):
    return raw["metadata"]["name"]


def _notes(raw):
    return raw["metadata"].get("annotations") or {}


def _created(raw):
    return datetime.fromisoformat(raw["metadata"]["creationTimestamp"]).timestamp()


def _conditions(raw):
    return raw.get("status", {}).get("conditions") or ()


def _has(raw, kind, status):
    return any((each["type"], each["status"]) == (kind, status) for each in _conditions(raw))


def _is_live(pod):
    return pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")


def _is_demand(pod):
    placed = pod["spec"].get("nodeName") or pod.get("status", {}).get("nominatedNodeName")
    return not placed and any(each.get("reason") == "Unschedulable" for each in _conditions(pod))


def _gpus(spec):
    return sum(int(each.get("resources", {}).get("requests", {}).get(GPU, 0)) for each in spec["containers"])


def _gpus_on(raw):
    return int(raw["status"]["allocatable"].get(GPU, 0))


def _selects(spec, labels):
    return (spec.get("nodeSelector") or {}).items() <= labels.items()


def _pack(spec, room):
    for its in room.values():
        if _selects(spec, its[0]) and its[1] >= _gpus(spec):
            its[1] -= _gpus(spec)
            return True
    return False


def _pods_of(request, templates):
    """None if a template is missing."""
    sets = [(templates.get(each["podTemplateRef"]["name"]), each["count"]) for each in request["spec"]["podSets"]]
    return [spec for spec, size in sets for _ in range(size)] if all(spec for spec, _ in sets) else None
