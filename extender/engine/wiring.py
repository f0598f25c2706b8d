"""Wires the engine's parts together. A new check or remedy is registered here."""

from collections.abc import Callable
from typing import Protocol

from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.admission import Admission
from extender.engine.admit.checks import AdmissionCheck, DescriptorLimit, SizeLimits, UncountedDevices, VolcanoGrouping
from extender.engine.admit.counting import Capacities
from extender.engine.admit.remedy import Remedy
from extender.engine.admit.turns import Turns
from extender.engine.autoscaling.ask_for_nodes import AskForNodes
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.backfill.backfill import Backfill
from extender.engine.backfill.book import ClaimBook
from extender.engine.backfill.ends import Ends
from extender.engine.backfill.outlook import Outlook
from extender.engine.backfill.review import Drain
from extender.engine.backfill.starts import Starts
from extender.engine.containment import Containment
from extender.engine.degraded.health import Health
from extender.engine.degraded.restart import Restart
from extender.engine.events import PodEvents
from extender.engine.holds.booker import Booker
from extender.engine.holds.request import GangPlanner
from extender.engine.holds.revoke import Revoker
from extender.engine.holds.speculation import Speculation
from extender.engine.informer import Informer
from extender.engine.outbox import Outbox
from extender.engine.permit.commit import Committer
from extender.engine.permit.steering import Steering
from extender.engine.permit.timeout import PermitTimeout
from extender.engine.pods.accounting import Accounting
from extender.engine.pods.better_node import BetterNodeSearch
from extender.engine.pods.placement import LonePods
from extender.engine.pods.stranded_claims import StrandedClaims
from extender.engine.pods.unschedulable import UnschedulablePods
from extender.engine.pods.volume_workaround import VolumeWorkaround
from extender.engine.preemption.consolidate import Consolidate
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.evictions import Evictions
from extender.engine.preemption.lone_preemption import LonePreemption
from extender.engine.preemption.preempt import Preempt
from extender.engine.preemption.rollouts import Rollouts
from extender.engine.preemption.victims import Victims
from extender.engine.quotas.check import QuotaCheck
from extender.engine.quotas.lone_pods import QuotaPods
from extender.engine.quotas.reclaim import Reclaim
from extender.engine.quotas.status import QuotaStatus
from extender.engine.reconcile.arrivals import Arrivals
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.reconcile.run import RunTracker
from extender.engine.timers import Timers
from extender.engine.verbs.bind import BindVerb
from extender.engine.verbs.filter import FilterVerb
from extender.engine.verbs.members import MemberCalls
from extender.engine.verbs.preempt import PreemptVerb
from extender.engine.workqueue import WorkQueue
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.engine.writes.status import StatusWriter
from extender.gangs.queue import PendingGangs
from extender.gangs.registry import GangRegistry
from extender.objects import kinds
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from extender.teams.quota_teams import QuotaTeams
from extender.teams.shares import Shares
from extender.teams.usage import Usage


class Memory(Protocol):
    def reset(self) -> None:
        """Forget all that a new process would not know."""


class LoneWorker(Protocol):
    """Works for lone pods, a step at a time, while no gang's turn is due."""

    @property
    def busy(self) -> bool: ...

    def step(self) -> None: ...

    def room_opened(self) -> None: ...


