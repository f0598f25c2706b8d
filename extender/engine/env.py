"""What every part of the engine works on. It holds state and plumbing, and never another part."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.containment import Containment
from extender.engine.hooks import Hooks
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.lone import LoneRegistry
from extender.gangs.queue import WaitingQueue
from extender.gangs.registry import GangRegistry
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from extender.teams.quota_teams import QuotaTeams
from extender.teams.shares import Shares
from extender.teams.usage import Usage


@dataclass(frozen=True, eq=False)
class Env:
    config: Config
    cluster: Cluster
    policies: PolicySet
    gangs: GangRegistry
    lone: LoneRegistry
    shares: Shares
    usage: Usage
    queue: WaitingQueue
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    containment: Containment
    hooks: Hooks = field(default_factory=Hooks)

    @classmethod
    def empty(cls, config: Config, clock: Callable[[], float], *, contain: bool) -> "Env":
        cluster, timers = Cluster(), Timers(clock)
        outbox = Outbox(cluster)
        cluster.quotas.mode = config.quotas.mode
        policies, work = PolicySet(Handle(config, cluster, clock)), WorkQueue(timers)
        gangs = GangRegistry(cluster, config.scheduler_names, config.gangs.timeout_seconds, config.topology.levels)
        lone = LoneRegistry(cluster)
        shares = Shares(cluster, QuotaTeams(cluster.quotas), clock, config.queue.half_life_seconds)
        usage = Usage(cluster, clock)
        cluster.ledger.accounts += (shares, usage)
        queue = WaitingQueue(shares if config.queue.order == "fair" else None)
        containment = Containment(cluster, gangs, lone, timers, outbox, work, contain)
        return cls(config, cluster, policies, gangs, lone, shares, usage, queue, timers, outbox, work, containment)


@dataclass(eq=False)
class Part:
    """A part of the engine. Its further fields are the other parts that it calls."""

    env: Env

    @cached_property
    def config(self) -> Config:
        return self.env.config

    @cached_property
    def cluster(self) -> Cluster:
        return self.env.cluster

    @cached_property
    def policies(self) -> PolicySet:
        return self.env.policies

    @cached_property
    def gangs(self) -> GangRegistry:
        return self.env.gangs

    @cached_property
    def lone(self) -> LoneRegistry:
        return self.env.lone

    @cached_property
    def queue(self) -> WaitingQueue:
        return self.env.queue

    @cached_property
    def timers(self) -> Timers:
        return self.env.timers

    @cached_property
    def outbox(self) -> Outbox:
        return self.env.outbox

    @cached_property
    def work(self) -> WorkQueue:
        return self.env.work

    @cached_property
    def containment(self) -> Containment:
        return self.env.containment

    @cached_property
    def hooks(self) -> Hooks:
        return self.env.hooks

    @cached_property
    def shares(self) -> Shares:
        return self.env.shares

    @cached_property
    def usage(self) -> Usage:
        return self.env.usage
