"""How long work may run and whether it may be stopped, as the manual tells it."""

import math

from extender.objects import kinds
from tests.kit.reference.calendar import (
    DEFAULT_LIMIT,
    INTERRUPTIBLE,
    MAX_LIMIT,
    UNREADABLE,
    consent_of,
    deadline_of,
    limit_on,
    running_since,
    seconds_in,
    started_at,
)
from tests.kit.reference.objects import annotations_of, name_of, namespace_of
from tests.kit.reference.world import gpus_of, group_of, is_live, phase_of, takes_room, uid_of
from tests.kit.storm.judges.quotas import levels_among


class Limits:
    def __init__(self, model, objects, sent_at=None):
        """`objects` gives those of a kind: what the API server has, or what the engine has been told."""
        self._config, self._now, self._objects = model.config, model.clock.now, objects
        self._sent_at = sent_at or {}  # by UID. Behind a late watch, a Binding is all that is known of a start.

    def _named(self, kind, raw, name):
        key = (namespace_of(raw), name)
        return name and next((it for it in self._objects(kind) if (namespace_of(it), name_of(it)) == key), None)

    def _group(self, raw):
        return self._named(kinds.POD_GROUPS, raw, group_of(raw))

    def job(self, raw):
        owners = (each for each in raw["metadata"].get("ownerReferences", ()) if each["kind"] == "Job")
        return next((self._named(kinds.JOBS, raw, each["name"]) for each in owners), None)

    def fellows(self, raw):
        """Its gang's members that have not finished, or the pod alone."""
        if not group_of(raw):
            return [raw]
        members = (it for it in self._objects(kinds.PODS) if group_of(it) == group_of(raw))
        return [
            it for it in members if namespace_of(it) == namespace_of(raw) and phase_of(it) in ("Pending", "Running")
        ]

    def running_with(self, raw):
        return [each for each in self.fellows(raw) if takes_room(each) and is_live(each)]

    def asked(self, raw):
        return limit_on(raw) or limit_on(self._group(raw)) or limit_on(self.job(raw)) or None

    def of_team(self, raw):
        """The nearest default, and the least maximum."""
        if self._config.quotas.mode != "enforce" or not (gpus_of(raw) or raw["spec"].get("resourceClaims")):
            return None, math.inf
        raws = {namespace_of(each): each for each in self._objects(kinds.ELASTIC_QUOTAS)}
        said = [annotations_of(raws[level]) for level in levels_among(raws.values(), namespace_of(raw))]
        default = next(filter(None, (seconds_in(each.get(DEFAULT_LIMIT)) for each in said)), None)
        return default, min((seconds_in(each.get(MAX_LIMIT)) or math.inf for each in said), default=math.inf)

    def is_marked(self, raw):
        group = self._group(raw)
        return ((annotations_of(group) if group else {}) | annotations_of(raw)).get(INTERRUPTIBLE) == "true"

    def survives_eviction(self, raw):
        """The storm's Jobs either ignore evictions, or may not fail at all."""
        job = self.job(raw)
        return not job or "podFailurePolicy" in job["spec"] or job["spec"].get("backoffLimit") != 0

    def is_interruptible(self, raw):
        """If it starts now."""
        if not (self._config.preemption.mode == "on" and self.is_marked(raw) and self.survives_eviction(raw)):
            return False
        return all(self.is_marked(each) or consent_of(each) for each in self.fellows(raw))

    def assured_run(self, raw):
        default, most = self.of_team(raw)
        asked = self.asked(raw)
        return min((asked != UNREADABLE and asked) or default or self._config.queue.assured_run_seconds, most)

    def left_of_job(self, raw):
        job = self.job(raw)
        return (started_at(job) or self._now) + deadline_of(job) - self._now if job else math.inf

    def left_of_gang(self, raw):
        limited = (each for each in self.running_with(raw) if deadline_of(each) < math.inf)
        return max(((running_since(it) or self._now) + deadline_of(it) - self._now for it in limited), default=math.inf)

    def limit(self, raw):
        """For a pod that starts now and is not interruptible, beside any deadline that it has."""
        default, most = self.of_team(raw)
        if self.is_marked(raw):
            return most
        has_deadline = min(deadline_of(raw), self.left_of_job(raw)) < math.inf
        return min(self.asked(raw) or (None if has_deadline else default) or most, most)

    def is_refused(self, raw):
        asked = min(self.asked(raw) or math.inf, deadline_of(raw))
        return asked == UNREADABLE or self.of_team(raw)[1] < asked < math.inf

    def turn_ends(self, raw):
        """For a running pod, when its assured run is over. None unless it may be stopped."""
        pods = self.running_with(raw) or [raw]
        consents = list(filter(None, map(consent_of, pods)))
        if self._config.preemption.mode != "on" or not (consents or all(map(self.is_marked, pods))):
            return None
        since = min(running_since(each) or self._sent_at.get(uid_of(each), self._now) for each in pods)
        if not all(map(self.survives_eviction, pods)):
            return since + min(self.of_team(each)[1] for each in pods)
        return since + min([each["assuredSeconds"] for each in consents] or map(self.assured_run, pods))
