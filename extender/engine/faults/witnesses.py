"""Decides when pods' failures are a node's fault. A tenant can make its own pods fail wherever it likes."""

from collections import Counter, deque
from dataclasses import dataclass

from extender.engine.env import Part
from extender.engine.faults.incidents import Incidents
from extender.gangs.gang import Gang
from extender.objects.incidents import Cause
from extender.objects.pods import Pod
from extender.objects.troubles import Trouble

_WINDOW_SECONDS = 3600
_MOST_FAILURES = 200  # of one team
_MOST_NODES_THAT_REJECT = 2  # a team that more nodes reject is likely to be at fault itself
_RACE_SECONDS = 120
_PROVEN_SECONDS = 60  # a pod that has run so long shows that its team's pods can run
_LEAST_TEAMS = 2


@dataclass(eq=False)
class Witnesses(Part):
    incidents: Incidents

    def __post_init__(self) -> None:
        self._failures: dict[str, deque[tuple[float, str]]] = {}  # by team: when, and on which node
        self._rejections: dict[str, dict[str, float]] = {}  # by team and node
        self._successes: dict[str, dict[str, float]] = {}  # by team, its last two nodes
        self._intruded: dict[str, float] = {}  # by node

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if old is None and new and new.node and self.work.active:
            self._intruded[new.node] = self.timers.now()

    def node_changed(self, name: str) -> None:
        if name not in self.cluster.nodes.index:
            self._intruded.pop(name, None)

    def succeeded(self, pod: Pod) -> None:
        if (team := self.shares.team_of(pod)) in self._failures:
            last = list(self._successes.get(team, {}).items())[-1:]
            self._successes[team] = dict([*last, (pod.node, self.timers.now())])

    def rejected(self, pod: Pod, trouble: Trouble) -> None:
        """A pod that names its node passes no scheduler. It can be too large, or take the room of one that did."""
        now, team = self.timers.now(), self.shares.team_of(pod)
        if not (pod.was_scheduled and trouble.is_the_nodes) or now < self._intruded.get(pod.node, 0) + _RACE_SECONDS:
            return
        self._forget_old()
        nodes = self._rejections.setdefault(team, {})
        nodes[pod.node] = now
        if pod.node in list(nodes)[:_MOST_NODES_THAT_REJECT]:
            self.incidents.record(pod.node, Cause.REJECTED_PODS, str(trouble))
        self.failed(pod)

    def failed(self, pod: Pod) -> None:
        failures = self._failures.setdefault(self.shares.team_of(pod), deque(maxlen=_MOST_FAILURES))
        failures.append((self.timers.now(), pod.node))
        if len(self._failures) >= _LEAST_TEAMS:
            self.timers.by("witnesses", self.timers.now() + _PROVEN_SECONDS, self._hear)

    def _hear(self) -> None:
        """A team accuses the node on which most of its failures were, if its pods do well on another."""
        self._forget_old()
        accusers: dict[str, list[str]] = {}
        for team, failures in self._failures.items():
            ((node, count),) = Counter(node for _, node in failures).most_common(1)
            if 2 * count > len(failures):
                accusers.setdefault(node, []).append(team)
        accused = {team: node for node, teams in accusers.items() if len(teams) >= _LEAST_TEAMS for team in teams}
        credible = self._doing_well_elsewhere(accused) if accused else ()
        for node, teams in accusers.items():
            if len(believed := [team for team in teams if team in credible]) >= _LEAST_TEAMS:
                message = f"pods of {len(believed)} teams failed here, and run well elsewhere"
                self.incidents.record(node, Cause.PODS_FAIL, message)
                for team in believed:
                    del self._failures[team]

    def _doing_well_elsewhere(self, accused: dict[str, str]) -> set[str]:
        now = self.timers.now()
        found = {team for team, node in accused.items() if self._successes.get(team, {}).keys() - {node}}
        for pod in self.cluster.pods.values():
            is_proven = pod.phase == "Running" and not pod.trouble and pod.running_since <= now - _PROVEN_SECONDS / 2
            if is_proven and accused.get(team := self.shares.team_of(pod), pod.node) != pod.node:
                found.add(team)
        return found

    def _forget_old(self) -> None:
        since = self.timers.now() - _WINDOW_SECONDS
        for failures in self._failures.values():
            while failures and failures[0][0] < since:
                failures.popleft()
        self._failures = {team: failures for team, failures in self._failures.items() if failures}
        self._successes = {team: nodes for team, nodes in self._successes.items() if team in self._failures}
        self._rejections = {team: nodes for team, nodes in self._rejections.items() if max(nodes.values()) >= since}
