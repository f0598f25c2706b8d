"""Notices that a started gang is degraded, and takes the steps towards a restart that need no plan."""

from dataclasses import dataclass

from extender.engine.degraded.restart import Restarter
from extender.engine.env import Part
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.victims import Victims
from extender.gangs.degraded import Degraded, is_dead, is_given_up
from extender.gangs.gang import Gang
from extender.gangs.layout import Whole
from extender.gangs.phases import Started
from extender.gangs.progress import read_time
from extender.objects.pods import Pod
from extender.objects.quantity import for_people, is_device, total


@dataclass(eq=False)
class Health(Part):
    victims: Victims
    evicted_gangs: EvictedGangs
    restart: Restarter

    def follow(self, gang: Gang, run: Started) -> None:
        run.degraded = degraded = self.assess(gang, run) if gang.spec and gang.members.bound else None
        if run.late_from > self.timers.now() and len(gang.members.running) < len(gang.members.bound):
            self.work.reconcile_by(gang, run.late_from)
        if degraded is None or not degraded.below_minimum:
            return
        if run.round and run.round.is_wanted() and self.victims.still_running(run.round.victims):
            objection = run.round.objection if run.round.unconfirmed else ""
            degraded.restart = f"an eviction was refused: {objection}" if objection else "members are being evicted"
        elif not self.victims.is_ending(gang) and not self._finish_eviction(gang, run):
            self._towards_restart(gang, run, degraded)

    def assess(self, gang: Gang, run: Started) -> Degraded | None:
        nodes, quorum, members = self.cluster.nodes, gang.quorum, gang.members
        # Each member's bind brings the gang here, so a healthy one gets a pass only when a node has changed.
        stalled = self._stalled(gang, run)
        if not (run.degraded or stalled) and run.nodes_version == nodes.version and quorum.missing() <= 0:
            return None
        run.nodes_version = nodes.version
        placed = [pod for pod in members.all.values() if pod.node and not pod.finished]
        dead = {name for name in {pod.node for pod in placed} if is_dead(nodes, name)}
        binding = (members.all[uid] for uid in gang.writing if uid in members.waiting)
        running = [*(pod for pod in members.bound.values() if pod.node not in dead), *binding]
        broken = self._broken(gang, run, running)
        # A gang that has raised its minimum, or the size of its segments, has lost nothing.
        has_all_it_had = quorum.wholes and not broken and len(running) >= run.most_bound
        short = not (quorum.minimum > run.most_bound or has_all_it_had or quorum.kept_by(running))
        below = short or bool(broken)
        stranded = [pod for pod in placed if pod.node in dead and (below or not pod.terminating)]
        stalled = [pod for pod in stalled if pod.node not in dead]
        if not (below or stranded or stalled):
            return None
        since = run.degraded.since if run.degraded and run.degraded.below_minimum == below else self._since(gang)
        stuck = {pod.uid for pod in stalled}
        all_idle = short or (stuck and not quorum.kept_by([pod for pod in running if pod.uid not in stuck]))
        idling = (pod for pod in running if all_idle or pod.uid in stuck or (broken and gang.seat(pod).whole in broken))
        used = total([(pod.bill(), 1) for pod in idling])
        idle = {name: for_people(amount) for name, amount in used.items() if is_device(name)}
        words = [f"{whole.name:.100} has {count} of {whole.size} running" for whole, count in sorted(broken.items())]
        failed = _not_replaced(gang) if below else []
        gone, count = frozenset(name for name in dead if not nodes.get(name)), len(running) - len(stuck)
        return Degraded(since, count, quorum.minimum, below, stranded, idle, words, stalled, failed, gone)

    def pod_changed(self, old: Pod | None, new: Pod | None, gang: Gang | None) -> None:
        """What a kubelet reports changes no plan, so nothing else has the gang looked at."""
        if gang and old and new and (old.trouble != new.trouble or old.phase != new.phase):
            is_first = new.phase == "Running" and len(gang.members.running) == 1 < len(gang.members.bound)
            if gang.degraded or new.trouble or is_first:
                self.work.reconcile(gang)

    def _stalled(self, gang: Gang, run: Started) -> list[Pod]:
        """A member is late if it is not running some time after its Binding, and after the first sibling began."""
        members, now = gang.members, self.timers.now()
        stalled = list(members.troubled.values())
        if not 0 < len(members.running) < len(members.bound) or not (run.degraded or now >= run.late_from):
            return stalled
        first, seconds = min(pod.running_since for pod in members.running.values()), self.config.faults.start_seconds
        pending = (pod for uid, pod in members.bound.items() if uid not in members.running and not pod.trouble)
        late_from = {pod: max(first, pod.started or now) + seconds for pod in pending}
        run.late_from = min((when for when in late_from.values() if when > now), default=0)
        return stalled + [pod for pod, when in late_from.items() if when <= now]

    def _broken(self, gang: Gang, run: Started, running: list[Pod]) -> dict[Whole, int]:
        """A segment that is being given up is not among them."""
        if (wholes := gang.quorum.wholes) is None:
            return {}
        doomed = self.victims.doomed(besides=run.round)
        broken = wholes.broken(pod.uid for pod in running if pod.uid not in doomed)
        return {whole: count for whole, count in broken.items() if wholes.has_lost_members(whole, count)}

    def _since(self, gang: Gang) -> float:
        """A predecessor's clock goes on."""
        now = self.timers.now()
        for evidence in gang.recorded_evidence() if gang.inherited else ():
            if noticed := read_time(evidence.get("noticedAt"), now):
                return max(noticed, gang.progress.started_at if gang.progress else 0)
        return now

    def _finish_eviction(self, gang: Gang, run: Started) -> bool:
        """It was to go whole, and only part of it went before its preemptor, or Gangway, did."""
        evicted, rest = self.evicted_gangs.of(gang), list(gang.members.bound.values())
        if not evicted or not self.config.may_restart_gangs:
            return False
        if self.timers.now() >= evicted.at + self.config.preemption.victim_wait_seconds:
            return False
        # Times are whole seconds, and a member from after the eviction belongs to a new run.
        if not all(_began(pod) + 1 <= evicted.at and pod.priority < evicted.below for pod in rest):
            return False
        self.restart.evict(gang, run, rest, evicted.purpose)
        return True

    def _towards_restart(self, gang: Gang, run: Started, degraded: Degraded) -> None:
        assert gang.spec
        if (gang.spec.on_degraded or self.config.gangs.on_degraded) != "restart" or gang.members.foreign:
            return
        seconds, nodes = self.config.gangs.degraded_seconds, self.cluster.nodes
        if not self.config.may_restart_gangs:
            degraded.restart = "Gangway may evict nobody; set gangs.onDegraded: restart or preemption.mode: on"
        elif run.restarted:
            degraded.restart = "it was tried once, and not every member could be evicted"
        elif self.timers.now() < degraded.since + seconds:
            degraded.restart = f"it may mend by itself for {seconds:g} s"
            self.work.reconcile_by(gang, degraded.since + seconds)
        elif lost := [pod for pod in degraded.stranded if not pod.terminating and is_given_up(nodes, pod.node)]:
            self.restart.evict(gang, run, lost, "from a dead node")
        else:
            degraded.restart, degraded.restart_due = "it waits until every lost member has a replacement", True


def _not_replaced(gang: Gang) -> list[Pod]:
    """The members that have failed since the latest bound one was made, the first to fail first."""
    newest = max(pod.created for pod in gang.members.bound.values())
    ended = {pod: pod.trouble.at or _began(pod) for pod in gang.members.failed.values() if pod.trouble}
    return sorted((pod for pod, at in ended.items() if at >= newest), key=ended.__getitem__)


def _began(pod: Pod) -> float:
    return max(pod.created, pod.started)
