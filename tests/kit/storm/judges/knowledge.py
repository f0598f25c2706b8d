"""What the engine has been told. Each write is judged by that, as soon as the engine has decided on it."""

from collections import defaultdict

from extender.engine.effects import Bind, Result
from extender.objects import kinds
from tests.kit.dra.world import DeviceWorld
from tests.kit.model import DRA_KINDS
from tests.kit.model.filters import FILTERED_BY
from tests.kit.model.part import Part
from tests.kit.reference.calendar import bookings
from tests.kit.reference.objects import namespace_of
from tests.kit.reference.world import World, group_of, on, phase_of, uid_of
from tests.kit.storm.judges.limits import Limits
from tests.kit.storm.judges.quotas import Quotas

ODD = "odd"  # the namespace of the odd tenant, whose pods take room but have no rights that could be judged
_DECIDING = ("put", "delete", "end_list", "filter", "preempt", "bind", "call_dropped", "finished", "step", "activate")


def is_odd(raw):
    return namespace_of(raw) == ODD


def gang_of(raw):
    return None if is_odd(raw) else group_of(raw)


class Knowledge(Part):
    def __init__(self, model):
        super().__init__(model)
        self.judges = []  # each is called with every effect
        self.succeeded = defaultdict(dict)  # by gang and UID

    def engine_started(self):
        self.told, self.sent, self._effects = defaultdict(dict), {}, []
        self._sent_at = {}
        engine = self.model.engine
        self._take_effects, engine.take_effects = engine.take_effects, self._hand_over
        for name in _DECIDING:
            setattr(engine, name, self._listening(getattr(engine, name), getattr(self, f"_on_{name}", None)))

    def _listening(self, method, note):
        def listen(*arguments):
            if note:
                note(*arguments)
            result = method(*arguments)
            for effect in self._take_effects():
                self._effects.append(effect)
                for judge in self.judges:
                    judge(effect)
                if isinstance(effect, Bind) and not effect.dry_run:
                    self.sent[effect.target.uid] = effect.node
                    self._sent_at[effect.target.uid] = self.model.clock.now
            return result

        return listen

    def _hand_over(self):
        effects, self._effects = self._effects, []
        return effects + self._take_effects()

    def _on_put(self, kind, raw):
        self.told[kind][uid_of(raw)] = raw
        if kind == kinds.PODS and phase_of(raw) == "Succeeded":
            self.succeeded[gang_of(raw)][uid_of(raw)] = raw

    def _on_delete(self, kind, raw):
        self.told[kind].pop(uid_of(raw), None)

    def _on_end_list(self, kind):
        self.told[kind] = {uid_of(raw): raw for raw in self.api.objects(kind)}

    def _on_filter(self, raw, names):
        self.told[kinds.PODS].setdefault(uid_of(raw), raw)

    _on_preempt = _on_filter

    def _on_finished(self, write, outcome):
        if isinstance(write, Bind) and not write.dry_run and outcome.result is not Result.DONE:
            self.sent.pop(write.target.uid, None)

    def pod(self, uid):
        return self.told[kinds.PODS].get(uid)

    def all(self, kind):
        return [raw for raw in self.told[kind].values() if not is_odd(raw)]

    def group(self, name):
        return next((raw for raw in self.all(kinds.POD_GROUPS) if raw["metadata"]["name"] == name), None)

    def world(self):
        """A pod whose Binding has been sent is on its node."""
        pods = [on(raw["spec"].get("nodeName", self.sent.get(uid)), raw) for uid, raw in self.told[kinds.PODS].items()]
        world, read = (DeviceWorld, (*FILTERED_BY, *DRA_KINDS)) if self.model.devices else (World, FILTERED_BY)
        return world([*pods, *(raw for kind in read if kind != kinds.PODS for raw in self.told[kind].values())])

    def quotas(self, world):
        enforced = self.model.config.quotas.mode == "enforce"
        return Quotas(self.all(kinds.ELASTIC_QUOTAS) if enforced else [], world)

    def limits(self):
        return Limits(self.model, self.all, self._sent_at)

    def bookings(self):
        return bookings(self.all(kinds.RESERVATIONS), self.all(kinds.NODES), self.model.clock.now)
