"""Judges the terms that a pod starts on: its deadline, or else its consent to being stopped."""

import math
from collections import defaultdict

from extender.engine.effects import Bind
from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.calendar import consent_of, deadline_of
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.knowledge import gang_of, is_odd


class Terms(Part):
    def __init__(self, model, known, gangs, require):
        super().__init__(model)
        self._known, self._gangs, self._require = known, gangs, require
        self._due = defaultdict(set)  # by UID, deadlines with assured runs: any Binding that was sent may land
        self._fixed = {}  # by UID, those that a bound pod has

    def judge(self, bind):
        if not isinstance(bind, Bind) or bind.dry_run or is_odd(raw := self._known.pod(bind.target.uid)):
            return
        limits = self._known.limits()
        has_begun = gang_of(raw) and self._gangs.have_run(gang_of(raw))
        self._require(has_begun or not limits.is_refused(raw), Check.LIMIT_ALLOWED, name_of(raw))
        self._due[uid_of(raw)] |= self._terms_for(raw, limits)

    def _terms_for(self, raw, limits):
        if limits.is_interruptible(raw):
            return {(deadline_of(raw), limits.assured_run(raw))}
        ends = {limit := limits.limit(raw)}
        if limit < math.inf and gang_of(raw):
            with_the_others = {min(limit, limits.left_of_gang(raw))}
            ends = with_the_others if gang_of(raw) in self._gangs.started else ends | with_the_others
        # In room that is lent, its Job's deadline is fixed on it too. Contests show whether that is done.
        ends |= {min(end, limits.left_of_job(raw)) for end in ends}
        return {(min(deadline_of(raw), end if end == math.inf else max(1, math.floor(end))), None) for end in ends}

    def observe(self, changes):
        for kind, raw, _ in changes:
            if kind != kinds.PODS or not raw["spec"].get("nodeName") or is_odd(raw):
                continue
            consent, uid = consent_of(raw), uid_of(raw)
            terms = (deadline_of(raw), consent and consent["assuredSeconds"])
            told = f"{name_of(raw)} has the deadline and assured run {terms}, not"
            if due := self._due.pop(uid, None) if uid not in self._fixed else None:
                self._require(
                    any(_are_alike(terms, each) for each in due),
                    Check.TERMS_FIXED,
                    f"{told} {' or '.join(sorted(map(str, due)))}",
                )
            self._require(self._fixed.setdefault(uid, terms) == terms, Check.NEVER_CUT, f"{told} {self._fixed[uid]}")


def _are_alike(terms, due):
    """What is left of a gang's run is rounded down."""
    return terms[1] == due[1] and due[0] - 1 <= terms[0] <= due[0]
