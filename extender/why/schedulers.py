"""Whether anything will ever look at a pod: a scheduler of its name has to exist, run, be allowed to, and lead.

A scheduler on a managed control plane, or outside the cluster, has no pod to find. What it has done to pods, and
a Lease of its name, then stand in.
"""

import difflib
from collections.abc import Iterator, Sequence

from extender.objects import annotations
from extender.objects.pods import DEFAULT_SCHEDULER, Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import (
    any_of,
    by_administrator,
)
from extender.snapshot.replay import Replay
from extender.snapshot.survey import DEFAULT_LEASE, LEASES, SCHEDULERS, Lease, Scheduler
from extender.why.extenders import failed_call, wrong_port
from extender.why.replicas import blaming_the_leader, unready_leader
from extender.why.tenant_view import views_in
from extender.why.words import span

SILENCE_SECONDS = 30  # a scheduler with no backlog tries a pod within milliseconds


class Schedulers:
    def __init__(self, replay: Replay) -> None:
        self._survey = survey = replay.snapshot.survey
        self._now, self._ours = replay.now, replay.gangs.scheduler_names
        pods = replay.cluster.pods.values()
        self._at_work = {pod.scheduler for pod in pods if was_tried(pod)}
        for gang in replay.gangs:
            status_targets = [gang.group] if gang.group else gang.members.all.values()
            marked = any(annotations.REASON in status_target.annotations for status_target in status_targets)
            if marked or (gang.key.namespace, gang.key.name) in replay.group_events:
                self._at_work.update(pod.scheduler for pod in gang.members.waiting.values())
        for namespace, events in replay.pod_events.items():
            told = (replay.cluster.pod_named(namespace, each["involvedObject"].get("name", "")) for each in events)
            self._at_work.update(pod.scheduler for pod in told if pod)
        if not survey.live:  # kubectl's output says nothing of schedulers, so the usual ones get the benefit
            self._at_work |= {DEFAULT_SCHEDULER, *replay.gangs.scheduler_names}
        if service := replay.snapshot.service:
            self._at_work.update(service.status.get("schedulerNames", ()))
        self._at_work.update(name for view in views_in(replay.snapshot) for name in view.scheduler_names)
        self._fault_of: dict[str, Reason | None] = {}
        self.all = list(survey.schedulers)
        unfound = {DEFAULT_SCHEDULER, *replay.gangs.scheduler_names, *(pod.scheduler for pod in pods)}
        for name in sorted(unfound.difference(*(each.names for each in self.all))):
            if lease := self._lease_named_for(name):
                self.all.append(Scheduler(source=f"scheduler {name}", names=[name], lease=lease))

    def serving(self, name: str) -> list[Scheduler]:
        return [scheduler for scheduler in self.all if name in scheduler.names]

    def exists(self, name: str) -> bool:
        return name in self._at_work or bool(self.serving(name))

    def fault(self, name: str) -> Reason | None:
        """What keeps every scheduler of this name from working."""
        if name not in self._fault_of:
            faults = [next(self.faults(scheduler), None) for scheduler in self.serving(name)]
            self._fault_of[name] = faults[0] if faults and all(faults) else None
        return self._fault_of[name]

    def neglect(self, pods: Sequence[Pod]) -> Reason | None:
        """Why nobody places these pods, which all name one scheduler."""
        name = pods[0].scheduler
        if reason := self.fault(name):
            return reason
        # An unready leader is no fault by itself here: one that only lacks a right to write goes on scheduling.
        gangways = [each for each in self.all if each.gangway and name in (each.names or self._ours)]
        unready = next(filter(None, (unready_leader(each, self._survey) for each in gangways)), None)
        if failure := next(filter(None, map(failed_call, pods)), None):
            blamed = (blaming_the_leader(failure, each, self._survey) for each in gangways)
            return unready or next(filter(None, blamed), failure)
        # That nobody has tried a pod says nothing while another controller's gate keeps everybody from it.
        telling = name not in self._ours or any(set(pod.gates) <= {annotations.GATE} for pod in pods)
        if telling and not self.exists(name) and name != DEFAULT_SCHEDULER:
            return self.unknown(name)
        untried = [pod for pod in pods if not pod.gates and not was_tried(pod)]
        waited = self._now - min((pod.created for pod in untried), default=self._now)
        if self._survey.live and waited > SILENCE_SECONDS:
            return unready or Reason(
                Code.SCHEDULER_SILENT,
                f"scheduler {name} has not tried pod {untried[0].name}",
                {"waited": span(waited), **NODES_WOULD_NOT_HELP},
                any_of(by_administrator("see whether it is down, not leading or far behind", "gangway doctor")),
            )
        return None

    def unknown(self, name: str) -> Reason:
        known = {DEFAULT_SCHEDULER, *self._at_work}.union(*(scheduler.names for scheduler in self.all))
        working = sorted(other for other in known if not self.fault(other))
        close = difflib.get_close_matches(name, working, n=1)
        hedge = "have that scheduler installed or started" if SCHEDULERS in self._survey.unread else "install it"
        return Reason(
            Code.NO_SUCH_SCHEDULER,
            f"no scheduler answers to the name {name}" + (f"; did you mean {close[0]}?" if close else ""),
            {"schedulersThatDo": some_of(working, 8), **NODES_WOULD_NOT_HELP},
            f"Create the pods again with the right spec.schedulerName, or {hedge}.",
        )

    def faults(self, scheduler: Scheduler) -> Iterator[Reason]:
        """Each stops all scheduling. An earlier one may well be the cause of a later one."""
        if scheduler.invalid:
            yield Reason(
                Code.INVALID_CONFIGURATION,
                scheduler.invalid,
                NODES_WOULD_NOT_HELP,
                any_of(by_administrator("correct the ConfigMap, and restart the scheduler")),
            )
        if reason := denied(scheduler, stopping=True):
            yield reason
        lease = self._survey.leases.get(scheduler.lease)
        # A replica that was not found may hold the Lease, unless that is the default scheduler's.
        if scheduler.running == 0 and not (lease and lease.is_held(self._now) and scheduler.lease != DEFAULT_LEASE):
            remedy = any_of(
                by_administrator(f"look at `kubectl -n {scheduler.namespace} describe pods` and at the pods' logs")
            )
            yield Reason(
                Code.SCHEDULER_DOWN,
                f"{scheduler.source} is not running: {scheduler.trouble}",
                NODES_WOULD_NOT_HELP,
                remedy,
            )
        elif scheduler.lease and (reason := self._not_leading(scheduler, lease)):
            yield reason
        if reason := wrong_port(scheduler):
            yield reason
        if scheduler.gangway and scheduler.extenders and scheduler.gangway.lease not in ("", scheduler.lease):
            yield Reason(
                Code.INVALID_CONFIGURATION,
                f"in {scheduler.source}, Gangway follows the Lease {scheduler.gangway.lease}, "
                f"but the scheduler holds {scheduler.lease or 'none'}",
                NODES_WOULD_NOT_HELP,
                any_of(
                    by_administrator("give --lease the scheduler's leaderElection.resourceNamespace and resourceName")
                ),
            )

    def _not_leading(self, scheduler: Scheduler, lease: Lease | None) -> Reason | None:
        name = scheduler.lease
        if lease and lease.is_held(self._now):
            if not self._is_anothers(scheduler, lease):
                return None
            return Reason(
                Code.LEASE_TAKEN,
                f"{scheduler.source} does not lead: it waits for the Lease {name}, which another scheduler holds",
                {"holder": lease.holder, **NODES_WOULD_NOT_HELP},
                any_of(by_administrator("give each scheduler a Lease of its own, in leaderElection.resourceName")),
            )
        if lease is None and (LEASES in self._survey.unread or not self._survey.live):
            return None
        evidence = (
            {"lastHolder": lease.holder, "lastRenewed": f"{span(self._now - lease.renewed_at)} ago"} if lease else {}
        )
        return Reason(
            Code.LEASE_EXPIRED,
            f"{scheduler.source} does not lead: its Lease {name} {'has expired' if lease else 'was never taken'}",
            {**evidence, **NODES_WOULD_NOT_HELP},
            any_of(by_administrator("check that a replica runs and can reach the API server")),
        )

    def _is_anothers(self, scheduler: Scheduler, lease: Lease) -> bool:
        if scheduler.hosts:
            return bool(scheduler.running) and not lease.holder.startswith(tuple(scheduler.hosts))
        if any(lease.holder.startswith(tuple(other.hosts)) for other in self.all if other.names != scheduler.names):
            return True
        # Its host's name is not known. If it has placed no pod either, the holder is the Lease's rightful owner.
        return borrows_default_lease(scheduler) and not self._at_work.intersection(scheduler.names)

    def _lease_named_for(self, name: str) -> str:
        leases = self._survey.leases
        if name == DEFAULT_SCHEDULER:
            return DEFAULT_LEASE if DEFAULT_LEASE in leases else ""
        named = (key for key in leases if key.partition("/")[2] == name and key != DEFAULT_LEASE)
        return max(named, key=lambda key: leases[key].renewed_at, default="")


