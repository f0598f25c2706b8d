"""Takes in the cluster's objects, from the watch and from the verbs, and keeps a relist from losing any."""

import logging
import math
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from extender.cluster.state import key_of
from extender.dra.pod_requests import complete
from extender.engine.env import Part
from extender.engine.hooks import Urgency
from extender.engine.volume_users import VolumeUsers
from extender.gangs.gang import Gang
from extender.objects import kinds
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import DEFAULT_SCHEDULER, Pod
from extender.quotas.directory import Tenancy

log = logging.getLogger(__name__)

_MOST_TOMBSTONES = 20_000
_UNSEEN_SECONDS = 120  # a pending pod that the watch has not shown by then was deleted while it was away
_CLOCK_SKEW_SECONDS = 60
_PODS_OF_A_CLAIM = 256  # the most that it can be reserved for, so its grant and their slots change in one step
_ODD_OBJECT = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass(eq=False)
class Informer(Part):
    def __post_init__(self) -> None:
        self._keys: dict[Kind, set[Key]] = {}  # of every kind but pods
        self._unlisted: dict[Kind, set[Any]] = {}
        self._tombstones: OrderedDict[str, bool] = OrderedDict()
        self._tie_claims: defaultdict[Tenancy, set[str]] = defaultdict(set)  # pods that say they are tied to a node
        self._volume_users = VolumeUsers(self.env)
        self._followed_until = math.inf  # the last news of pods, apart from that of a list which is under way
        self._ties_judged_at = 0  # this version of the quotas
        self.hooks.tasks.append((Urgency.BOOKS, self._judge_ties_again))

    def begin_list(self, kind: Kind) -> None:
        """Only what is known by now can be missed by the list. A pod that a verb brings later is newer than it."""
        self._unlisted[kind] = set(self.cluster.pods if kind == kinds.PODS else self._keys.get(kind, ()))

    def end_list(self, kind: Kind) -> None:
        if kind in self.cluster.unread:
            self.cluster.unread.discard(kind)
            self.cluster.rules_changed()
        if kind == kinds.PODS:
            self._followed_until = self.timers.now()
        for key in sorted(self._unlisted.pop(kind, ())):
            if kind == kinds.PODS:
                self.remove_pod(key)
            else:
                self._remove(kind, key)

    def put(self, kind: Kind, raw: Raw) -> None:
        parsed = None
        try:
            if kind == kinds.PODS:
                parsed = self._parse_pod(raw)
            else:
                self._put(kind, raw)
        except _ODD_OBJECT as error:
            log.warning("Ignoring %s %r, which cannot be read: %r", kind.name, _name_of(raw), error)
            return
        if parsed:
            with self.containment.guard(parsed.uid):
                for listener in self.hooks.pod_leaving if parsed.finished or parsed.terminating else ():
                    listener(parsed, raw.get("status") or {})
                self.store(parsed)

    def delete(self, kind: Kind, raw: Raw) -> None:
        if kind != kinds.PODS:
            self._remove(kind, key_of(kind, raw))
            return
        # A pod that succeeded may be seen to have done so only as it is deleted.
        if (raw.get("status") or {}).get("phase") == "Succeeded":
            self.put(kind, raw)
        self.remove_pod(raw["metadata"].get("uid", ""))

    def read(self, raw: Raw) -> Pod:
        """The scheduler's copy of a pod, which may be older or newer than ours."""
        cluster, metadata = self.cluster, raw.get("metadata") or {}
        known = cluster.pods.get(metadata.get("uid", ""))
        if known and known.uid in cluster.dra.outdated:
            self.store(known := replace(known))
        if known and known.version and known.version == metadata.get("resourceVersion"):
            return known
        pod = self.policies.parse_pod(raw)
        if not pod.uid:
            named = cluster.pod_named(pod.namespace, pod.name)
            pod.uid = named.uid if named else str(pod)
        if cluster.dra.concerns(pod):
            complete(pod, cluster.dra)
        return pod

    def offered(self, raw: Raw) -> tuple[Pod, Pod | None]:
        """The scheduler's copy of a pod, and ours. One that the watch has yet to show joins the cache."""
        pod = self.read(raw)
        known = self.cluster.pods.get(pod.uid)
        if known is None and pod.uid not in self._tombstones and pod.pending:
            self._drop_predecessor(pod)
            self.store(known := pod)
            self.timers.at(
                ("unseen", pod.uid), self.timers.now() + _UNSEEN_SECONDS, lambda: self._drop_unseen(pod.uid), pod.uid
            )
        return pod, known

    def has_caught_up_with(self, uid: str) -> bool:
        """Whether all that happened to pods before this one was created is known. The watch keeps their order."""
        return kinds.PODS not in self._unlisted and ("unseen", uid) not in self.timers

    def store(self, pod: Pod) -> None:
        old, was_in, key = self.cluster.pods.get(pod.uid), self.gangs.of(pod.uid), self.gangs.key_of(pod)
        if pod.phase == "Succeeded" and old and self._was_stopped(old):
            pod.phase = "Failed"
        pod.was_scheduled = not pod.node or (old is not None and old.was_scheduled)
        if pod.finished or pod.restarts:
            for reported in self.hooks.pod_reported if pod.node else ():
                reported(old, pod, key)
        if pod.finished and old and old.node and not old.finished:
            for listener in self.hooks.pod_finished:
                listener(old)
        if pod.finished and key is None:
            self.remove_pod(pod.uid)
            return
        if old and old.name == pod.name:  # the tables keep their first keys, so each version would add a copy
            pod.uid, pod.name = old.uid, old.name
        if old and old.node and not pod.node:  # an event from before our Binding
            pod.node, pod.nominated, pod.last_failure, pod.annotations = old.node, "", None, old.annotations
        if old and old.says_it_is_tied:
            self._tie_claims[self.cluster.quotas.tenancy(old)].discard(pod.uid)
        if pod.says_it_is_tied:
            self._tie_claims[self.cluster.quotas.tenancy(pod)].add(pod.uid)
            pod.tied_to_node = self._is_tied(pod)
        self.cluster.put_pod(pod)
        if was_in and was_in.key != key:
            self.gangs.remove_member(pod.uid)
        if key:
            self.gangs.put_member(pod, key)
        self._pod_changed(old, pod, was_in)

    def remove_pod(self, uid: str) -> None:
        self._tombstones[uid] = True
        if len(self._tombstones) > _MOST_TOMBSTONES:
            self._tombstones.popitem(last=False)
        if (old := self.cluster.pods.get(uid)) is None:
            return
        self.cluster.remove_pod(old)
        if old.says_it_is_tied:
            self._tie_claims[self.cluster.quotas.tenancy(old)].discard(uid)
        if was_in := self.gangs.of(uid):
            self.gangs.remove_member(uid)
        self._pod_changed(old, None, was_in)

    def follow_claims(self) -> None:
        """Store some of the pods again whose resource claims have changed, the latest first."""
        outdated = self.cluster.dra.outdated
        for _ in range(min(len(outdated), _PODS_OF_A_CLAIM)):
            if outdated and (pod := self.cluster.pods.get(outdated.popitem()[0])):
                with self.containment.guard(pod.uid):
                    self.store(replace(pod))

    def _was_stopped(self, pod: Pod) -> bool:
        """A program may exit with 0 when it is told to stop. That is no success if its controller makes it again."""
        if not pod.terminating or pod.phase == "Succeeded":
            return False
        owner = pod.owner if pod.owner and pod.owner.kind == kinds.JOBS.name else None
        job = self.cluster.workload(kinds.JOBS, pod.namespace, owner.name, owner.uid) if owner else None
        return not (job and job.awaits_exits)

    def _is_tied(self, pod: Pod) -> bool:
        """Naming such an owner must earn no immunity, so it counts neither under a quota nor if we place the pod."""
        is_placed_by_us = pod.scheduler != DEFAULT_SCHEDULER and self.gangs.is_ours(pod)
        return not is_placed_by_us and self.cluster.quotas.of(pod) is None

    def _judge_ties_again(self) -> bool:
        quotas, pods = self.cluster.quotas, self.cluster.pods
        if self._ties_judged_at == quotas.version:
            return False
        self._ties_judged_at = quotas.version
        self._tie_claims = defaultdict(set, {its: uids for its, uids in self._tie_claims.items() if uids})
        for tenancy, uids in list(self._tie_claims.items()):
            has_quota = quotas.active and bool(quotas.directory.assign(tenancy).path)
            if has_quota or not all(pods[uid].tied_to_node for uid in islice(uids, 1) if uid in pods):
                for pod in [pods[uid] for uid in sorted(uids) if uid in pods]:
                    if pod.tied_to_node != self._is_tied(pod):
                        self.store(replace(pod))
        return True

    def _pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        self.policies.pod_changed(old, new)
        for listener in self.hooks.pod_changed:
            listener(old, new, was_in)

    def _drop_predecessor(self, pod: Pod) -> None:
        """A name is free only once its pod is gone. Until the watch says so, a gang would count a member twice."""
        old = self.cluster.pod_named(pod.namespace, pod.name)
        if not (old and old.pending and old.version.isdecimal() and pod.version.isdecimal()):
            return
        if int(old.version) < int(pod.version) and not self.cluster.ledger.node_of(old.uid):
            self.remove_pod(old.uid)

    def _drop_unseen(self, uid: str) -> None:
        if (pod := self.cluster.pods.get(uid)) and pod.pending and not self.cluster.ledger.node_of(uid):
            self.remove_pod(uid)
            del self._tombstones[uid]  # it may yet turn out to exist

    def _parse_pod(self, raw: Raw) -> Pod | None:
        """None if the pod is known in this version, as most are in a relist."""
        metadata = raw["metadata"]
        uid = metadata["uid"]
        self.timers.cancel(("unseen", uid))
        has_ended = self._tombstones.pop(uid, False)
        if (unlisted := self._unlisted.get(kinds.PODS)) is None:
            self._followed_until = self.timers.now()
        else:
            unlisted.discard(uid)
        known = self.cluster.pods.get(uid)
        if known and known.version and known.version == metadata.get("resourceVersion"):
            return None
        pod = self.policies.parse_pod(raw)
        if pod.finished and not (known or has_ended) and pod.created > self._followed_until - _CLOCK_SKEW_SECONDS:
            for listener in self.hooks.pod_missed:
                listener(pod, raw.get("status") or {})
        return pod

    def _put(self, kind: Kind, raw: Raw) -> None:
        key = key_of(kind, raw)
        self._keys.setdefault(kind, set()).add(key)
        self._unlisted.get(kind, set()).discard(key)
        for policy in self.policies.optional:
            if kind in policy.kinds:
                policy.put(kind, raw)
        self.cluster.quotas.put(kind, key, raw)
        if self.cluster.keeps(kind) and self.cluster.put(kind, raw):
            self._changed(kind, key)

    def _remove(self, kind: Kind, key: Key) -> None:
        self._keys.get(kind, set()).discard(key)
        for policy in self.policies.optional:
            if kind in policy.kinds:
                policy.remove(kind, key)
        self.cluster.quotas.put(kind, key, None)
        if self.cluster.keeps(kind):
            self.cluster.remove(kind, key)
            self._changed(kind, key)

    def _changed(self, kind: Kind, key: Key) -> None:
        for listener in self.hooks.object_changed.get(kind, ()):
            listener()
        for pod in self.gangs.members_that_depend_on(kind, key):
            its, has_lost_a_right = (
                self.gangs.of(pod.uid),
                pod.may_preempt and self.cluster.group_forbids_preemption(pod),
            )
            if its and (its.key != self.gangs.key_of(pod) or has_lost_a_right):
                self.store(pod)
            elif its:
                its.revision += kind not in its.key.dialect.group_kinds  # its own group is compared below
                self.work.reconcile(its)
        if kind in kinds.GROUP_KINDS:
            gang = self.gangs.group_changed(kind, key)
            if gang.group and gang.group.queue:  # pods that outlast their group stay in its queue
                self.cluster.quotas.recharge(gang.members.bound.values())
            self.work.reconcile(gang)
            if not self.work.active:
                self.gangs.discard_if_empty(gang)
        elif kind == kinds.NODES:  # it may have died, come back, or been labelled with its model
            for node_listener in self.hooks.node_changed:
                node_listener(key[1])
            self.cluster.quotas.recharge(self.cluster.ledger.residents(key[1]).values())
            for gang in filter(None, map(self.gangs.of, self.cluster.ledger.residents(key[1]))):
                self.work.reconcile(gang)
        elif kind == kinds.RESOURCE_CLAIMS:
            self.follow_claims()
        elif kind in kinds.VOLUME_KINDS and self.work.active:
            self._volume_users.changed(kind, key)


def _name_of(raw: Raw) -> object:
    metadata = raw.get("metadata")
    return metadata.get("name") if isinstance(metadata, dict) else None
