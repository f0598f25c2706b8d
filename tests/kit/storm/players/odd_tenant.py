"""A tenant whose pods and groups an API server would store, but nobody would write in good faith."""

import json
import random
from itertools import count

from extender.memory.objects import GPU, GROUP_LABEL, pod, pod_group
from extender.objects import kinds
from tests.kit.reference.objects import HOSTNAME, REQUIRED, name_of

NAMESPACE = "odd"
TIMES = [
    "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59",
    "1969-12-31T23:59:59Z", "2023-11-14T22:13:20Z", "2023-11-14T22:13:20", "2100-01-01T00:00:00Z",
]  # fmt: skip
COUNTS = ["0", "-1", "1", "2", "3", "99999", "999999999", "9" * 63]
TEXTS = ["", "true", "nan", "1e999", "1ms", "0.000000001ms", "999999999h" * 99, "1s" * 9999 + "!", "٣", "²", "\x1b[2J"]
TEXTS += ["9" * 5000, "[" * 5000, "null", '{"at": 1e999}', '"\\ud800"', HOSTNAME, "rack", "a" * 50_000]
VALUES = [None, True, -1, 1, 2, 99_999, 2**63, 2**64 - 1, 10**30, 1e308, "", "c", [], {}, [[], {}], {"a": {}}, *TIMES]
RECORDS = [f"gangway.dev/{name}" for name in ("started", "reason", "victims")]
_OURS = "strategy min-member timeout required-topology preferred-topology release commit wake nominated gang unknown"
_KOORDINATOR = "gang.scheduling.koordinator.sh/"
KEYS = [
    *(f"gangway.dev/{name}" for name in _OURS.split()),
    *(_KOORDINATOR + name for name in ("name", "min-available", "waiting-time", "groups", "mode")),
    *(f"kueue.x-k8s.io/podset-{mode}-topology" for mode in ("required", "preferred")),
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/queue-name",
    "kubernetes.io/config.mirror",
]
GROUPS = ("x", "y", "plain0")  # the last is also the name of an ordinary gang, in another namespace
_MANY = 2000


