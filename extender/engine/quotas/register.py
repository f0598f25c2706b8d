"""Joins quotas to the engine."""

from extender.engine.core import Core
from extender.engine.hooks import Urgency
from extender.engine.preemption.victims import Victims
from extender.engine.quotas.check import QuotaCheck
from extender.engine.quotas.promotions import Promotions
from extender.engine.quotas.reclaim import Reclaim
from extender.engine.quotas.status import QuotaStatus
from extender.engine.quotas.would_wait import WouldWait


def register(core: Core, victims: Victims) -> None:
    if core.config.quotas.mode == "off":
        return
    env, hooks, quotas = core.env, core.hooks, core.cluster.quotas

    def count_some() -> bool:
        if is_counting := quotas.is_counting:
            quotas.count_some()
        return is_counting

    check, status = QuotaCheck(env, core.placer), QuotaStatus(env)
    follower = Promotions(env) if quotas.mode == "enforce" else WouldWait(env, check)
    # Evictions may lift its objection and no other, so it is the last check. Borrowed room goes before any other.
    hooks.checks += [check.objection] * (quotas.mode == "enforce")
    hooks.remedies.insert(0, Reclaim(env, victims, core.placer).propose)
    hooks.applied.append(follower.note)
    hooks.reset.append(status.reset)
    hooks.tasks += ((Urgency.BOOKS, count_some), (Urgency.STATUS, status.step))
