"""Seats the judges of a model. They share no code with Gangway: they read raw objects and the reference's filters."""

from tests.kit.storm.judges.bindings import Bindings
from tests.kit.storm.judges.devices import DeviceJudge
from tests.kit.storm.judges.gangs import Gangs
from tests.kit.storm.judges.knowledge import Knowledge
from tests.kit.storm.judges.recalls import Recalls
from tests.kit.storm.judges.reserved import Reserved
from tests.kit.storm.judges.terms import Terms
from tests.kit.storm.judges.victims import Victims


class Panel:
    def __init__(self, model, findings):
        known = model.plug(Knowledge(model))
        self.gangs = model.plug(Gangs(model, known))
        self.recalls = model.plug(Recalls(model, known, self.gangs, findings.require))
        terms, reserved = Terms(model, known, self.gangs, findings.require), Reserved(model, known, findings.require)
        self.victims = Victims(model, known, self.gangs, self.recalls, reserved, findings.require)
        # These come first, to see a gang as it was before the Binding.
        known.judges += [model.plug(terms).judge, model.plug(reserved).judge]
        known.judges += [Bindings(model, known, self.gangs, findings.require).judge, self.victims.judge]
        self.devices = model.devices and model.plug(DeviceJudge(model, known, findings.require))
