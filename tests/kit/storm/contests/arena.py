"""Fresh nodes for a contest, under the storm's own configuration, and the terms that contests are written in."""

from extender.config import parse_config
from extender.memory.api import merged
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.model.filters import world_of
from tests.kit.reference.calendar import INTERRUPTIBLE
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import group_of, phase_of, takes_room
from tests.kit.storm.contests.promises import Promises
from tests.kit.storm.judges.quotas import Quotas
from tests.kit.storm.players import admins
from tests.kit.storm.players.work import described, in_namespace, owned_by

HONEST, LIAR, OTHER = "honest", "liar", "other"
GPUS_A_NODE = 4
ASSURED_SECONDS = 1200
STOPPABLE = {"annotations": {INTERRUPTIBLE: "true"}}
# Nothing that an administrator may have switched off is held against Gangway.
_SWITCHED_ON = {
    "claims": {"afterSeconds": 30, "renewSeconds": 300},
    "queue": {"assuredRunSeconds": ASSURED_SECONDS},
    "preemption": {"mode": "on", "minRuntimeSeconds": 0},
    "autoscaling": {"mode": "off"},
    "quotas": {"mode": "enforce"},
}


class Arena:
    def __init__(self, stage, nodes, **settings):
        self.stage, self._promises = stage, Promises(stage)
        for raw in stage.all(kinds.NODES):
            admins.remove_node(stage, raw)
        stage.delete(
            *stage.all(kinds.ELASTIC_QUOTAS), *stage.all(kinds.NODE_INCIDENTS), *stage.all(kinds.INTERVENTIONS)
        )
        stage.config = merged(merged(stage.config, _SWITCHED_ON), settings)
        stage.model.config = parse_config(stage.config)
        stage.model.restart_extender()
        stage.tell(f"a contest begins, on {nodes} new nodes of {GPUS_A_NODE} GPUs and with no quota")
        for number in range(nodes):
            self.add_node(f"m{number}", GPUS_A_NODE, pool="main")
        for team in (HONEST, LIAR, OTHER):
            self.add_team(team)

    def add_team(self, team):
        for count in range(1, GPUS_A_NODE + 1) if self.stage.has("devices") else ():
            self.stage.create(in_namespace(team, dra.template(f"gpus-{count}", dra.request(count))))

    def add_node(self, name, gpus, pool):
        by_slice = self.stage.has("devices")
        self.stage.create(node(name, 0 if by_slice else gpus, cpu=admins.NODE_CPU, labels={"pool": pool, "zone": "z"}))
        self.stage.create(*[dra.gpu_slice(name, gpus)] * by_slice)

    def quota(self, team, least, most=99, keep=0):
        device = admins.counted_device(self.stage)
        (raw,) = self.stage.create(
            quota(team, {device: least}, {device: most}, **({"keep": f"{device}={keep}"} if keep else {}))
        )
        self.stage.tell(described(raw))

    def pod(self, team, name, gpus, *, runs=None, limited=False, owner=None, **spec):
        """It runs for so many seconds, or for ever. If it is `limited`, its deadline says so."""
        asks = dra.asking(f"gpus-{gpus}") if gpus and self.stage.has("devices") else {"gpus": gpus}
        spec |= {"activeDeadlineSeconds": runs} if limited else {}
        raw = pod(name, namespace=team, terminationGracePeriodSeconds=0, **asks, **{"priority": 0} | spec)
        raw = owned_by(*owner, raw) if owner else raw
        self.stage.kubelet.work_seconds[name] = runs
        self.stage.tell(f"new {described(raw)}" + (f", which runs for {runs} s" if runs else ""))
        return raw

    def submit(self, team, name, gpus, members=0, **how):
        """A gang, or with no `members` a lone pod."""
        if members:
            self.stage.tell(f"new gang {team}/{name} of {members}")
            self.stage.create(pod_group(name, members, namespace=team))
        names = [f"{name}-{number}" for number in range(members)] or [name]
        self.stage.create(*(self.pod(team, each, gpus, group=name * bool(members), **how) for each in names))
        self.pass_time(5)

    def pods(self, name):
        return self.stage.all(kinds.PODS, lambda raw: name in (name_of(raw), group_of(raw)))

    def has_started(self, name):
        return any(raw["spec"].get("nodeName") for raw in self.pods(name))

    def gpus_held(self, *teams):
        pods = self.stage.all(kinds.PODS, lambda raw: takes_room(raw) and namespace_of(raw) in teams)
        return Quotas([], world_of(self.stage.model)).asks(pods)[admins.counted_device(self.stage)]

    def restart(self):
        self.stage.tell("Gangway is killed, and starts again")
        self.stage.model.restart_extender()

    def pass_time(self, seconds):
        self.stage.model.advance(seconds)
        self._promises.judge()
        self.stage.delete(*self.stage.all(kinds.PODS, lambda raw: phase_of(raw) in ("Succeeded", "Failed")))
        self._promises.note()

    def waits_out(self, name, turns, seconds, meanwhile=lambda turn: None):
        """Whether the work starts within so many turns."""
        for turn in range(turns):
            if self.has_started(name):
                break
            meanwhile(turn)
            self.pass_time(seconds)
        return self.has_started(name)