class OddTenant:
    def __init__(self, api, seed):
        self.api, self.random = api, random.Random(seed)
        self.names = (f"odd{seed}-{number}" for number in count())

    def act(self):
        actions = {self.add_group: 3, self.add_pods: 5, self.add_bound_pod: 3, self.relabel: 3, self.annotate: 4}
        self.random.choices([*actions, self.end_pod], [*actions.values(), 2])[0]()

    def add_group(self):
        choice = self.random.choice
        spec = choice(
            [
                {},
                {},
                {"scheduleTimeoutSeconds": choice([-1, 0, 1, 2**31 - 1])},
                {"minResources": {choice([GPU, "cpu"]): choice(["0", "-1", "1m", "3", "9" * 18, "1e30", "8Ei"])}},
                {"minResources": self._many_resources()},
            ]
        )
        minimum, kind = (
            choice([0, 1, 2, 2, 3, 99_999, 2**31 - 1]),
            choice([kinds.POD_GROUPS] * 3 + [kinds.VOLCANO_POD_GROUPS]),
        )
        group = pod_group(
            choice(GROUPS), minimum, namespace=NAMESPACE, kind=kind, annotations=self._annotations(), **spec
        )
        self.api.create(kind, group)

    def add_pods(self):
        choice = self.random.choice
        shared = {"labels": self._membership(), "annotations": self._annotations(), **self._spec()}
        for _ in range(choice([1, 2, 3])):
            self.api.create(kinds.PODS, self._pod(choice([0, 1, 1, 1, 2**62]), **shared))

    def add_bound_pod(self):
        """No scheduler has seen it. It asks for no device, so the ordinary gangs still have room."""
        node = self.random.choice([*map(name_of, self.api.objects(kinds.NODES)), "no-such-node"])
        annotations = self._annotations() | self.random.choice([{}, {"gangway.dev/commit": "c"}])
        self.api.create(kinds.PODS, self._pod(0, nodeName=node, labels=self._membership(), annotations=annotations))

    def relabel(self):
        for _ in range(self.random.choice([1, 6])):
            self._patch(kinds.PODS, {"metadata": {"labels": {GROUP_LABEL: self.random.choice([*GROUPS, None])}}})

    def annotate(self):
        kind = self.random.choice([kinds.PODS, kinds.POD_GROUPS])
        self._patch(kind, {"metadata": {"annotations": self._annotations()}})

    def end_pod(self):
        choice = self.random.choice
        ended = {"status": {"phase": choice(["Succeeded", "Failed"])}}
        self._patch(
            kinds.PODS,
            choice(
                [ended, {"metadata": {"deletionTimestamp": choice(["2023-11-14T22:13:20Z", "2300-01-01T00:00:00Z"])}}]
            ),
        )

    def _patch(self, kind, patch):
        if own := [raw for raw in self.api.objects(kind) if raw["metadata"]["namespace"] == NAMESPACE]:
            self.api.update(kind, NAMESPACE, name_of(self.random.choice(own)), patch)

    def _pod(self, gpus, **fields):
        return pod(next(self.names), gpus, namespace=NAMESPACE, cpu="1m", memory="1Mi", **fields)

    def _membership(self):
        name, size = self.random.choice(GROUPS), self.random.choice([each for each in COUNTS if each != "-1"])
        sigs = "pod-group.scheduling.sigs.k8s.io/"
        others = [{}, {"gangway.dev/min-member": size}, {f"{sigs}name": name, f"{sigs}min-available": size}]
        return self.random.choice([{GROUP_LABEL: name}] * 3 + others)

    def _annotations(self):
        choice, sample = self.random.choice, self.random.sample
        given = {key: choice(choice([COUNTS, TEXTS, TIMES, GROUPS])) for key in sample(KEYS, choice([0, 0, 1, 3]))}
        given |= {
            key: choice([self._record(), self._record(), choice(TEXTS)]) for key in sample(RECORDS, choice([0, 1, 3]))
        }
        return given | ({f"gangway.dev/k{n}": "" for n in range(_MANY)} if self.random.random() < 0.05 else {})

    def _record(self):
        choice = self.random.choice
        record = {
            "at": choice(TIMES), "earlierRunUntil": choice(TIMES), "commit": "c",
            "succeeded": choice([0, 1, 99_999, 2**64 - 1]), "deleted": choice([0, 1, 99_999, 2**64 - 1]),
            "victims": {raw["metadata"]["uid"]: choice(VALUES) for raw in self.api.objects(kinds.PODS)[:5]},
            "state": choice(["Running", "Queued"]),
            "code": choice(["NoRoom", "Preempting"]), "text": "x", "evidence": {},
        }  # fmt: skip
        return json.dumps(record | {key: choice(VALUES) for key in self.random.sample(list(record), choice([0, 1, 3]))})

    def _many_resources(self):
        return {f"example.com/r{n}": "1" for n in range(_MANY)}

    def _spec(self):
        choice = self.random.choice
        many = range(choice([1, 30, _MANY]))
        terms = [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"k": f"v{n}"}}} for n in many]
        hosts = [{"matchExpressions": [{"key": f"k{n}", "operator": "DoesNotExist"}]} for n in many]
        skews = {"maxSkew": choice([1, 2**31 - 1]), "minDomains": 2**31 - 1, "whenUnsatisfiable": "DoNotSchedule"}
        odd = [
            {"affinity": {choice(["podAffinity", "podAntiAffinity"]): {REQUIRED: terms}}},
            {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": hosts}}}},
            {"topologySpreadConstraints": [term | skews | {"topologyKey": f"k{n}"} for n, term in enumerate(terms)]},
            {"tolerations": [{"key": f"k{n}", "operator": "Exists"} for n in many]},
            {"resources": self._many_resources()},
            {"schedulingGates": [{"name": choice(["gangway.dev/gang", "other"])}]},
            {"priority": -(2**31)},
        ]
        return choice([{}, choice(odd)])
