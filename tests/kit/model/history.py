"""History's objects in memory, and its keeper as a part of the model."""

import itertools

import orjson

from extender.documents import InputError
from extender.engine.engine import Engine
from extender.history.reading import details_in, totals_in
from extender.history.stored import ARCHIVES, HEADS, HISTORIES, PART
from extender.runtime.history.keeper import Keeper
from extender.runtime.history.store import NamespaceGone, Overtaken
from tests.kit.model.part import Part


def run(coroutine):
    """Nothing in memory really waits, so no event loop is needed."""
    for _ in coroutine.__await__():
        pass


class MemoryHistory:
    """`fault` is asked at each write, and may answer "refused" or "reply lost"."""

    def __init__(self, clock):
        self.stored, self.writes, self.gone_namespaces = {}, [], set()
        self.fault, self.is_installed = lambda: None, True
        self._clock, self._versions = clock, itertools.count(1)

    def all(self, kind):
        return [orjson.loads(text) for key, text in sorted(self.stored.items()) if key[0] == kind.name]

    async def objects(self, kind, selector="", namespace=""):
        if not self.is_installed:
            raise InputError(f"the cluster has no {kind.resource}")
        for raw in self.all(kind):
            if selector in ("", f"{PART}={raw['metadata'].get('labels', {}).get(PART)}"):
                yield raw

    async def get(self, kind, namespace, name):
        return orjson.loads(self.stored.get((kind.name, namespace, name), "null"))

    async def put(self, kind, raw):
        key, version = self._begin_write(kind, raw), raw["metadata"].get("resourceVersion")
        if key[1] in self.gone_namespaces:
            raise NamespaceGone(key[1])
        if version != (orjson.loads(self.stored[key])["metadata"]["resourceVersion"] if key in self.stored else None):
            raise Overtaken(str(key))
        metadata = raw["metadata"] | {"resourceVersion": str(next(self._versions))}
        self.stored[key] = orjson.dumps(raw | {"metadata": metadata})
        self._end_write()

    async def delete(self, kind, raw):
        self.stored.pop(self._begin_write(kind, raw), None)
        self._end_write()

    def _begin_write(self, kind, raw):
        namespace, name = raw["metadata"].get("namespace", ""), raw["metadata"]["name"]
        self.writes.append((self._clock(), namespace or name))
        self._fault = self.fault()
        if self._fault == "refused":
            raise InputError("the write is refused")
        return kind.name, namespace, name

    def _end_write(self):
        if self._fault == "reply lost":
            raise InputError("the reply is lost")

    def delete_namespace(self, namespace):
        self.gone_namespaces.add(namespace)
        self.stored = {key: text for key, text in self.stored.items() if key[1] != namespace}

    def details(self):
        return details_in(self.all(HISTORIES))

    def totals(self):
        heads = [raw for raw in self.all(HISTORIES) if f"{PART}={raw['metadata']['labels'][PART]}" == HEADS]
        return totals_in([*heads, *self.all(ARCHIVES)])


class KeptHistory(Part):
    """With `standby`, a second replica watches too, and leads for a moment whenever the first is killed."""

    def __init__(self, model, *, standby=False):
        super().__init__(model)
        self.store, self.keeper = MemoryHistory(model.clock), None
        self._ticked_at, self._terms = None, itertools.count()
        self._term = self._standby_term = self._standby = None
        if standby:
            self._standby_engine = Engine(model.config, model.clock)
            for kind in self._standby_engine.kinds:
                self._pass_on((kind, raw, False) for raw in self.api.objects(kind))
                self._standby_engine.end_list(kind)
            self._standby = Keeper(self._standby_engine, self.store, lambda: self._standby_term)
            run(self._standby.tick())

    def engine_started(self):
        if self._standby and self.keeper:
            self._lead_for_a_moment()
        engine = self.model.engine
        self.keeper = Keeper(engine, self.store, lambda: self._term if engine.active else None)
        engine.parts.hooks.activated.append(self._begin_term)
        self._begin_term()

    def _begin_term(self):
        self._term, self._ticked_at = str(next(self._terms)), None

    def _lead_for_a_moment(self):
        self._pass_on(self.api.changes)
        fault, self.store.fault, self._standby_term = self.store.fault, lambda: None, str(next(self._terms))
        run(self._standby.tick())
        run(self._standby.give_last_turns())
        self.store.fault, self._standby_term = fault, None

    def observe(self, changes):
        if self._standby:
            self._pass_on(changes)

    def _pass_on(self, changes):
        for kind, raw, deleted in changes:
            if kind in self._standby_engine.kinds:
                (self._standby_engine.delete if deleted else self._standby_engine.put)(kind, raw)

    def before_step(self):
        """It sets no timer, so it changes nothing about when the model wakes."""
        if self._ticked_at != self.model.clock.now:
            self._ticked_at = self.model.clock.now
            run(self.keeper.tick())

    def pass_time(self, seconds, step=10):
        for _ in range(round(seconds / step)):
            self.model.advance(step)
