"""Joins history to the engine. Whoever has somewhere to keep it calls this, so commands and replays pay nothing."""

from typing import NamedTuple

from extender.engine.calendar.register import Calendar
from extender.engine.core import Core
from extender.engine.history.learning import Learning
from extender.engine.history.recorder import Recorder


class History(NamedTuple):
    recorder: Recorder
    learning: Learning


def register(core: Core, calendar: Calendar) -> History:
    hooks, recorder = core.hooks, Recorder(core.env)
    hooks.pod_changed.append(recorder.pod_changed)
    hooks.pod_missed.append(recorder.pod_missed)
    hooks.pod_leaving.append(recorder.pod_leaving)
    hooks.evicting.append(recorder.evicting)
    hooks.waits.append(recorder.waits)
    hooks.node_changed.append(recorder.node_changed)
    return History(recorder, Learning(core.env, calendar.starts.ends))