def was_tried(pod: Pod) -> bool:
    return bool(pod.node or pod.nominated or pod.last_failure is not None or annotations.WAKE in pod.annotations)


def borrows_default_lease(scheduler: Scheduler) -> bool:
    return scheduler.lease == DEFAULT_LEASE and DEFAULT_SCHEDULER not in scheduler.names


def denied(scheduler: Scheduler, *, stopping: bool) -> Reason | None:
    denials = [each for each in scheduler.denials if each.stops_scheduling == stopping and not each.advisory]
    if not denials:
        return None
    account = f"{scheduler.namespace}/{scheduler.account}"
    shown = ", ".join(each.permission for each in denials[:3]) + (f" and {len(denials) - 3} more" * (len(denials) > 3))
    text = f"{scheduler.source} is forbidden to {shown}"
    remedy = any_of(
        by_administrator("bind the account to the chart's roles, system:kube-scheduler and system:volume-scheduler")
    )
    if any(each.only_in_own_namespace for each in denials):
        text += f": its role holds only in namespace {scheduler.namespace}"
        remedy = any_of(by_administrator("use a ClusterRoleBinding, because a scheduler reads the whole cluster"))
    evidence = {"serviceAccount": account, "forbidden": [each.permission for each in denials], **NODES_WOULD_NOT_HELP}
    return Reason(Code.PERMISSION_MISSING, text, evidence, remedy)
