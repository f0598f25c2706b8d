"""Joins the care for bad hardware to the engine."""

from typing import NamedTuple

from extender.engine.calendar.ends import Ends
from extender.engine.core import Core
from extender.engine.faults.incidents import Incidents
from extender.engine.faults.remakes import Remakes
from extender.engine.faults.retries import Retries
from extender.engine.faults.spare_records import SpareRecords
from extender.engine.faults.spare_search import SpareSearch
from extender.engine.faults.spares import SpareKeeper
from extender.engine.faults.wariness import Wariness
from extender.engine.faults.witnesses import Witnesses
from extender.engine.hooks import Urgency
from extender.engine.preemption.register import Preemption
from extender.objects import kinds


class Faults(NamedTuple):
    remakes: Remakes
    spares: SpareKeeper


def register(core: Core, preemption: Preemption, ends: Ends) -> Faults:
    env, hooks = core.env, core.hooks
    incidents = Incidents(env)
    witnesses = Witnesses(env, incidents)
    retries, remakes = Retries(env, witnesses), Remakes(env, core.booker.speculation, preemption.evicted_gangs)
    spares = SpareKeeper(env, SpareSearch(env, core.booker.planner, ends), SpareRecords(env), remakes)

    env.policies.wariness = Wariness(env, retries).of
    hooks.open_holds.append(spares.open_to)
    hooks.open_to_some.append(spares.open_to_some)
    hooks.waits.append(remakes.note_wait)
    hooks.pod_reported.append(retries.pod_reported)
    hooks.pod_changed += (each.pod_changed for each in (witnesses, retries, remakes, spares))
    hooks.node_changed += (witnesses.node_changed, spares.node_changed)
    hooks.object_changed[kinds.RESERVATIONS].append(spares.look_at_all)
    for kind in (kinds.JOBS, kinds.JOB_SETS):
        hooks.object_changed[kind].append(remakes.controllers_changed)
    hooks.room_opened.append(spares.room_opened)
    hooks.reset += (remakes.reset, spares.reset)
    hooks.tasks += ((Urgency.SPARES, spares.step), (Urgency.CALENDAR, spares.finish_takeover))
    if core.config.faults.suspect_nodes:
        hooks.activated.append(incidents.take_over)
        hooks.tasks.append((Urgency.BOOKS, incidents.watch_nodes))
    return Faults(remakes, spares)
