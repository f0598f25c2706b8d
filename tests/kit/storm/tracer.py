"""Prints all that happens in a model, for reading a storm whose story is not enough."""

from extender.objects import kinds
from extender.simulate.scheduler import START
from tests.kit.dra.objects import reserved_for
from tests.kit.model.part import Part
from tests.kit.reference.allocator import results_of
from tests.kit.reference.objects import dig, is_terminating, labels_of, name_of
from tests.kit.reference.world import gpus_of, is_live, phase_of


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
    return f"{raw.get('spec')} {raw['status'] if kind == kinds.BUDGETS else asked}"


class Tracer(Part):
    def __init__(self, model):
        super().__init__(model)
        self._states = {}

    def _say(self, text):
        print(f"{self.model.clock.now - START:9.1f} s      {text:.600}")

    def observe(self, changes):
        for kind, raw, deleted in changes:
            name, state = f"{kind.name} {name_of(raw)}", "deleted" if deleted else _state(kind, raw)
            if self._states.get(name) != state:
                self._states[name] = state
                self._say(f"{name}: {state}")

    def post_filter(self, pod, by_extender):
        self._say(f"scheduler: {pod.name} fails: {self.model.failures.get(pod.uid)}")

    def answered(self, pod, error):
        self._say(f"bind call of {pod.name} ends: {error or 'bound'}")

    def before_write(self, write):
        details = {name: getattr(write, name) for name in write.__slots__ if name != "target"}
        self._say(f"write: {type(write).__name__} {write.target.name} {details}")
