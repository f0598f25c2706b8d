"""The model with the parts, the configuration and the judges that one script needs."""

from extender.objects import kinds
from tests.kit.builders.native import native_group
from tests.kit.model import KINDS, Model
from tests.kit.model.api_faults import ApiFaults
from tests.kit.model.autoscaler import Autoscaler, Pool
from tests.kit.model.autoscaling import Autoscaling
from tests.kit.model.controllers import Controllers
from tests.kit.model.devices import Devices
from tests.kit.model.filters import ReferenceFilters
from tests.kit.model.gate_policy import CONFIG as GATE_CONFIG
from tests.kit.model.gate_policy import GatePolicy
from tests.kit.model.kubelet import Kubelet
from tests.kit.model.preemption import StockPreemption
from tests.kit.model.spin_guard import SpinGuard
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.storm.judges.history import HistoryJudge
from tests.kit.storm.judges.knowledge import ODD, is_odd
from tests.kit.storm.judges.panel import Panel
from tests.kit.storm.players.gatekeepers import FORMER_NAME
from tests.kit.storm.players.work import BASIC_GROUP
from tests.kit.storm.story import Story


def config_of(script):
    has, choice = script.traits.__contains__, script.dice("configuration").choice
    pick_node, arrival, after, renew, most, runtime, off, scaling, quotas = map(
        choice,
        (
            [True, False], [0, 2], [0, 1, 5, 30], [20, 300], [1, 1, 3], [0, 0, 0, 50], ["off", "report"],
            ["pods", "request", "request"], ["enforce"] * 7 + ["report"],
        ),
    )  # fmt: skip
    assured = choice([20, 60, 300, 14_400])
    gate = GATE_CONFIG | {"minWaitingPods": choice([1, 2, 4, 8]), "lingerSeconds": choice([0, 3, 10])}
    scaling = choice([scaling, "auto"]) if scaling == "pods" else scaling
    return {
        "scoring": {"pickNode": pick_node},
        "gangs": {
            "timeoutSeconds": 10,
            "arrivalSeconds": arrival,
            "evictPartlyBound": has("partly bound gangs go"),
            "onDegraded": "restart" if has("degraded gangs restart") else "report",
            "degradedSeconds": 30,
        },
        "queue": {"order": "age" if has("age order") else "fair", "assuredRunSeconds": assured},
        "gate": gate if has("gate policy") else {},
        "claims": {"afterSeconds": after if has("early claims") else 10**6, "renewSeconds": renew, "max": most},
        "preemption": {
            "mode": off if has("preemption off") else "on",
            "victimWaitSeconds": 40,
            "minRuntimeSeconds": runtime,
            "consolidate": has("consolidation"),
        },
        "autoscaling": {"mode": scaling if has("autoscaler") else "off", "waitSeconds": 60, "afterSeconds": 1},
        "quotas": {"mode": quotas if has("quotas") else "report"},
    }


class Stage:
    """Outside the odd tenant's namespace no two objects of a kind have one name, but templates and quotas."""

    def __init__(self, script, findings):
        self.script, self.findings, self.require = script, findings, findings.require
        self.has, dice = script.traits.__contains__, script.dice("stage")
        self.config = config_of(script)
        self.model = model = Model(self.config)
        self.api, model.dozes, model.longest_backoff = model.api, True, 10
        self.api.eviction_grace = dice.choice([0, 30])
        self.story = model.plug(Story(model))
        self.tell = self.story.tell
        model.plug(SpinGuard(model))
        model.plug(ReferenceFilters(model, except_in=ODD))
        delay, late_binds, pool = dice.choice([0, 0, 0.3, 3]), dice.random() < 0.5, Pool(dice.randint(1, 3), delay=3)
        if self.has("devices"):
            model.plug(Devices(model))
            model.devices.controller_delay, model.devices.late_binds = delay, late_binds
        self.judges = Panel(model, findings)
        self.server = model.plug(ApiFaults(model, script.dice("failures")))
        self.history = model.plug(HistoryJudge(model, script.dice("history"), findings.require))
        self.history.failure_rate = lambda: self.server.failure_rate
        self.kubelet, self.controllers = model.plug(Kubelet(model)), model.plug(Controllers(model))
        self.preemption = model.plug(StockPreemption(model, self._scheduler_preempts))
        self.preemption.enabled = self.has("scheduler preempts")
        period = 10 if self.has("autoscaler") else None
        self.cloud = model.plug(Autoscaling(model, Autoscaler(pool, retry_seconds=10, unneeded_seconds=100), period))
        self.gate_policy = self.has("gate policy") and model.plug(GatePolicy(model, ("gangway", FORMER_NAME)))
        self.teams = ("a", "b", "c", "default") if self.has("teams") or self.has("quotas") else ("default",)
        model.minor = script.dice("version").choice([34, 35]) if self.has("an older scheduler") else 36
        for team in self.teams if self.has("native groups") else ():
            self.api.create(kinds.NATIVE_POD_GROUPS, native_group(BASIC_GROUP, 0, namespace=team))

    def _scheduler_preempts(self, preemptor, victims):
        self.tell(f"the scheduler deletes {', '.join(map(name_of, victims))} for {name_of(preemptor)}")
        self.judges.victims.judge_the_scheduler(preemptor, victims)

    @property
    def now(self):
        return self.model.clock.now

    def all(self, kind=kinds.PODS, wanted=bool):
        """But the odd tenant's."""
        return [raw for raw in self.api.objects(kind) if not is_odd(raw) and wanted(raw)]

    def any(self, dice, kind=kinds.PODS, wanted=bool):
        """Dropping an object that is not chosen leaves the choice as it was."""
        salt = dice.random()
        return max(
            self.all(kind, wanted), key=lambda raw: self.script.dice((salt, name_of(raw))).random(), default=None
        )

    def create(self, *raws):
        return [self.api.create(KINDS[raw["kind"]], raw) for raw in raws]

    def update(self, raw, patch):
        return self.api.update(KINDS[raw["kind"]], namespace_of(raw), name_of(raw), patch)

    def delete(self, *raws):
        for raw in raws:
            self.api.delete(KINDS[raw["kind"]], namespace_of(raw), name_of(raw))

    def work(self, steps):
        for _ in range(steps):
            if not self.model.step():
                return
