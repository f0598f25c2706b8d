"""Joins the calendar to the engine."""

from typing import NamedTuple

from extender.engine.calendar.backfill import Backfill
from extender.engine.calendar.book import DrainBook
from extender.engine.calendar.booked_room import RoomFinder
from extender.engine.calendar.choice import DrainChoice
from extender.engine.calendar.departures import Departures
from extender.engine.calendar.ends import Ends
from extender.engine.calendar.idling import Idling
from extender.engine.calendar.lending import Lending
from extender.engine.calendar.limits import TimeLimits
from extender.engine.calendar.notices import LimitNotices
from extender.engine.calendar.outlook import Outlook
from extender.engine.calendar.overstays import Overstays
from extender.engine.calendar.recall import Recalls
from extender.engine.calendar.records import DrainRecords
from extender.engine.calendar.reservations import Reservations
from extender.engine.calendar.review import DrainReview
from extender.engine.calendar.rotation import Rotate, TakeBack
from extender.engine.calendar.shortlist import Shortlist
from extender.engine.calendar.spells import Spells
from extender.engine.calendar.starts import Starts
from extender.engine.calendar.turn_watch import TurnWatch
from extender.engine.core import Core
from extender.engine.hooks import Urgency
from extender.engine.preemption.register import Preemption
from extender.objects import kinds


class Calendar(NamedTuple):
    limits: TimeLimits
    reservations: Reservations
    starts: Starts


def register(core: Core, preemption: Preemption) -> Calendar:
    env, hooks = core.env, core.hooks
    limits, book = TimeLimits(env), DrainBook(env)
    ends, notices, spells = Ends(env, limits), LimitNotices(env, limits), Spells(env, limits, preemption.evicted_gangs)
    recalls, overstays = Recalls(env, preemption.evictions, spells), Overstays(env)
    reservations = Reservations(env, RoomFinder(env, ends, spells), recalls)
    lending = Lending(env, ends, book, reservations)
    take_back = TakeBack(env, preemption.victims, core.placer, spells, reservations)
    rotate = Rotate(env, preemption.victims, core.placer, spells, reservations)
    turns = TurnWatch(env, core.admission, rotate, take_back)
    shortlist = Shortlist(env, ends)
    outlook = Outlook(env, core.booker.planner, lending, Departures(env, lending, spells), shortlist)
    records = DrainRecords(env, core.admission, book)
    backfill = Backfill(env, core.admission, book, lending)
    drains = DrainChoice(env, core.decider, book, outlook, Idling(env), recalls, records)
    review = DrainReview(env, book, drains, backfill, spells)

    hooks.checks.insert(0, limits.objection)
    hooks.checks_at_commit.append(limits.objection)
    hooks.remedies.insert(0, take_back.propose)  # whoever has room of its own stops nobody else
    hooks.remedies += (rotate.propose, drains.propose)
    hooks.open_holds += (book.passable, lending.open_reservations, lending.open_kept_room)
    hooks.open_to_some += (book.passable_by_some, lending.reserved)
    hooks.traits += (lending.traits, spells.had)
    hooks.lent_holds += (lending.lent_drains, lending.lent_reservations, lending.lent_spares)
    hooks.first_choice.append(lending.first_choice)
    hooks.terms = lending.terms
    hooks.waits += (review.note, turns.note)
    hooks.waiter_left += (review.forget, records.forget)
    hooks.pod_changed += (each.pod_changed for each in (ends, spells, review, notices, overstays, shortlist))
    hooks.pod_finished.append(ends.pod_finished)
    hooks.room_opened += (review.room_opened, turns.outdate)
    hooks.object_changed[kinds.JOBS].append(spells.outdate)
    hooks.object_changed[kinds.NODES].append(reservations.outdate)
    hooks.object_changed[kinds.RESERVATIONS] += (reservations.outdate, turns.outdate)
    hooks.activated += (reservations.outdate, *(each.take_over for each in (spells, records, notices, overstays)))
    hooks.reset += (review.reset, turns.reset, reservations.reset)
    hooks.tasks += (
        (Urgency.BOOKS, reservations.keep_holds),
        (Urgency.DRAINS, records.step),
        (Urgency.DRAINS, review.urgent_step),
        (Urgency.CALENDAR, reservations.look_at_pods),
        (Urgency.CALENDAR, turns.step),
        (Urgency.BACKFILL, review.step),
    )
    return Calendar(limits, reservations, Starts(env, book, ends, outlook))