class Parts:
    def __init__(
        self,
        config: Config,
        clock: Callable[[], float],
        max_open_binds: int,
        catch_up: Callable[[], None],
        contain: bool,
    ) -> None:
        self.cluster = cluster = Cluster()
        cluster.quotas.mode = config.quotas.mode
        self.policies = policies = PolicySet(Handle(config, cluster, clock))
        self.gangs = gangs = GangRegistry(cluster, config.scheduler_names, config.gangs.timeout_seconds)
        self.shares = shares = Shares(cluster, QuotaTeams(cluster.quotas), clock, config.queue.half_life_seconds)
        self.usage = usage = Usage(cluster, clock)
        cluster.ledger.accounts += (shares, usage)
        self.queue = queue = PendingGangs(shares if config.queue.order == "fair" else None)
        self.timers = timers = Timers(clock)
        self.outbox = outbox = Outbox()
        self.work = work = WorkQueue(timers)
        self.containment = containment = Containment(cluster, gangs, timers, outbox, work, contain)
        self.ends = ends = Ends(cluster, gangs, timers)
        self.claims = claims = ClaimBook(config, cluster, queue, timers, ends)
        self.informer = informer = Informer(
            cluster,
            gangs,
            policies,
            timers,
            work,
            containment,
            lambda *change: self.pod_events.pod_changed(*change),
            ends.pod_finished,
        )

        self.nominator = nominator = Nominator(cluster, timers, outbox, work)
        self.binder = binder = Binder(cluster, policies, outbox, informer.store)
        self.status_writer = StatusWriter(gangs, queue, timers, outbox, work, nominator, claims)

        self.victims = victims = Victims(config, cluster, gangs, timers)
        self.evicted_gangs = evicted_gangs = EvictedGangs(gangs, timers, outbox)
        evictions = Evictions(gangs, timers, outbox, work, victims, evicted_gangs, usage)

        rollouts = Rollouts(cluster, gangs, timers, work)
        self.lone = lone = LonePods(config, cluster, gangs, policies, timers, work, binder, rollouts, claims)
        self.unschedulable = unschedulable = UnschedulablePods(cluster, timers, nominator, lone, containment)
        volume_workaround = VolumeWorkaround(cluster, gangs, timers, outbox, nominator, lone)

        self.stranded_claims = stranded_claims = StrandedClaims(cluster, gangs, timers, outbox, lone)
        speculation = Speculation(cluster, timers)
        planner = GangPlanner(config, cluster, policies, timers)
        self.booker = booker = Booker(cluster, queue, timers, outbox, work, binder, nominator, planner, speculation)
        self.revoker = revoker = Revoker(cluster, lone, booker)
        self.evictor = evictor = Evictor(
            config, cluster, timers, work, booker, revoker, planner, victims, evictions, rollouts
        )

        steering = Steering(config, cluster, policies, timers, work, nominator, booker)
        committer = Committer(config, cluster, timers, outbox, work, binder, booker, revoker)
        timeout = PermitTimeout(cluster, timers, work, booker)

        self.quota_check = quota_check = QuotaCheck(cluster, queue, timers, outbox, work, lone, booker)
        checks: list[AdmissionCheck] = [
            SizeLimits(),
            DescriptorLimit(cluster, timers, work, max_open_binds),
            VolcanoGrouping(cluster, timers, nominator),
            UncountedDevices(cluster, timers, work),
            quota_check,
        ]
        self.lone_preemption = lone_preemption = LonePreemption(
            config,
            cluster,
            gangs,
            policies,
            timers,
            outbox,
            work,
            nominator,
            lone,
            victims,
            evictor,
            containment,
            checks,
        )
        restart = Restart(config, cluster, timers, outbox, work, booker, victims, evictions, evicted_gangs, evictor)
        provisioner = Provisioner(config, cluster, gangs, timers, outbox)
        self.ask_for_nodes = ask_for_nodes = AskForNodes(
            config, cluster, timers, outbox, work, booker, speculation, nominator, provisioner, checks
        )
        informer.listeners |= dict.fromkeys(kinds.PROVISIONING_KINDS, ask_for_nodes.review_soon)
        preempt = Preempt(config, cluster, gangs, timers, outbox, work, victims, evictor)
        capacities = Capacities(cluster)
        outlook = Outlook(config, cluster, timers, planner, ends)
        backfill = Backfill(cluster, queue, timers, outbox, booker, planner, capacities, claims, ends, checks)
        self.starts = Starts(cluster, timers, claims, ends, outlook)
        self.drain = drain = Drain(
            config, cluster, gangs, queue, timers, work, lone, containment, claims, ends, outlook, backfill, checks
        )
        evicting = [Reclaim(config, cluster, gangs, timers, outbox, work, victims, evictor), preempt]
        remedies: list[Remedy] = [
            *evicting,
            Consolidate(config, timers, work, victims, evictor, preempt),
            restart,
            drain,
        ]
        turns = Turns(
            cluster,
            gangs,
            queue,
            shares,
            policies,
            timers,
            outbox,
            nominator,
            lone,
            unschedulable,
            capacities,
            claims,
            containment,
            checks,
        )
        quota_pods = QuotaPods(
            cluster, gangs, timers, outbox, nominator, lone, quota_check, lone_preemption, turns, containment
        )
        quota_status = QuotaStatus(cluster, timers, outbox)
        self.admission = admission = Admission(
            config,
            cluster,
            queue,
            policies,
            timers,
            work,
            booker,
            planner,
            speculation,
            containment,
            checks,
            remedies,
            evicting,
            ask_for_nodes,
            shares,
            capacities,
            claims,
            turns,
        )

        health = Health(config, cluster, timers, work, victims, evicted_gangs, restart)
        runs = RunTracker(config, cluster, timers, outbox, work, booker, planner, health)
        arrivals = Arrivals(config, queue, timers, work, booker, steering, admission)
        self.reconciler = reconciler = Reconciler(
            cluster,
            gangs,
            queue,
            timers,
            work,
            nominator,
            unschedulable,
            booker,
            steering,
            committer,
            timeout,
            runs,
            arrivals,
            evictor,
            evicted_gangs,
            containment,
        )
        accounting = Accounting(gangs, work, shares, usage)
        self.pod_events: PodEvents = PodEvents(
            cluster,
            gangs,
            policies,
            timers,
            outbox,
            work,
            binder,
            nominator,
            lone,
            unschedulable,
            volume_workaround,
            stranded_claims,
            booker,
            runs,
            turns,
            containment,
            [
                part.pod_changed
                for part in (
                    accounting,
                    turns,
                    rollouts,
                    evicted_gangs,
                    evictions,
                    quota_check,
                    quota_pods,
                    lone_preemption,
                    ask_for_nodes,
                    drain,
                )
            ],
        )

        member_calls = MemberCalls(
            cluster, gangs, timers, work, steering, evictor, reconciler, self.pod_events, containment, checks, catch_up
        )
        better_node = BetterNodeSearch(config, cluster, policies, timers, nominator, lone)
        self.filter_verb = FilterVerb(
            cluster, nominator, lone, better_node, unschedulable, stranded_claims, informer, member_calls
        )
        self.preempt_verb = PreemptVerb(
            cluster, gangs, lone, unschedulable, booker, informer, member_calls, victims, lone_preemption
        )
        self.bind_verb = BindVerb(
            cluster, gangs, timers, outbox, work, binder, lone, booker, committer, informer, reconciler, member_calls
        )
        self.lone_workers: list[LoneWorker] = [unschedulable, lone_preemption, quota_pods, quota_status]
        self.with_memory: list[Memory] = [
            unschedulable,
            nominator,
            self.status_writer,
            admission,
            drain,
            turns,
            rollouts,
            victims,
            lone_preemption,
            quota_check,
            quota_pods,
            quota_status,
            ask_for_nodes,
        ]
