"""How long a pod may run, and whether it may be stopped: by its own word, its gang's and its team's."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from extender.engine.env import Part
from extender.engine.hooks import Applicant
from extender.engine.preemption.victims import longest_grace
from extender.gangs.gang import Gang
from extender.gangs.verdict import Objection, until_it_changes
from extender.objects import annotations, kinds
from extender.objects.lifetimes import NO_TERMS, Consent, Lifetime, Terms, format_duration, parse_lifetime
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import (
    any_of,
    by_administrator,
    by_owner,
)
from extender.objects.workloads import Workload
from extender.quotas.accounts import QuotaAccounts

_LAST_SECONDS = 10  # of a gang's run. A member that came now would only fail with the others.


@dataclass(frozen=True, slots=True)
class _SameQuotas:
    quotas: QuotaAccounts
    version: int

    def __call__(self) -> bool:
        return self.quotas.version == self.version


class Allowance(NamedTuple):
    """For a pod that starts now, in seconds."""

    limit: float = math.inf  # beyond any deadline that it has already
    assured: float | None = None  # if it is interruptible


_UNLIMITED = Allowance()


@dataclass(eq=False)
class TimeLimits(Part):
    def __post_init__(self) -> None:
        self._unmarked: WeakKeyDictionary[Gang, tuple[int, str]] = WeakKeyDictionary()

    def wish(self, pod: Pod) -> Lifetime:
        """Where the pod is silent, its PodGroup speaks for it, and then the workload that Kueue's label is on."""
        own, gang = pod.lifetime, self.gangs.of(pod.uid)
        if gang and gang.group and gang.group.annotations:
            theirs = parse_lifetime({}, gang.group.annotations, {})
            is_silent = annotations.INTERRUPTIBLE not in pod.annotations
            own = own._replace(hint=own.hint or theirs.hint, interruptible=(theirs if is_silent else own).interruptible)
            own = _with_limit_of(theirs, own)
        if job := self.job_of(pod):
            own = _with_limit_of(job.lifetime, own)
            name = pod.labels.get(f"{annotations.JOB_SET}jobset-name")
            if job_set := name and self.cluster.workload(kinds.JOB_SETS, pod.namespace, name, ""):
                own = _with_limit_of(job_set.lifetime, own)
        return own

    def job_of(self, pod: Pod) -> Workload | None:
        if (owner := pod.owner) and owner.kind == "Job":
            return self.cluster.workload(kinds.JOBS, pod.namespace, owner.name, owner.uid)
        return None

    def left_of_its_job(self, pod: Pod) -> float:
        job, now = self.job_of(pod), self.timers.now()
        return (job.started or now) + job.deadline - now if job and job.deadline else math.inf

    def of_team(self, pod: Pod) -> tuple[float | None, float]:
        """The nearest default among its quota and that one's parents, and the least maximum."""
        quotas = self.cluster.quotas
        if not (quotas.enforced and pod.wants_devices) or quotas.is_the_systems(pod):
            return None, math.inf
        path = quotas.assign(pod).path
        default = next(filter(None, (level.default_time_limit for level in path)), None)
        return default, min((level.max_time_limit for level in path), default=math.inf)

    def allowance(self, pod: Pod) -> Allowance:
        wish, (default, most) = self.wish(pod), self.of_team(pod)
        if not (wish.limit or wish.interruptible or default or most < math.inf) or not self.gangs.is_ours(pod):
            return _UNLIMITED
        if wish.interruptible and not self.lack(pod):
            return Allowance(assured=self.assured_run(pod))
        most -= self._long_grace(pod)
        if wish.interruptible:  # its limit was never meant to end it
            limit = most
        else:
            has_deadline = wish.deadline or self.left_of_its_job(pod) < math.inf
            limit = min(wish.limit or (None if has_deadline else default) or most, most)
        return Allowance(min(limit, self._left_of_its_gang(pod)) if limit < math.inf else limit)

    def assured_run(self, pod: Pod) -> float:
        default, most = self.of_team(pod)
        return min(self.wish(pod).limit or default or self.config.queue.assured_run_seconds, most)

    def lack(self, pod: Pod) -> Reason | None:
        """Why a pod that is marked interruptible does not count as such."""
        if (mode := self.config.preemption.mode) != "on":
            why, remedy = f"preemption.mode is {mode}", "Ask an administrator to turn it on."
        elif (gang := self.gangs.of(pod.uid)) and (member := self._unmarked_member(gang)):
            why, remedy = f"member {member} is not marked", "Mark every member, or the PodGroup."
        elif not self.survives_eviction(pod):
            why = "its Job could fail for good if its pods were stopped"
            remedy = "Begin the Job's podFailurePolicy with a rule that ignores the condition DisruptionTarget."
        else:
            return None
        text = f"{annotations.INTERRUPTIBLE} has no effect, since {why}: it is lent no room, and never rotates"
        return Reason(Code.NOT_INTERRUPTIBLE, text, {"key": annotations.INTERRUPTIBLE}, remedy)

    def survives_eviction(self, pod: Pod) -> bool:
        if job := self.job_of(pod):
            return job.survives_eviction
        return not (pod.owner and pod.owner.kind == "Job" and kinds.JOBS in self.cluster.unread)

    def terms(self, pod: Pod, lenders: Collection[str]) -> Terms:
        limit, assured = self.allowance(pod)
        if assured is not None:
            return Terms(consent=Consent(assured, tuple(lenders)))
        if lenders:  # it may have been let in by its Job's deadline, which its owner could remove
            limit = min(limit, self.left_of_its_job(pod))
        return Terms(max(1, math.floor(limit))) if limit < (pod.lifetime.deadline or math.inf) else NO_TERMS

    def objection(self, applicant: Applicant) -> Objection | None:
        gang = applicant.gang or (self.gangs.of(applicant.pods[0].uid) if applicant.pods else None)
        for pod in unlike(applicant.pods):
            wish, most = self.wish(pod), self.of_team(pod)[1]
            if wish.problem:
                text, remedy = f"{gang or f'pod {pod}'}: {wish.problem}", "Write it as 45m, 1h30m or 2d."
                reason = Reason(Code.INVALID_TIME_LIMIT, text, NODES_WOULD_NOT_HELP, remedy)
                return Objection(reason, stands=until_it_changes)
            if gang and gang.started:
                if (
                    min(self._left_of_its_gang(pod), _LAST_SECONDS) < _LAST_SECONDS
                    and self.allowance(pod).limit < math.inf
                ):
                    text, remedy = f"{gang} has reached its time limit", "Wait until its other members have left."
                    ending = Reason(Code.OVER_TIME_LIMIT, text, NODES_WOULD_NOT_HELP, remedy)
                    return Objection(ending, self.timers.now() + _LAST_SECONDS)
            elif (asked := self._asked(pod, wish)) > most:
                stands = _SameQuotas(self.cluster.quotas, self.cluster.quotas.version)
                return Objection(self._too_long(str(gang or f"pod {pod}"), pod, asked, most), stands=stands)
        return None

    def _long_grace(self, pod: Pod) -> float:
        """A pod that ignores the signal runs on, so a grace period beyond a victim's counts towards the maximum."""
        return max(0, pod.lifetime.grace - longest_grace(self.config))

    def _asked(self, pod: Pod, wish: Lifetime) -> float:
        return min(filter(None, (wish.limit, wish.deadline)), default=1) + self._long_grace(pod)

    def _too_long(self, subject: str, pod: Pod, asked: float, most: float) -> Reason:
        quota = next(level.name for level in self.cluster.quotas.assign(pod).path if level.max_time_limit == most)
        figures = {"timeLimit": format_duration(asked), "maxTimeLimit": format_duration(most)}
        with_grace = " with its grace period" * bool(self._long_grace(pod))
        text = f"{subject} asks to run for {figures['timeLimit']}{with_grace}, and quota {quota} allows "
        text += figures["maxTimeLimit"]
        remedy = any_of(
            by_owner(f"ask for {figures['maxTimeLimit']} or less"),
            by_administrator(f"raise {annotations.QUOTA_MAX_TIME_LIMIT}"),
        )
        return Reason(Code.OVER_TIME_LIMIT, text, {"quota": quota, **figures, **NODES_WOULD_NOT_HELP}, remedy)

    def _left_of_its_gang(self, pod: Pod) -> float:
        """A member that comes later ends with those that run."""
        gang, now = self.gangs.of(pod.uid), self.timers.now()
        if gang is None:
            return math.inf
        limited = ((each.started, each.lifetime.deadline) for each in gang.members.bound.values())
        return max(((since or now) + seconds - now for since, seconds in limited if seconds), default=math.inf)

    def _unmarked_member(self, gang: Gang) -> str:
        """It would keep the others from being stopped, and they would have no end either."""
        if (known := self._unmarked.get(gang)) is None or known[0] != gang.revision:
            live = (pod for pod in gang.members.all.values() if not (pod.finished or pod.consent))
            name = next((pod.name for pod in live if not self.wish(pod).interruptible), "")
            known = self._unmarked[gang] = (gang.revision, name)
        return known[1]


def unlike(pods: Collection[Pod]) -> list[Pod]:
    """One of each kind, as far as their ends go."""
    if len(pods) < 2:
        return list(pods)
    return list({(pod.lifetime, pod.owner, pod.requests, pod.wants_devices): pod for pod in pods}.values())


def _with_limit_of(other: Lifetime, own: Lifetime) -> Lifetime:
    is_given = other.limit or other.problem
    return (
        own._replace(limit=other.limit, problem=other.problem) if is_given and not (own.limit or own.problem) else own
    )
