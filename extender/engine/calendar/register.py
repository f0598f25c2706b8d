"""Joins drains, backfill and start times to the engine."""

from extender.engine.calendar.backfill import Backfill
from extender.engine.calendar.book import DrainBook
from extender.engine.calendar.ends import Ends
from extender.engine.calendar.outlook import Outlook
from extender.engine.calendar.review import DrainReview
from extender.engine.calendar.starts import Starts
from extender.engine.core import Core
from extender.engine.hooks import Urgency


def register(core: Core) -> Starts:
    env, hooks, ends = core.env, core.hooks, Ends(core.env)
    book, outlook = DrainBook(env, ends), Outlook(env, core.booker.planner, ends)
    review = DrainReview(env, core.decider, book, outlook, Backfill(env, core.admission, book))

    hooks.remedies.append(review.propose)
    hooks.waits.append(review.note)
    hooks.open_holds.append(book.passable)
    hooks.lent_holds.append(book.lent_to)
    hooks.waiter_left.append(review.forget)
    hooks.pod_changed.append(review.pod_changed)
    hooks.pod_finished.append(ends.pod_finished)
    hooks.room_opened.append(review.room_opened)
    hooks.reset.append(review.reset)
    hooks.tasks += ((Urgency.DRAINS, review.urgent_step), (Urgency.BACKFILL, review.step))
    return Starts(env, book, ends, outlook)
