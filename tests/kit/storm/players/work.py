"""Draws the pods and gangs that users submit, from the features that a storm has."""

import json

from extender.memory.objects import GPU, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import GATED, mounting, pod_term, spread
from tests.kit.builders.native import in_group
from tests.kit.builders.segments import INDEX
from tests.kit.dra import objects as dra
from tests.kit.model.api_faults import DENIED
from tests.kit.reference.calendar import INTERRUPTIBLE, KUEUES_LIMIT, TIME_LIMIT
from tests.kit.reference.objects import HOSTNAME, annotations_of, labels_of, name_of, namespace_of
from tests.kit.reference.world import gpus_of
from tests.kit.storm.judges.gangs import IN_PAIRS, MINIMUMS, RACK_EACH, ROLE

SERVICES = ("web", "db")  # labels that pods of any gang or none may have
TASK = "volcano.sh/task-spec"
BASIC_GROUP = "basic"  # one of Kubernetes' own. It must make no difference to a lone pod, nor to a gang of ours.
HINT = "gangway.dev/expected-duration"
TEMPLATES = {
    "devices": [
        dra.template("one", dra.request(1)),
        dra.template("two", dra.request(2)),
        dra.template("three", dra.request(1), dra.request(2)),
    ],
    "selectors": [
        dra.template("low", dra.request(1, selector=dra.index_is("< 2"))),
        dra.template("high", dra.request(2, selector=dra.index_is(">= 1"))),
    ],
    "shares": [
        dra.template("small", dra.request(1, dra.CARDS, capacity={"memory": "2500Mi"})),
        dra.template("large", dra.request(1, dra.CARDS, capacity={"memory": "5Gi"})),
        dra.template("both", dra.request(2, dra.CARDS, capacity={"memory": "2Gi"})),
        dra.template("whole", dra.request(1, dra.CARDS)),
    ],
    "taints": [dra.template("tolerant", dra.request(2, tolerations=dra.TOLERATES_BROKEN))],
    "channels": [dra.template("channel", dra.request(1, dra.CHANNELS))],
    "device sets": [
        dra.template("pair", dra.request(2), same="root"),
        dra.template("either", dra.first_available(dra.request(3), dra.request(1))),
        dra.template("all", dra.request(None)),
        dra.template("wired", dra.request(1), dra.request(1, dra.NICS), same="root"),
        dra.template("apart", dra.request(2), constraints=[{"distinctAttribute": f"{dra.GPUS}/root"}]),
    ],
    "partitions": [
        dra.template("quarter", dra.partition(1)),
        dra.template("half", dra.partition(2)),
        dra.template("uncut", dra.partition(4)),
        dra.template("quarters", dra.partition(1, 3)),
        dra.template("any-part", dra.first_available(dra.partition(2), dra.partition(1))),
    ],
    "not modelled": [
        dra.template("link", dra.request(1, dra.FABRIC)),
        dra.template("linked", dra.request(2), dra.request(1, dra.FABRIC)),
    ],
}


def in_namespace(namespace, raw):
    return raw | {"metadata": raw["metadata"] | {"namespace": namespace}}


def annotated(raw, marks):
    return raw | {"metadata": raw["metadata"] | {"annotations": annotations_of(raw) | marks}} if marks else raw


def owned_by(kind, name, raw):
    version = {"Job": "batch/v1", "Node": "v1"}.get(kind, "apps/v1")
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": f"{kind}-{name}", "controller": True}
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}}


def described(raw):
    """For the story."""
    who = f"{namespace_of(raw)}/{name_of(raw)}"
    if raw["kind"] != "Pod":
        return f"{raw['kind']} {who} {json.dumps(raw['spec'] | annotations_of(raw)):.200}"
    container = raw["spec"]["containers"][0]
    more = {key: value for key, value in raw["spec"].items() if value and key not in ("containers", "schedulerName")}
    more |= {
        key: value for key, value in labels_of(raw).items() if key in ("service", ROLE, INDEX, DENIED, KUEUES_LIMIT)
    }
    more |= annotations_of(raw) | ({"hostPort": 80} if "ports" in container else {})
    more |= {"owner": owners[0]["kind"]} if (owners := raw["metadata"].get("ownerReferences")) else {}
    cpu = container["resources"]["requests"]["cpu"]
    return f"pod {who}: {gpus_of(raw)} GPUs, {cpu} cpu" + (f" {json.dumps(more):.300}" if more else "")


