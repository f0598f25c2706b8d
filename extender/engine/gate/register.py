"""Joins the gate's policy to the engine."""

from extender.engine.core import Core
from extender.engine.gate.strays import Strays
from extender.engine.gate.switching import Switching
from extender.engine.gate.tally import Tally
from extender.engine.hooks import Urgency
from extender.objects.kinds import GATE_SWITCHES


def register(core: Core) -> None:
    env, hooks, gate = core.env, core.hooks, core.config.gate
    if gate.installation:  # also with no policy, since pods outlast the one that gated them
        strays = Strays(env)
        hooks.pod_changed.append(strays.pod_changed)
        hooks.activated.append(strays.find_all)
        hooks.reset.append(strays.reset)
        hooks.tasks.append((Urgency.STATUS, strays.ungate_one))
    if gate.policy:
        switching = Switching(env)
        tally = Tally(env, switching.follow)
        hooks.waits.append(tally.waits)
        hooks.waiter_left.append(tally.count_soon)
        hooks.pod_changed.append(tally.pod_changed)
        hooks.activated.append(switching.take_over)
        hooks.object_changed[GATE_SWITCHES].append(switching.review_soon)
        hooks.reset += (tally.reset, switching.reset)
