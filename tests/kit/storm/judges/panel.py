"""Seats the judges of a model. They share no code with Gangway: they read raw objects and the reference's filters."""

from tests.kit.storm.judges.bindings import Bindings
from tests.kit.storm.judges.devices import DeviceJudge
from tests.kit.storm.judges.gangs import Gangs
from tests.kit.storm.judges.knowledge import Knowledge
from tests.kit.storm.judges.victims import Victims


class Panel:
    def __init__(self, model, findings):
        known = model.plug(Knowledge(model))
        self.gangs = model.plug(Gangs(model, known))
        self.victims = Victims(model, known, self.gangs, findings.require)
        known.judges += [Bindings(model, known, self.gangs, findings.require).judge, self.victims.judge]
        self.devices = model.devices and model.plug(DeviceJudge(model, known, findings.require))
