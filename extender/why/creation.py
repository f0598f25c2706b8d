"""Pods and resource claims that were never made: their controller does not try, or an event says who refused it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from extender.gangs.completeness import never_complete
from extender.gangs.gang import Gang
from extender.gangs.grouping.dialects import CONTROLLER
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.pods import Pod, parse_time
from extender.objects.quantity import exact_amount, format_amount
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, Trait, some_of
from extender.objects.remedies import ASK_FOR_LESS, any_of, by_administrator, by_owner, waiting
from extender.objects.words import counted
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import is_failed_creation
from extender.why.owners import Owners, Subject, is_live, pod_subject, subject_of, time_of
from extender.why.words import ago

_OVER_QUOTA = re.compile(r"exceeded quota: ([^,]+), requested: ([^=]+)=([^,\s]+).*?used: [^=]+=([^,\s]+)")
_PREAMBLE = re.compile(r'^.*?pods? "[^"]*" is (?:forbidden|invalid): |^.*?Error creating: ', re.DOTALL)
_LONGEST_QUOTE = 300
_CLAIM_REFUSED = "FailedResourceClaimCreation"


class FailedCreate(NamedTuple):
    at: float  # 0 if it is from the owner's status, which is kept current
    message: str


class Creation:
    def __init__(self, replay: Replay, owners: Owners) -> None:
        self._replay, self._owners = replay, owners
        said = {
            subject: FailedCreate(0, record.refusal) for subject, record in owners.records.items() if record.refusal
        }
        self._of_claims: dict[Subject, str] = {}
        for event in sorted(replay.snapshot.of(kinds.EVENTS), key=time_of):
            if event.get("reason") == _CLAIM_REFUSED:
                self._of_claims[subject_of(event)] = event.get("message", "")
            elif is_failed_creation(event) and self._still_holds(event):
                said[subject_of(event)] = FailedCreate(time_of(event), event.get("message", ""))
        self.refusals = said
        self._live_pods: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in replay.cluster.pods.values() if said else ():
            if not pod.finished:
                self._live_pods[pod.namespace].append(pod)

    def of_gang(self, gang: Gang, minimum: int | None) -> Reason | None:
        if not self.refusals and not self._owners.records:
            return None
        makers = self._owners.makers_of(gang)
        lack = f"{gang} has {gang.members.live} of {counted(minimum, 'member')}" if minimum else ""
        return self._held_back(gang, minimum) or self._never_enough(gang, makers, lack) or self.of(makers, lack, gang)

    def of_claims(self, pods: Iterable[Pod]) -> Reason | None:
        """Why the resource claim of one of these pods is not made from its template. The scheduler waits for that."""
        for pod in pods if self._of_claims else ():
            message = self._of_claims.get(pod_subject(pod.namespace, pod.name))
            if message and any(key is None for key, _ in self._replay.cluster.dra.claims_of(pod)):
                cause, remedy = f"the API server answers: {message[:_LONGEST_QUOTE]}", "Correct what it objects to."
                if found := _OVER_QUOTA.search(message):
                    cause, remedy = (
                        _no_room_in(*found.groups()),
                        any_of(by_administrator("raise the quota"), ASK_FOR_LESS),
                    )
                text = f"the resource claim of pod {pod} cannot be made: {cause}"
                return Reason(Code.CREATE_REFUSED, text, {"apiServerSays": message, **NODES_WOULD_NOT_HELP}, remedy)
        return None

    def _held_back(self, gang: Gang, minimum: int | None) -> Reason | None:
        """If an operator waits for the members that exist to run before it makes the rest."""
        first = next(iter(gang.members.waiting.values()), None)
        for owner in self._owners.above(pod_subject(first.namespace, first.name)) if first and minimum else ():
            ceiling = self._owners.records[owner].ceiling if owner in self._owners.records else None
            if ceiling and minimum and ceiling.pods < minimum:
                return never_complete(gang, minimum, ceiling._replace(cause=f"{owner} {ceiling.cause}"))
        return None

    def _never_enough(self, gang: Gang, makers: list[Subject], lack: str) -> Reason | None:
        """Only for the pods of one controller: another owner may yet join a PodGroup."""
        record = self._owners.records.get(makers[0]) if makers and lack and gang.key.dialect is CONTROLLER else None
        if record is None or record.wanted is None or record.suspended or record.ended:
            return None
        if record.wanted < gang.quorum.minimum:
            text = f"{lack}: {makers[0]} makes only {counted(record.wanted, 'pod')} at a time"
            return Reason(Code.NEVER_COMPLETE, text, NODES_WOULD_NOT_HELP, "Let it make more, or lower the minimum.")
        if record.one_by_one and gang.members.waiting:
            text = f"{lack}: {makers[0]} makes each pod only once the one before is ready"
            remedy = "Create it again with podManagementPolicy: Parallel."
            return Reason(Code.NEVER_COMPLETE, text, NODES_WOULD_NOT_HELP, remedy)
        return None

    def of(self, makers: Iterable[Subject], lack: str = "", gang: Gang | None = None) -> Reason | None:
        """Why one of these owners cannot make its pods. `lack` begins the sentence."""
        maker = next((each for each in makers if each in self.refusals), None)
        if maker is None:
            return None
        at, message = self.refusals[maker]
        lack = lack or f"{maker} cannot create its pods"
        evidence = {"owner": str(maker), "apiServerSays": message, "lastRefused": ago(self._replay.now, at)}
        evidence = {key: value for key, value in evidence.items() if value}
        if found := _OVER_QUOTA.search(message):
            reason = self._over_quota(maker, gang, lack, *found.groups())
        else:
            text = f"{lack}: the API server answers: {_PREAMBLE.sub('', message)[:_LONGEST_QUOTE]}"
            reason = Reason(Code.CREATE_REFUSED, text, {}, "Correct what the API server objects to.")
        return reason.noting(**evidence, **NODES_WOULD_NOT_HELP)

    def _still_holds(self, event: Raw) -> bool:
        """An event stays for an hour, whatever has happened since."""
        maker, owners = subject_of(event), self._owners
        record, pods = owners.records.get(maker), owners.pods_of(maker)
        if owners.is_gone(maker):
            return False
        if record:
            replaced = record.uid and event["involvedObject"].get("uid", record.uid) != record.uid
            if replaced or record.ended or record.suspended:
                return False
        if record and record.wanted is not None:
            return sum(map(is_live, owners.own_pods(maker))) < record.wanted
        return all(parse_time(pod["metadata"].get("creationTimestamp")) <= time_of(event) for pod in pods)

    def _over_quota(
        self, maker: Subject, gang: Gang | None, lack: str, name: str, resource: str, requested: str, used: str
    ) -> Reason:
        snapshot, namespace = self._replay.snapshot, maker.namespace
        quotas = (raw for raw in snapshot.of(kinds.RESOURCE_QUOTAS) if raw["metadata"]["namespace"] == namespace)
        quota = next((raw for raw in quotas if raw["metadata"]["name"] == name), {})
        evidence: dict[str, object] = {"quota": name}
        if snapshot.sees(kinds.RESOURCE_QUOTAS, namespace) and _has_room(quota, resource, requested):
            text = f"{lack}: ResourceQuota {name} had no room for more {resource}, but is no longer in the way"
            return Reason(Code.CREATE_REFUSED, text, evidence, "Wait for its controller to try again.")

        text = f"{lack}: {_no_room_in(name, resource, requested, used)}"
        holders, incomplete = self._holders(maker, gang, quota, resource)
        if not holders:
            return Reason(
                Code.CREATE_REFUSED, text, evidence, any_of(by_administrator("raise the quota"), ASK_FOR_LESS)
            )
        remedy = any_of(waiting("wait for those to end"), by_administrator("raise the quota"))
        if incomplete:
            remedy = any_of(
                by_owner(f"delete or suspend {some_of(incomplete)}, which cannot start either"),
                by_administrator("raise the quota"),
            )
        evidence["quotaHeldBy"] = [f"{holder} ({amount})" for holder, amount in holders.items()][:8]
        others = f" and {len(holders) - 2} more" if len(holders) > 2 else ""
        named = sorted(holders, key=lambda holder: holder not in incomplete)[:2]
        return Reason(Code.CREATE_REFUSED, f"{text}; it is shared with {', '.join(named)}{others}", evidence, remedy)

    def _holders(self, maker: Subject, own: Gang | None, quota: Raw, limited: str) -> tuple[dict[str, str], set[str]]:
        """The others that use the quota, most first, and which of them are gangs that it keeps incomplete."""
        resource = limited.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
        amounts: Counter[str] = Counter()
        incomplete = set()
        for pod in self._live_pods[maker.namespace]:
            subject, gang = pod_subject(pod.namespace, pod.name), self._replay.gangs.of(pod.uid)
            lineage = self._owners.above(subject)
            amount = 1 if resource == "pods" else dict(pod.requests).get(resource, 0)
            if not amount or maker in lineage or (gang and gang is own):
                continue
            if _in_scope(quota, self._owners.pods[subject]["spec"].get("priorityClassName", "")):
                amounts[str(gang or lineage[-1])] += amount
                if gang and gang.reason and gang.reason.has(Trait.MAY_GROW):
                    incomplete.add(str(gang))
        return {holder: format_amount(resource, amount) for holder, amount in amounts.most_common()}, incomplete


def _has_room(quota: Raw, resource: str, requested: str) -> bool:
    limit = quota.get("spec", {}).get("hard", {}).get(resource)
    used = quota.get("status", {}).get("used", {}).get(resource)
    if limit is None or used is None:
        return limit is None
    try:
        return exact_amount(resource, used) + exact_amount(resource, requested) <= exact_amount(resource, limit)
    except ValueError:  # anyone who may create events wrote `requested`
        return False


def _in_scope(quota: Raw, priority_class: str) -> bool:
    """Of a quota's scopes, only that of priority classes is applied."""
    for term in quota.get("spec", {}).get("scopeSelector", {}).get("matchExpressions", ()):
        listed, named = priority_class in term.get("values", ()), bool(priority_class)
        meets = {"In": listed, "NotIn": not listed, "Exists": named, "DoesNotExist": not named}
        if term.get("scopeName") == "PriorityClass" and not meets.get(term.get("operator"), True):
            return False
    return True


def _no_room_in(quota: str, resource: str, requested: str, used: str) -> str:
    return f"ResourceQuota {quota} has no room for {requested} more {resource}, with {used} in use"
