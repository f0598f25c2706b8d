"""Joins the administrators' orders to the engine."""

from extender.engine.core import Core
from extender.engine.interventions.expediting import Expediting
from extender.engine.interventions.following import Following
from extender.engine.interventions.holding import Holding
from extender.objects import kinds


def register(core: Core) -> None:
    env, hooks = core.env, core.hooks
    holding, expediting = Holding(env, core.booker), Expediting(env)
    following = Following(env, core.waiters, holding, expediting)

    hooks.checks.insert(0, holding.objection)
    hooks.waits.append(holding.note_wait)
    hooks.ranks.append(expediting.rank)
    hooks.remedies.append(expediting.note)
    hooks.pod_changed += (holding.pod_changed, following.pod_changed)
    hooks.object_changed[kinds.INTERVENTIONS].append(following.orders_changed)
    hooks.activated.insert(0, following.take_over)
