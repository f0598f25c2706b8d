"""Gives each namespace's scribe its turns while this replica leads. Nothing here can stop the service or unready it."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from extender.documents import InputError
from extender.engine.engine import Engine
from extender.engine.history.recorder import UNWRITTEN_SECONDS
from extender.engine.history.register import register
from extender.history import paging, stored
from extender.history.stored import ARCHIVES, HEADS, HISTORIES, Archive, Head
from extender.history.totals import Totals
from extender.runtime.history.scribe import TURN_SECONDS, Scribe
from extender.runtime.history.store import HistoryStore
from extender.runtime.steps import in_steps

log = logging.getLogger(__name__)

SURVEY_SECONDS = 600
QUIET_SECONDS = 60  # between the writes of a namespace whose pods only run; more if there are more namespaces than this
_RECALL_SECONDS = 2  # for so long may a start wait for the teams' recent use
_LAST_WRITES_SECONDS = 3
_MOST_LAST_TURNS = 3
_JUST_LED_SECONDS = 30
_SCRIBES_PER_STEP = 50


class Keeper:
    def __init__(self, engine: Engine, store: HistoryStore, term: Callable[[], str | None]) -> None:
        """`term` names the spell in which this replica leads with a current view, if it does."""
        self.recorder, self._learning = register(engine.parts, engine.parts.calendar)
        self.scribes: dict[str, Scribe] = {}
        self.writes: Counter[str] = Counter(done=0, failed=0)
        self.problems: dict[str, str] = {}  # by namespace, or under "" for all
        self._config, self._store, self._term, self._now = engine.config, store, term, engine.parts.timers.now
        self._began_at = self._now()
        self._survey_at = self._led_at = -math.inf
        self._served_term: str | None = None
        self._has_learned = False
        self._first_survey_ended, self._lock = asyncio.Event(), asyncio.Lock()

    @property
    def lag(self) -> float:
        """For how long the oldest news have waited to be written."""
        since = (each.behind_since for each in self.scribes.values() if each.behind_since is not None)
        return self._now() - min(since, default=self._now()) if self._served_term is not None else 0

    async def run(self, is_synced: Callable[[], bool]) -> None:
        while True:
            if is_synced():
                async with self._lock:
                    await self._trying("", self.tick(), clears=False)
            await asyncio.sleep(1 if self.recorder.has_begun else 0.01)

    async def recalled(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._first_survey_ended.wait(), _RECALL_SECONDS)

    async def tick(self) -> None:
        await in_steps(self.recorder.keep_up() if self.recorder.has_begun else self.recorder.begin())
        term = self._term()
        is_new_term, self._served_term = term is not None and term != self._served_term, term
        if is_new_term or self._now() >= self._survey_at:
            await self._survey(is_new_term)
        if term is not None:
            self._led_at = self._now()
            await self._give_turns(lambda scribe: self._term() == term and self._now() >= scribe.turn_at)

    async def finish(self) -> None:
        """At a clean stop."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WRITES_SECONDS), self._lock:
                await self.give_last_turns()

    async def give_last_turns(self) -> None:
        """Our scheduler may have given the Lease up a moment before."""
        for _ in range(_MOST_LAST_TURNS if self._now() < self._led_at + _JUST_LED_SECONDS else 0):
            await self._give_turns(lambda scribe: True, quiet_seconds=1)

    def _scribe(self, namespace: str) -> Scribe:
        if namespace not in self.scribes:
            self.scribes[namespace] = Scribe(namespace, self._store, self.recorder, self._config, self._now)
        return self.scribes[namespace]

    async def _survey(self, is_new_term: bool) -> None:
        """A standby does so too, to forget what the leader has written."""
        has_read = await self._trying("", self._read_all())
        self._survey_at = self._now() + (SURVEY_SECONDS if has_read else TURN_SECONDS)
        scribes = [self._scribe(name) for name in {*self.scribes, *self.recorder.journals}]
        learns = has_read and not self._has_learned
        if learns:
            self._has_learned = True
            self._learning.recall_use([await each.totals_now(each.totals) for each in scribes])
        self._first_survey_ended.set()
        for scribe in scribes:
            scribe.forget_what_is_stored(gives_up=self._now() > self._began_at + UNWRITTEN_SECONDS)
            if is_new_term:
                scribe.begin_term()
            if scribe.head.told_through and (learns or (has_read and is_new_term and scribe.journal.ended)):
                await self._trying(scribe.namespace, scribe.read_back(self._learning.recall_runs if learns else None))
            if not scribe.is_needed:
                del self.scribes[scribe.namespace], self.recorder.journals[scribe.namespace]
                self.problems.pop(scribe.namespace, None)
            await asyncio.sleep(0)

    async def _read_all(self) -> None:
        """An object that cannot be read holds up only its own namespace, whose turns will say so."""
        archived: dict[str, Totals] = {}
        unseen = set(self.scribes)
        async for raw in self._store.objects(ARCHIVES):
            with suppress(InputError):
                archived[raw["metadata"]["name"]] = stored.read(Archive, raw).totals
        unseen |= archived.keys()
        async for raw in self._store.objects(HISTORIES, HEADS):
            with suppress(InputError):
                namespace = raw["metadata"]["namespace"]
                self._scribe(namespace).note(stored.read(Head, raw), archived.get(namespace, Totals()))
                unseen.discard(namespace)
        for namespace in unseen:
            self._scribe(namespace).note(Head(), archived.get(namespace, Totals()))

    async def _give_turns(self, may: Callable[[Scribe], bool], quiet_seconds: float = 0) -> None:
        scribes = [self._scribe(name) for name in sorted({*self.scribes, *self.recorder.journals})]
        quiet_seconds = quiet_seconds or max(QUIET_SECONDS, sum(each.journal.meter.is_running for each in scribes))
        is_over = sum(each.size for each in scribes) > paging.CLUSTER_BYTES
        largest = max(scribes, key=lambda each: each.size) if is_over else None
        for number, scribe in enumerate(filter(may, scribes), 1):
            if number % _SCRIBES_PER_STEP == 0:
                await asyncio.sleep(0)
            has_news, is_too_large = scribe.has_news(quiet_seconds), scribe is largest
            if not (has_news or scribe.has_chores(is_too_large=is_too_large)):
                continue
            if has_news and scribe.behind_since is None:
                scribe.behind_since = self._now()
            await in_steps(scribe.collect())
            if "" not in self.problems:
                turn = scribe.take_turn(has_news=has_news, is_too_large=is_too_large)
                self.writes["done" if await self._trying(scribe.namespace, turn) else "failed"] += 1
            scribe.turn_at = self._now() + TURN_SECONDS

    async def _trying(self, namespace: str, work: Awaitable[None], *, clears: bool = True) -> bool:
        try:
            await work
        except Exception as error:
            problem = f"history{f' of namespace {namespace}' * bool(namespace)} is not being kept: {error}"
            if problem != self.problems.get(namespace):
                log.warning("%s", problem, exc_info=not isinstance(error, InputError))
            self.problems[namespace] = problem
            if not namespace:
                self._survey_at = min(self._survey_at, self._now() + TURN_SECONDS)
            return False
        if clears:
            self.problems.pop(namespace, None)
        return True
