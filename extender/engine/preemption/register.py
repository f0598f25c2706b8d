"""Joins preemption to the engine."""

from typing import NamedTuple

from extender.engine.core import Core
from extender.engine.preemption.consolidate import Consolidate
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.evictions import Evictions
from extender.engine.preemption.hearing import Hearing
from extender.engine.preemption.preempt import Preempt
from extender.engine.preemption.repeats import Repeats
from extender.engine.preemption.rollouts import Rollouts
from extender.engine.preemption.schedulers_choice import SchedulersChoice
from extender.engine.preemption.victims import Victims
from extender.gangs.verdict import Evict


class Preemption(NamedTuple):
    victims: Victims
    evicted_gangs: EvictedGangs
    evictions: Evictions
    evictor: Evictor


def register(core: Core) -> Preemption:
    env, settings = core.env, core.config.preemption
    victims, evicted_gangs, rollouts = Victims(env, Repeats(env)), EvictedGangs(env), Rollouts(env)
    evictions = Evictions(env, victims, evicted_gangs)
    evictor = Evictor(env, core.booker, core.revoker, core.turns, victims, evictions, rollouts, Hearing(env))
    preempt = Preempt(env, victims, core.placer)

    env.hooks.remedies.append(preempt.propose)
    if settings.consolidate and settings.mode == "on":
        env.hooks.remedies.append(Consolidate(env, victims, preempt).propose)
    env.hooks.schedulers_remedies.append(SchedulersChoice(env, victims).propose)
    env.hooks.ranks.append(evicted_gangs.with_kept_age)
    env.hooks.evictors[Evict] = evictor.begin
    env.hooks.open_holds.append(rollouts.holds_for)
    env.hooks.pod_changed += (rollouts.pod_changed, evicted_gangs.pod_changed, evictions.pod_changed)
    env.hooks.reset += (rollouts.reset, victims.reset)
    return Preemption(victims, evicted_gangs, evictions, evictor)
