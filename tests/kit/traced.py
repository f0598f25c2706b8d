"""Makes a model print what happens, for reading a storm that failed."""

from extender.objects import kinds
from extender.simulate.scheduler import START
from tests.kit.dra.objects import reserved_for, results_of
from tests.kit.reference.objects import dig, is_terminating, labels_of, name_of
from tests.kit.what_if import gpus_of, is_live, phase_of


def _state(kind, raw):
    if kind == kinds.PODS:
        spec = {key: value for key, value in raw["spec"].items() if key not in ("containers", "schedulerName")}
        ports = raw["spec"]["containers"][0].get("ports", "")
        return f"{phase_of(raw)} live={is_live(raw)} gpus={gpus_of(raw)} {labels_of(raw)} {spec} {ports}"
    if kind == kinds.NODES:
        return f"{labels_of(raw)} {raw['spec']} {raw['status']['allocatable']}"
    if kind == kinds.RESOURCE_CLAIMS:
        devices = [f"{each['pool']}/{each['device']}" for each in results_of(raw)]
        return f"{devices} reserved for {reserved_for(raw)} live={not is_terminating(raw)}"
    if kind == kinds.RESOURCE_SLICES:
        return str([each["name"] + " (tainted)" * ("taints" in each) for each in raw["spec"]["devices"]])
    asked = {key: text for key, text in (dig(raw, "metadata", "annotations") or {}).items() if "topology" in key}
    return f"{raw['spec']} {raw['status'] if kind == kinds.BUDGETS else asked}"


def traced(model):
    return type("Traced", (_Tracing, model), {})


class _Tracing:
    def __init__(self, config):
        self._states, self._stalls = {}, (False, False)
        print(config)
        super().__init__(config)

    def _say(self, text):
        print(f"{self.clock.now - START:8.1f} {text:.600}")

    def start_extender(self):
        self._say("a new engine starts")
        super().start_extender()

    def _observe(self):
        if self._stalls != (stalls := (self.watch_stalled, self.writes_stalled)):
            self._stalls = stalls
            self._say(f"watch stalled: {self.watch_stalled}, writes stalled: {self.writes_stalled}")
        for kind, raw, deleted in self.api.changes:
            name, state = f"{kind.name} {name_of(raw)}", "deleted" if deleted else _state(kind, raw)
            if self._states.get(name) != state:
                self._states[name] = state
                self._say(f"{name}: {state}")
        super()._observe()

    def _schedule(self, pod):
        super()._schedule(pod)
        nodes = [node for other, node in self.calls.values() if other.uid == pod.uid]
        self._say(f"scheduler: {pod.name} " + (f"to {nodes[0]}" if nodes else f"fails: {self.failures.get(pod.uid)}"))

    def _answered(self, answer):
        if answer.error and answer.call in self.calls:
            self._say(f"bind call of {self.calls[answer.call][0].name} fails: {answer.error}")
        super()._answered(answer)

    def write_one(self):
        write = self.unwritten[0]
        details = {name: getattr(write, name) for name in write.__slots__ if name != "target"}
        self._say(f"write: {type(write).__name__} {write.target.name} {details}")
        super().write_one()
