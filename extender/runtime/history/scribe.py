"""Keeps one namespace's history. It gets a turn at most every ten seconds, and a turn is at most one write.

Each turn reads what is stored and writes on the condition that this has not changed. So a write that is lost, is
repeated or comes from a former leader can do no harm, and nothing needs to be fenced.
"""

import logging
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from extender.config import Config
from extender.engine.history.recorder import UNWRITTEN_SECONDS, Recorder
from extender.engine.history.stints import Journal, Stint
from extender.engine.history.telling import records_of
from extender.gangs.ids import short_id
from extender.history import paging, stored
from extender.history.paging import Batch, Unsent
from extender.history.records import Record, RollCall, entries_of, line_of, lines_in
from extender.history.stored import ARCHIVES, HEAD_NAME, HISTORIES, Archive, Head, Page, PageNote
from extender.history.totals import DAY, Totals, latest
from extender.objects.kinds import Raw
from extender.planning.work import Work
from extender.runtime.history.store import HistoryStore, NamespaceGone, Overtaken
from extender.runtime.logs import RECORD
from extender.runtime.steps import in_steps

log = logging.getLogger(__name__)

TURN_SECONDS = 10
ARCHIVE_SECONDS = 300
_LAG_SECONDS = 60  # by so much may another replica's watch and clock differ from ours
_PODS_PER_STEP = 25
_LINE_BYTES_A_BATCH = 256 << 10
_RECALLED_BYTES = 128 << 10


