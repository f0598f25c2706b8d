"""The model autoscaler beside the model scheduler, and a storm of faults for the two."""

from collections import Counter

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.autoscaler import CONSUMES, Autoscaler, Pool
from tests.kit.fuzzer import Fuzzer
from tests.kit.judge import Judged
from tests.kit.reference.objects import name_of
from tests.kit.reference_model import WatchedModel, require
from tests.kit.what_if import group_of, is_live

GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
_KINDS = {kind.plural: kind for kind in (kinds.NODES, kinds.PODS, *kinds.PROVISIONING_KINDS)}
_LOOP_SECONDS = 10


class InMemory:
    def __init__(self, api):
        self._api = api

    def list(self, resource):
        return self._api.objects(_KINDS[resource])

    def create(self, raw):
        self._api.create(kinds.NODES, raw)

    def set_status(self, resource, name, status):
        self._api.update(_KINDS[resource], "default", name, {"status": status})

    def delete(self, resource, name):
        self._api.delete(_KINDS[resource], "default", name)


class WithAutoscaler:
    autoscaler = None

    def advance(self, seconds):
        for _ in range(int(seconds // _LOOP_SECONDS)):
            super().advance(_LOOP_SECONDS)
            self.scale()
        super().advance(seconds % _LOOP_SECONDS)

    def scale(self):
        self.autoscaler.step(InMemory(self.api), self.clock.now)

    @property
    def requests(self):
        return self.api.objects(kinds.PROVISIONING_REQUESTS)

    def counts_asked_for(self):
        return [[each["count"] for each in request["spec"]["podSets"]] for request in self.requests]

    def leftovers(self):
        consumers = [raw for raw in self.api.objects(kinds.PODS) if CONSUMES in raw["metadata"].get("annotations", {})]
        return list(map(name_of, (*self.requests, *self.api.objects(kinds.POD_TEMPLATES), *consumers)))


class Cloud(WithAutoscaler, WatchedModel):
    def __init__(self, mode, *pools, nodes=(), config=None, **manner):
        """`nodes` exist already, with 8 GPUs each. One that is given by its name belongs to no pool."""
        super().__init__({"autoscaling": {"mode": mode}} | (config or {}))
        self.autoscaler = Autoscaler(*pools, **manner)
        self.add(*(node(each, 8) if isinstance(each, str) else each for each in nodes))


class _JudgedCloud(WithAutoscaler, Judged):
    def __init__(self, config):
        super().__init__(config | {"autoscaling": {"mode": "request", "waitSeconds": 60, "afterSeconds": 1}})


class CloudFuzzer(Fuzzer):
    """Gated gangs of whole nodes on a cloud that delivers, so that what must be bought is known."""

    def __init__(self, seed):
        super().__init__(seed, _JudgedCloud)
        self.model.autoscaler = Autoscaler(Pool(self.random.randint(2, 6), delay=3), retry_seconds=10)

    def actions(self):
        return {
            self.add_gang: 5, self.end_gang: 2, self.end_pod: 1, self.resize_group: 1, self.toggle_watch: 1,
            self.toggle_writes: 1, self.toggle_failures: 2, self.kill_extender: 4, self.model.relist: 1,
            self.model.scale: 6, self.pass_time: 8,
        }  # fmt: skip

    def add_node(self):
        pass

    def add_gang(self):
        name, size = f"g{next(self.numbers)}", self.random.randint(2, 4)
        self.api.create(kinds.POD_GROUPS, pod_group(name, size + (self.random.random() < 0.2)))
        for number in range(size):
            self.api.create(kinds.PODS, pod(f"{name}-{number}", 8, group=name, priority=0, **GATED))

    def run(self, steps=60):
        model, actions = self.model, self.actions()
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
            for _ in range(self.random.choice([1, 3, 6, 12, 400])):
                if not model.step() and not (model.watch_stalled or model.writes_stalled):
                    model.note_runs()
                    break
            by_gang = Counter(raw["metadata"]["ownerReferences"][0]["uid"] for raw in model.requests)
            require(max(by_gang.values(), default=0) <= 1, "a gang has one request at most")
        model.watch_stalled = model.writes_stalled = self.failure_rate = 0
        model.advance(100)
        waiting = {name for name in map(name_of, self.api.objects(kinds.POD_GROUPS)) if self._is_complete(name)}
        asking = {raw["metadata"]["ownerReferences"][0]["name"] for raw in model.requests}
        require(asking <= waiting, f"only a complete gang that waits has a request, not {asking - waiting}")
        require(not model.autoscaler.evicted, "no running member is consolidated")
        while self.api.objects(kinds.POD_GROUPS):
            self.end_gang()
        model.advance(20)
        require(not model.leftovers(), f"nothing outlives its use: {model.leftovers()}")
        self.leave_nothing()

    def _is_complete(self, name):
        pods = [raw for raw in self.api.objects(kinds.PODS) if group_of(raw) == name]
        done = sum(raw.get("status", {}).get("phase") == "Succeeded" for raw in pods)
        live = list(filter(is_live, pods))
        enough = len(live) + done >= self.model.group(name)["spec"]["minMember"]
        return any(not raw["spec"].get("nodeName") for raw in live) and (
            enough or any(raw["spec"].get("nodeName") for raw in pods)
        )
