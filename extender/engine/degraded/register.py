"""Joins the care of degraded gangs to the engine."""

from extender.engine.core import Core
from extender.engine.degraded.health import Health
from extender.engine.degraded.restart import Restart, Restarter
from extender.engine.preemption.register import Preemption


def register(core: Core, preemption: Preemption) -> Health:
    env = core.env
    restarter = Restarter(env, core.booker, preemption)
    env.hooks.remedies.append(restarter.propose)
    env.hooks.evictors[Restart] = restarter.begin
    health = Health(env, preemption.victims, preemption.evicted_gangs, restarter)
    env.hooks.pod_changed.append(health.pod_changed)
    return health