@dataclass(eq=False)
class Scribe:
    namespace: str
    store: HistoryStore
    recorder: Recorder
    config: Config
    now: Callable[[], float]

    head: Head = field(default_factory=Head)  # as last read or written, less its detail and its totals
    totals: Totals = field(default_factory=Totals)
    archived_through: float = 0
    unsent: Unsent = field(default_factory=Unsent)
    turn_at: float = -math.inf
    behind_since: float | None = None

    def __post_init__(self) -> None:
        self._head_through = self._archive_due_at = self._roll_call_at = self._refused_at = 0.0
        self._head_expires_at = self._archive_expires_at = math.inf
        self._written_page, self._deleted_pages = "", set[str]()
        self._has_just_archived = True  # so the head goes first

    @property
    def journal(self) -> Journal:
        return self.recorder.journals[self.namespace]

    @property
    def pages(self) -> list[PageNote]:
        return [page for page in self.head.pages if page.name not in self._deleted_pages]

    @property
    def size(self) -> int:
        return sum(page.size for page in self.pages)

    @property
    def is_needed(self) -> bool:
        return bool(self._head_through or self.archived_through or self.unsent.batches) or not self.journal.is_empty

    # What is stored

    def note(self, head: Head, archived: Totals) -> None:
        self.totals = Totals()
        self._note_head(head)
        self._note_archive(archived)

    def _note_head(self, head: Head) -> None:
        self.head = head.model_copy(update={"detail": b"", "totals": Totals()})
        self.totals, self._head_through = latest(self.totals, head.totals), head.totals.through
        self._head_expires_at = min(
            head.totals.expires_at or math.inf,
            head.detail_since + paging.page_span(self.config.history.days) if head.detail else math.inf,
        )
        self._deleted_pages &= {page.name for page in head.pages}

    def _note_archive(self, totals: Totals) -> None:
        self.totals, self.archived_through = latest(self.totals, totals), totals.through
        self._archive_expires_at = totals.expires_at or math.inf

    def forget_what_is_stored(self, *, gives_up: bool) -> None:
        """The meter keeps all that the archive lacks, as the head goes with its namespace."""
        too_old = self.now() - UNWRITTEN_SECONDS if gives_up else 0
        self.journal.meter.forget(max(self.archived_through, too_old))
        self.journal.forget_ends(max(self.head.told_through - _LAG_SECONDS, too_old))
        self.unsent.drop_before(too_old)
        for holder in (self.journal, self.unsent):
            if holder.dropped_until <= self.head.told_through:  # another replica wrote what this one dropped
                holder.dropped_until = 0

    async def read_back(self, learn: Callable[[str, Record], None] | None) -> None:
        """Go through the newest detail, so that no end is told again."""
        if (raw := await self.store.get(HISTORIES, self.namespace, HEAD_NAME)) is None:
            return
        head = stored.read(Head, raw)
        details, ended = [head.detail], set[str]()
        for note in reversed(head.pages):
            if sum(map(len, details)) >= _RECALLED_BYTES:
                break
            if page := await self.store.get(HISTORIES, self.namespace, note.name):
                details.insert(0, stored.read(Page, page).detail)

        def go_through(detail: bytes) -> Work[None]:
            for number, entry in enumerate(entries_of(lines_in(detail, stored.title(raw)), stored.title(raw)), 1):
                if isinstance(entry, Record):
                    ended.update(pod.id for pod in entry.pods if pod.ended)
                    if learn:
                        learn(self.namespace, entry)
                if number % _PODS_PER_STEP == 0:
                    yield _PODS_PER_STEP

        for detail in details:
            await in_steps(go_through(detail))
        self.journal.ended = deque(each for each in self.journal.ended if short_id(each.pod.uid) not in ended)

    async def totals_now(self, base: Totals) -> Totals:
        now, half_life = round(self.now(), 3), self.config.queue.half_life_seconds
        return base.plus(await in_steps(self.journal.meter.use(base.through, now, half_life)), now, half_life)

    # What has happened

    def begin_term(self) -> None:
        self._roll_call_at, self.behind_since = 0, None

    def collect(self) -> Work[None]:
        """Log the news, and queue them."""
        journal, now = self.journal, round(self.now(), 3)
        calls_roll = self._roll_call_is_due
        news = [*journal.ended, *(journal.open.values() if calls_roll else journal.changed)]
        journal.ended.clear()
        journal.changed.clear()
        lines, size = list[bytes](), 0
        for first in range(0, len(news), _PODS_PER_STEP):
            for line in self._told(news[first : first + _PODS_PER_STEP], now):
                lines.append(line)
                size += len(line)
            if size > _LINE_BYTES_A_BATCH:
                self.unsent.add(Batch(now, (yield from paging.packed(lines))))
                lines, size = [], 0
            yield _PODS_PER_STEP
        if calls_roll and self.head.has_open_pods:
            lines.append(line_of(RollCall(roll_call=now, last_seen=self._head_through)))
        if calls_roll:
            self._roll_call_at = now + paging.page_span(self.config.history.days)
        if lines:
            self.unsent.add(Batch(now, (yield from paging.packed(lines))))

    def _told(self, stints: list[Stint], now: float) -> list[bytes]:
        records = records_of(stints, self.recorder.cluster, now)
        lines = [line_of(record) for record in records]
        for line in lines:
            log.info("history of %s", self.namespace, extra={RECORD: (self.namespace, line)})
        return lines

    @property
    def _roll_call_is_due(self) -> bool:
        """A new leader tells all pods again, which shows who went meanwhile. So does any, before pages expire."""
        return self.now() >= self._roll_call_at

    # Writing

    def has_news(self, quiet_seconds: float) -> bool:
        journal = self.journal
        if journal.has_news or self.unsent.batches or self._deleted_pages:
            return True
        if self._roll_call_is_due and (journal.open or self.head.has_open_pods):
            return True
        return journal.meter.is_running and self.now() >= max(self._head_through, self._refused_at) + quiet_seconds

    def has_chores(self, *, is_too_large: bool) -> bool:
        return self._archive_is_due or self._head_has_chores(is_too_large)

    def _head_has_chores(self, is_too_large: bool) -> bool:
        return self.now() >= self._head_expires_at or self._page_to_delete(0, is_too_large) is not None

    @property
    def _archive_is_due(self) -> bool:
        meter, now = self.journal.meter, self.now()
        last_use = now if meter.is_running else meter.changed_at
        is_behind = last_use > max(self.archived_through, meter.known_from)
        is_behind |= bool(self.totals.series) and self._head_through > self.archived_through
        return now >= self._archive_due_at and (is_behind or now >= self._archive_expires_at)

    def _page_to_delete(self, coming: int, is_too_large: bool) -> PageNote | None:
        if not (pages := self.pages):
            return None
        has_expired = pages[0].until < self.now() - self.config.history.days * DAY
        return pages[0] if has_expired or is_too_large or self.size + coming > paging.NAMESPACE_BYTES else None

    async def take_turn(self, *, has_news: bool, is_too_large: bool) -> None:
        """`is_too_large` if the cluster's detail is, and this namespace has the most."""
        raw = await self.store.get(HISTORIES, self.namespace, HEAD_NAME)
        raw_archive = await self.store.get(ARCHIVES, "", self.namespace)
        head = stored.read(Head, raw) if raw else Head()
        self.note(head, stored.read(Archive, raw_archive).totals if raw_archive else Totals())
        page = paging.page_due(head, self.config.history.days)
        to_write = page if page and page.name != self._written_page else None
        # The archive and the head take turns, so that neither can starve the other.
        if self._archive_is_due and not (self._has_just_archived and (has_news or self._head_has_chores(is_too_large))):
            await self._write_archive(raw_archive)
        elif old := self._page_to_delete(to_write.size if to_write else 0, is_too_large):
            await self.store.delete(HISTORIES, stored.as_object(Page(), self.namespace, old.name))
            self._deleted_pages.add(old.name)
        elif to_write:
            self._has_just_archived = False
            with suppress(Overtaken):  # by an earlier try, or an earlier leader
                await self.store.put(
                    HISTORIES, stored.as_object(Page(detail=head.detail), self.namespace, to_write.name)
                )
            self._written_page = to_write.name
        else:
            await self._write_head(paging.with_page(head, page) if page else head, raw)

    async def _write_archive(self, old: Raw | None) -> None:
        self._has_just_archived = True
        archive = Archive(totals=await self.totals_now(self.totals))
        if archive.totals.series:
            await self.store.put(ARCHIVES, stored.as_object(archive, self.namespace, replaces=old))
        elif old:
            await self.store.delete(ARCHIVES, old)
        self._note_archive(archive.totals if archive.totals.series else Totals())
        self.journal.meter.forget(archive.totals.through)
        self._archive_due_at = self.now() + ARCHIVE_SECONDS

    async def _write_head(self, head: Head, old: Raw | None) -> None:
        self._has_just_archived = False
        batches, journal = self.unsent.for_one_write(), self.journal
        head = await in_steps(paging.with_batches(paging.without_pages(head, self._deleted_pages), batches))
        head.totals = await self.totals_now(self.totals)
        head.cut_before = max(head.cut_before, self.unsent.dropped_until, journal.dropped_until)
        is_all = len(batches) == len(self.unsent.batches)
        head.has_open_pods = bool(journal.open or journal.ended) or not is_all
        if is_all:
            head.told_through = max([head.told_through, *(batch.at for batch in batches)])
        is_empty = not (head.detail or head.pages or head.totals.series or journal.open)
        try:
            if not is_empty:
                await self.store.put(HISTORIES, stored.as_object(head, self.namespace, replaces=old))
            elif old:
                await self.store.delete(HISTORIES, old)
        except NamespaceGone:  # the log has its last records, and the archive gets its last totals
            is_empty, self._archive_due_at, self._refused_at = True, 0, self.now()
        self.unsent.sent(len(batches))
        self._note_head(Head() if is_empty else head)
        self.behind_since = None if is_all else self.unsent.batches[0].at