class Work:
    """One piece of work. Each feature has dice of its own, so dropping one leaves the rest of the work as it was."""

    def __init__(self, stage, dice, name, *, team=None, faultless=False):
        """`faultless` work is never denied its Bindings, and asks only for devices that Gangway can count."""
        self._stage, self._salt, self._dice, self.name = stage, dice.random(), {}, name
        self._faultless = faultless
        self.team = team or dice.choice([*stage.teams[:2], *stage.teams])
        self.claims = []  # those that its pods name, and that do not exist yet
        self._common = {"namespace": self.team, "priority": self._draw("priorities", [0, 0, 0, 5, 9])}
        self._common |= self._draw("gates", [{}, {}, GATED])
        self._common |= self._draw("native groups", [{}, in_group(BASIC_GROUP)] if self.team in stage.teams else [{}])
        self._common |= self._lifetime()
        self._labels = self._draw("denied Bindings", [{}] * 9 + [{} if faultless else {DENIED: "yes"}])
        if stage.has("constraints") or stage.has("budgets"):
            self._labels = self._labels | self._draw(None, [{}, *({"service": each} for each in SERVICES)])
        self._marks = self._draw_marks()

    def _draw_marks(self):
        """Annotations, for its pods or its PodGroup."""
        limit = self._draw("time limits", [None, None, "15s", "40", "5m", "5m", "1h", "1h", "3h", "soon"])
        if limit and self._draw("time limits", [False, False, False, True]):
            self._labels, limit = self._labels | {KUEUES_LIMIT: self._draw("time limits", ["40", "300", "9000"])}, None
        return ({TIME_LIMIT: limit} if limit else {}) | self._draw(
            "interruptible", [{}, *[{INTERRUPTIBLE: "true"}] * 2]
        )

    def _draw(self, feature, options):
        """The first option without the feature."""
        if feature and not self._stage.has(feature):
            return options[0]
        if feature not in self._dice:
            self._dice[feature] = self._stage.script.dice((self._salt, feature))
        return self._dice[feature].choice(options)

    def _lifetime(self):
        seconds = self._draw("deadlines", [10, 40, 400, 4000])
        limit, hint = {"activeDeadlineSeconds": seconds}, {"annotations": {HINT: f"{seconds}s"}}
        grace = self._draw("deadlines", [{}, *({"terminationGracePeriodSeconds": each} for each in (0, 0, 5))])
        return self._draw("deadlines", [{}, limit, limit, hint]) | grace

    def lone_pod(self):
        needs = self.needs([1, 1, 2, 2, 3, 4, 0])
        if self._draw("cpu pods", [False, True]):
            needs = {"cpu": self._draw("cpu pods", [2, 4, 8])}
        service = self._labels.get("service", SERVICES[0])
        constraint = self._draw("constraints", [{}, {}, {}, *self._constraints("service", service)])
        return self.pod(self.name, needs, constraint)

    def gang(self):
        """The PodGroup, and then the members."""
        marks = self._marks if self._stage.script.dice((self._salt, "marks")).random() < 0.5 else {}
        self._marks = {} if marks else self._marks
        usual = self._gang_with_roles if self._draw("roles", [False, True, True]) else self._plain_gang
        group, *members = self._draw("segments", [usual, self._gang_in_segments])()
        return [annotated(group, marks), *members]

    def _plain_gang(self):
        name, size = self.name, self._draw(None, [1, 2, 2, 3, 3, 4])
        topologies = ({f"gangway.dev/{mode}-topology": "rack"} for mode in ("required", "preferred"))
        marks = self._draw("constraints", [{}, {}, *topologies])
        extra = self._draw(
            "constraints", [{}, {}, {}, {} if self._stage.has("devices") else {"minResources": {GPU: "5"}}]
        )
        minimum = self._draw("elastic gangs", [size, max(1, size - 1), 1])
        sizes = self._draw(None, [[1], [2], [0, 1, 3]])
        sizes = self._draw("autoscaler", [sizes, sizes, [8]])
        needs = [self.needs(sizes) for _ in range(self._draw(None, [1, 1, 2]))]
        constraints = [
            {},
            *self._constraints("app", name),
            *self._constraints("service", self._draw("constraints", SERVICES)),
            {"affinity": {"podAffinity": pod_term("rack", member=f"{name}-0")}},
            {"volumes": mounting(f"data-{self.team}")},
            {"schedulingGates": [{"name": self._draw("constraints", ["gangway.dev/gang", "other"])}]},
        ]
        constraints = [{}, *(self._draw("constraints", constraints) for _ in range(2))]
        members = [
            self.pod(each, self._draw(None, needs), self._draw("constraints", constraints), name, app=name, member=each)
            for each in (f"{name}-{number}" for number in range(size))
        ]
        return [pod_group(name, minimum, namespace=self.team, annotations=marks, **extra), *members]

    def _gang_with_roles(self):
        """There are enough workers to make up the gang's minimum without the master."""
        workers = self._draw("roles", [1, 2])
        marks = {MINIMUMS: f"master=1,worker={workers}"} | self._draw("roles", [{}, {}, RACK_EACH])
        sizes = self._draw("roles", [(1, 1), (3, 1), (0, 2)])
        needs = {role: self.needs([size]) for role, size in zip(("master", "worker"), sizes, strict=True)}
        roles = ["master"] * self._draw("roles", [1, 1, 2]) + ["worker"] * (workers + self._draw("roles", [1, 2]))
        minimum = 1 + workers + self._draw("roles", [0, 0, 1])
        members = (
            self.pod(f"{self.name}-{n}", needs[role], {}, self.name, **{ROLE: role}) for n, role in enumerate(roles)
        )
        return [pod_group(self.name, minimum, namespace=self.team, annotations=marks), *members]

    def _gang_in_segments(self):
        size, needs = self._draw("segments", [4, 4, 6]), self.needs(self._draw("segments", [[1], [1], [2]]))
        members = (
            self.pod(f"{self.name}-{n}", needs, {}, self.name, **{INDEX: str(n), TASK: "worker"}) for n in range(size)
        )
        minimum = self._draw("segments", [size, 1, 2, 3])
        return [pod_group(self.name, minimum, namespace=self.team, annotations=IN_PAIRS), *members]

    def pod(self, name, needs, constraint, group="", **labels):
        raw = pod(name, group=group, labels=self._labels | labels, **self._common, **needs)
        (raw["spec"]["containers"][0] if "ports" in constraint else raw["spec"]).update(constraint)
        return annotated(raw, self._marks)

    def _constraints(self, label, value):
        key, labels = self._draw("constraints", ["rack", HOSTNAME]), {label: value}
        return [
            {"affinity": {"podAntiAffinity": pod_term(key, **labels)}},
            {"affinity": {"podAffinity": pod_term(key, **labels)}},
            {"topologySpreadConstraints": spread(key, **labels)},
            {"ports": [{"containerPort": 80, "hostPort": 80}]},
        ]

    def needs(self, sizes):
        """Keywords for a pod."""
        gpus, stage = self._draw(None, sizes), self._stage
        if not stage.has("devices") or gpus in (0, 8):
            return {"gpus": gpus}
        ways = filter(stage.has, (*TEMPLATES, "shared claims", "extended resources"))
        way = self._draw("devices", [way for way in ways if way != "not modelled" or not self._faultless])
        if way == "extended resources":
            return {"gpus": min(gpus, 2)} | dra.asking(*self._draw(way, [[], [], [], ["one"]]))
        if way == "channels":
            return self._draw(way, [{"gpus": 1} | dra.asking("channel"), dra.asking("one", "channel")])
        if way != "shared claims":
            return dra.asking(name_of(self._draw(way, TEMPLATES[way])))
        shared = stage.all(kinds.RESOURCE_CLAIMS, lambda raw: name_of(raw).startswith("shared"))
        shared = [raw for raw in shared if namespace_of(raw) == self.team]
        if not shared or self._draw(way, [True, True, False]):
            shared = [dra.claim(f"shared-{self.name}-{len(self.claims)}", dra.request(self._draw(way, [1, 2])))]
            self.claims.append(in_namespace(self.team, shared[0]))
        return dra.asking(*self._draw(way, [[], [], ["one"]]), claims=[name_of(self._draw(way, shared))])
