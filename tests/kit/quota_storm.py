"""Teams whose work never ends, under random quotas. The judge reads only the API's objects and the writes to them."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

import orjson

from extender.engine.effects import Annotate, Bind, Evict, Outcome, Result
from extender.memory.objects import GPU, GROUP_LABEL, node, pod, pod_group
from extender.objects import kinds
from tests.kit.reference_model import require
from tests.kit.sharing import Sharing, quota

RESOURCES = (GPU, "cpu")
_TICK_SECONDS = 20
_QUIET_SECONDS = 700  # longer than any pause after which Gangway would choose victims again
_LONGEST_SECONDS = 4000
_MOST_EVICTIONS = 60  # of at most 36 pods


@dataclass
class Team:
    least: dict
    most: dict
    parent: str = ""


@dataclass
class Workload:
    team: str
    name: str
    size: int
    minimum: int  # 0 for lone pods
    spec: dict
    pods: dict = field(default_factory=dict)  # names, by index


def asks(raws):
    total = Counter()
    for raw in raws:
        total.update({name: int(raw["spec"]["containers"][0]["resources"]["requests"][name]) for name in RESOURCES})
    return total


def team_of(raw):
    return raw["metadata"]["namespace"]


def group_of(raw):
    return raw["metadata"].get("labels", {}).get(GROUP_LABEL)


class Judged(Sharing):
    judge_deletion = None

    def _delete(self, victim):
        self.judge_deletion(victim)
        super()._delete(victim)


class QuotaStorm:
    MODEL = Judged

    def __init__(self, seed, model=MODEL, judges_victims=True):
        self.random = dice = random.Random(seed)
        self.judges_victims = judges_victims
        config = {
            "quotas": {"mode": "enforce"},
            "scoring": {"pickNode": dice.random() < 0.7},
            "gangs": {"timeoutSeconds": 20, "arrivalSeconds": dice.choice([0, 2])},
            "preemption": {"victimWaitSeconds": 100},
            "claims": {"afterSeconds": dice.choice([30, 10**6])},
        }
        self.model = model = model(config)
        model.apply, model.judge_deletion = self._apply, self._judge_the_scheduler
        model.add(*(node(f"n{number}", 4) for number in range(dice.choice([2, 2, 3]))))
        self.teams, self.workloads, self.numbers = {}, [], count()
        self.chosen, self.failure_rate, self.evictions, self.last_eviction = set(), 0, 0, 0
        parents = dice.choice([[""], [""], ["", "p"], ["p", "r"]])
        for name in filter(None, parents):
            self.declare(name, Team({GPU: dice.randint(2, 6), "cpu": 60}, {GPU: dice.randint(6, 12)}))
        for name in "abc":
            least = {GPU: dice.randint(1, 4), "cpu": dice.choice([3, 8, 8, 20])}
            most = {GPU: least[GPU] + dice.choice([0, 3, 8, 8, 8])} | (
                {"cpu": least["cpu"] + 2} if dice.random() < 0.2 else {}
            )
            self.declare(name, Team(least, most, dice.choice(parents)))

    def run(self):
        dice, model = self.random, self.model
        for number in range(dice.randint(6, 9)):
            self._submit(f"w{number}", "a" if number < 3 else dice.choice(["a", "b", "b", "b", "c", "c", "free"]))
            self.failure_rate = dice.choice([0, 0, 0.2])
            self._tick(dice.choice([0, 1, _TICK_SECONDS]))
            self.failure_rate = 0
            dice.choice([self._change_quota, self._finish_one, model.restart_extender, *[model.settle] * 3])()
        return self.come_to_rest()

    def come_to_rest(self):
        model = self.model
        self.last_eviction = began = model.clock.now
        while model.clock.now < self.last_eviction + _QUIET_SECONDS:
            ending = model.clock.now < began + _LONGEST_SECONDS and self.evictions < _MOST_EVICTIONS
            require(ending, f"evictions end: {self.evictions} so far")
            self._tick(_TICK_SECONDS if model.clock.now < self.last_eviction + 60 else 5 * _TICK_SECONDS)
        self._judge_the_end()
        return self.evictions

    def declare(self, name, team):
        self.teams[name] = team
        self.model.add(quota(name, team.least, team.most, **({"parent": f"{team.parent}/q"} if team.parent else {})))

    def _change_quota(self):
        self.model.advance(3)  # a Binding that is on its way cannot know of the change
        team = self.teams[name := self.random.choice("abc")]
        team.least[GPU] = self.random.randint(0, 5)
        team.most[GPU] = team.least[GPU] + self.random.randint(0, 4)
        self.model.set_quota(name, min=team.least, max=team.most)

    def _finish_one(self):
        workload = self.workloads.pop(self.random.randrange(len(self.workloads)))
        self.model.end(
            *(name for name in workload.pods.values() if self.model.api.get(kinds.PODS, workload.team, name))
        )

    def _submit(self, name, team):
        dice = self.random
        size = dice.randint(2, 4)
        spec = {"gpus": dice.choice([1, 1, 2]), "cpu": dice.choice([1, 1, 3]), "priority": dice.choice([0, 0, 5, 9])}
        minimum = dice.choice([0, 0, size, max(1, size - 1)])
        self.workloads.append(Workload(team, name, size, minimum, spec))
        if minimum:
            self.model.add(pod_group(name, minimum, namespace=team))

    def _tick(self, seconds):
        model = self.model
        if gone := model.terminating():
            self.evictions, self.last_eviction = self.evictions + len(gone), model.clock.now
            model.end(*gone)
        for workload in self.workloads:
            for index in range(workload.size):
                if not model.api.get(kinds.PODS, workload.team, workload.pods.get(index, "")):
                    workload.pods[index] = name = f"{workload.name}-{next(self.numbers)}"
                    group = workload.name if workload.minimum else ""
                    model.api.create(kinds.PODS, pod(name, group=group, namespace=workload.team, **workload.spec))
        model.advance(seconds)

    def _apply(self, write):
        if self.random.random() < self.failure_rate and not isinstance(write, Bind):
            return Outcome(Result.FAILED, "injected")
        if isinstance(write, Bind) and not write.dry_run:
            self._judge_binding(self.model.api.get(kinds.PODS, write.target.namespace, write.target.name))
        elif isinstance(write, Annotate) and (record := write.annotations.get("gangway.dev/victims")):
            self._judge_victims(write.target, orjson.loads(record)["victims"])
        elif isinstance(write, Evict):
            require(write.target.uid in self.chosen, f"victims are recorded: {write.target}")
        return self.model.api.apply(write)

    def _levels(self, name):
        return [name, *self._levels(self.teams[name].parent)] if name in self.teams else []

    def _bound(self, level=None, leaving=True):
        return [
            raw
            for raw in self.model.api.objects(kinds.PODS)
            if raw["spec"].get("nodeName") and (leaving or "deletionTimestamp" not in raw["metadata"])
            if level is None or level in self._levels(team_of(raw))
        ]

    def _judge_binding(self, raw):
        if raw is None or raw["spec"].get("nodeName"):
            return
        for level in self._levels(team_of(raw)):
            used = asks([*self._bound(level), raw])
            over = [name for name, most in self.teams[level].most.items() if used[name] > most]
            require(not over, f"no max is exceeded: {level} would use {dict(used)}")

    def _judge_victims(self, target, uids):
        self.chosen.update(uids)
        staying = self._bound(leaving=False)
        losses = defaultdict(list)
        for raw in staying:
            if raw["metadata"]["uid"] in uids:
                losses[team_of(raw)].append(raw)
        evictor = next(each for each in self.workloads if each.name == target.name.partition("-")[0])
        have = sum(group_of(raw) == evictor.name for raw in staying)
        wanted = asks([pod("", **evictor.spec)] * (max(evictor.minimum - have, 1) if target.kind != kinds.PODS else 1))
        for team, victims in losses.items() if self.judges_victims else ():
            outranks = all(raw["spec"]["priority"] < evictor.spec["priority"] for raw in victims)
            if team in (evictor.team, "free"):
                require(outranks, f"only borrowed room is reclaimed: {target} takes from {team}")
                continue
            ours, theirs = self._levels(evictor.team), self._levels(team)
            levels = [level for level in theirs if level not in ours]
            if outranks and all(self._stays_at_min(level, victims) for level in levels):
                continue
            entitled = ours and all(self._is_within(level, wanted) for level in ours if level not in theirs)
            require(entitled, f"only work within its min reclaims: {target}")
            for level in levels:
                require(
                    self._borrowed_until_the_last(level, victims), f"nobody is taken below min: {level} by {target}"
                )

    def _judge_the_scheduler(self, victim):
        if self.judges_victims and "deletionTimestamp" not in victim["metadata"]:
            waiting = (raw for raw in self.model.api.objects(kinds.PODS) if not raw["spec"].get("nodeName"))
            higher = [raw for raw in waiting if raw["spec"]["priority"] > victim["spec"]["priority"]]
            team = team_of(victim)
            entitled = any(team_of(raw) != "free" and self._is_within(team_of(raw), asks([raw])) for raw in higher)
            harmless = team in (*map(team_of, higher), "free") or self._stays_at_min(team, [victim])
            harmless = harmless or (entitled and self._borrowed_until_the_last(team, [victim]))
            require(harmless, f"nobody is taken below min: {team_of(victim)} by the scheduler")

    def _is_within(self, level, wanted):
        used = asks(self._bound(level, leaving=False)) + wanted
        return all(used[name] <= self.teams[level].least[name] for name in RESOURCES)

    def _stays_at_min(self, level, victims):
        left = asks(self._bound(level, leaving=False)) - asks(victims)
        return all(left[name] >= self.teams[level].least[name] for name in RESOURCES)

    def _borrowed_until_the_last(self, level, victims):
        """Only what cannot be divided, a pod or a whole gang, may take it below its min."""
        staying, units = self._bound(level, leaving=False), defaultdict(list)
        for raw in victims:
            whole = group_of(raw) and all(each in victims for each in staying if group_of(each) == group_of(raw))
            units[group_of(raw) if whole else raw["metadata"]["name"]].append(raw)
        left = asks(staying) - asks(victims)
        befores = (left + asks(unit) for unit in units.values())
        return any(before[name] > self.teams[level].least[name] for before in befores for name in RESOURCES)

    def _judge_the_end(self):
        """No lone pod within its min waits where one borrower's lone pod could make way, and each status is true."""
        pods, bound = self.model.api.objects(kinds.PODS), self._bound()
        for raw in (raw for raw in pods if not raw["spec"].get("nodeName") and not group_of(raw)):
            ours, wanted = self._levels(team_of(raw)), asks([raw])
            if not (ours and all(self._is_within(level, wanted) for level in ours)):
                continue
            for other in (each for each in bound if not group_of(each) and team_of(each) not in (team_of(raw), "free")):
                there = asks(each for each in bound if each["spec"]["nodeName"] == other["spec"]["nodeName"])
                borrows = all(
                    asks(self._bound(it))[GPU] > self.teams[it].least[GPU] for it in self._levels(team_of(other))
                )
                makes_way = there[GPU] - asks([other])[GPU] + wanted[GPU] <= 4
                require(not (borrows and makes_way), f"borrowed room comes back: {raw['metadata']['name']} waits")
        for name in self.teams:
            shown, used = self.model.api.get(kinds.ELASTIC_QUOTAS, name, "q")["status"]["used"], asks(self._bound(name))
            require(
                shown == {each: str(used[each]) for each in RESOURCES}, f"status.used is true: {name} shows {shown}"
            )
