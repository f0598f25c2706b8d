"""How far a gang's current run has come. This is all that cannot be read off its pods, so it is an annotation."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson

from extender.gangs.members import Members
from extender.objects import annotations, limits
from extender.objects.pods import Pod, format_time, parse_time

_YEAR_9999 = 253_370_764_800


def read_record(text: str | None) -> dict[str, Any]:
    """One of our JSON annotations. Anyone can edit them, so one that cannot be read counts as empty."""
    try:
        record = orjson.loads(text or "{}")
    except orjson.JSONDecodeError:
        return {}
    return record if isinstance(record, dict) else {}


def read_time(text: object, now: float = math.inf) -> float:
    """0 if it is no time that we could have written. One in the future counts as `now`."""
    try:
        seconds = parse_time(text) if isinstance(text, str) else 0
    except (ValueError, OverflowError):
        return 0
    return min(seconds, now) if 0 < seconds < _YEAR_9999 else 0


def commit_of(pods: Iterable[Pod]) -> str:
    """The mark that our Bindings left on these members. All commits of one run share it."""
    return next(filter(read_time, (pod.annotations.get(annotations.COMMIT, "")[:40] for pod in pods)), "")


@dataclass(slots=True)
class Progress:
    started_at: float = 0
    commit: str = ""
    minimum: int = 0  # when it started; one that raises it later has lost nothing
    deleted: int = 0  # members that succeeded and are gone
    earlier_run_until: float = 0  # pods created up to then belong to a run that has finished
    present: dict[str, str] = field(default_factory=dict)  # members that succeeded and still exist, with their roles
    succeeded_as: Counter[str] = field(default_factory=Counter)  # by role, the deleted ones included

    @property
    def succeeded(self) -> int:
        return self.deleted + len(self.present)

    @classmethod
    def restore(cls, texts: Iterable[str | None], members: Members, now: float, *, inherited: bool) -> "Progress":
        """From the annotation on the group or, if there is none, those on the members.

        Only an `inherited` gang can have started unseen. Of any other, a record that says so is forged.
        """
        records = [read_record(text) for text in texts if text]
        commit = commit_of(members.bound.values())
        progress = cls(commit=commit)
        # A record with another commit's mark is left over from an earlier run.
        if members.bound and inherited:
            times = (read_time(record.get("at"), now) for record in records if commit in ("", record.get("commit")))
            progress.started_at = max(times, default=0)
            progress.minimum = max((_count(record, "minimum") for record in records), default=0)
        progress.earlier_run_until = max(
            (read_time(record.get("earlierRunUntil"), now) for record in records), default=0
        )
        for pod in members.succeeded.values():
            progress.note_success(pod)
        for record in records:
            missing = _count(record, "succeeded") - len(progress.present)
            progress.deleted = max(progress.deleted, _count(record, "deleted"), missing)
            if isinstance(roles := record.get("roles"), dict) and len(roles) <= limits.ROLES:
                progress.succeeded_as |= Counter({role: _count(roles, role) for role in roles})
        return progress

    def note_success(self, pod: Pod) -> None:
        if pod.uid not in self.present and (not self.earlier_run_until or pod.created > self.earlier_run_until):
            self.present[pod.uid] = role = pod.role
            self.succeeded_as.update([role] if role else ())

    def note_deletion(self, uid: str) -> None:
        if uid in self.present:
            del self.present[uid]
            self.deleted += 1

    def finish_run(self, members: Members) -> None:
        self.earlier_run_until = max((pod.created for pod in members.succeeded.values()), default=0)
        self.present.clear()
        self.forget_deleted()

    def forget_deleted(self) -> None:
        self.deleted, self.succeeded_as = 0, Counter(filter(None, self.present.values()))

    def annotation(self, members: Members) -> str | None:
        record = {
            "at": self.started_at and format_time(self.started_at),
            "commit": self.started_at and self.commit,
            "minimum": self.started_at and self.minimum,
            "succeeded": self.succeeded,
            "deleted": self.deleted,
            "roles": {role[:253]: count for role, count in self.succeeded_as.most_common(limits.ROLES)},
            "earlierRunUntil": bool(members.succeeded and self.earlier_run_until)
            and format_time(self.earlier_run_until),
        }
        kept = {key: value for key, value in record.items() if value}
        return orjson.dumps(kept).decode() if kept else None


def _count(record: dict[str, Any], key: str) -> int:
    value = record.get(key)
    return value if type(value) is int and 0 < value < 1 << 30 else 0
