"""The cluster and the jobs of `bench.chaos`."""

from dataclasses import dataclass, field

from extender.memory.objects import GROUP_LABEL, node, pod

NODES, GPUS_PER_NODE, ZONES = 16, 8, 4
ZONE = "topology.kubernetes.io/zone"
STAYING = 4  # the last gangs never end, so that the final state has something to judge
PRIORITIES = {"spare": -10, "urgent": 100, "critical": 1000}
LONG_GRACE_SECONDS = 12  # longer than a gang waits for its victims, as the benchmark configures it
_GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}


@dataclass
class Job:
    """A gang, and a controller for it: a member that is lost is made again."""

    name: str
    gpus: list[int]  # of each member
    runs_for: float
    options: dict = field(default_factory=dict)
    feasible: bool = True
    guarded: bool = False  # by a disruption budget that allows no eviction
    started_at: float | None = None
    partly_bound_since: float | None = None

    @property
    def stays(self):
        return self.runs_for == float("inf")

    def pods(self):
        return [pod(f"{self.name}-{n}", gpus, group=self.name, **self.options) for n, gpus in enumerate(self.gpus)]

    def budget(self):
        spec = {"minAvailable": len(self.gpus), "selector": {"matchLabels": {GROUP_LABEL: self.name}}}
        return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": self.name}, "spec": spec}


def nodes():
    return [node(f"node-{number}", GPUS_PER_NODE, labels={ZONE: f"zone-{number % ZONES}"}) for number in range(NODES)]


def priority_classes():
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return [{**kind, "metadata": {"name": name}, "value": value} for name, value in PRIORITIES.items()]


def draw_jobs(count, chance, *, priorities, budgets, spread, long_grace):
    """Every draw is made whatever the switches say, so that turning one off changes nothing else."""
    jobs = []
    for number in range(count):
        size = chance.choice((2, 2, 3, 4, 4, 6, 8, 16))
        gpus = [chance.choice([each for each in (1, 2, 4, 8) if each * size <= 24])] * size
        if chance.random() < 0.25:
            gpus[0] = 0  # a launcher
        job = Job(f"job-{number}", gpus, chance.uniform(1, 4) if number < count - STAYING else float("inf"))
        if chance.random() < 0.2:
            job.options |= _GATED
        priority = chance.choice([*PRIORITIES, "spare", *[None] * 5])
        if priority and priorities:
            job.options["priorityClassName"] = priority
        job.guarded = chance.random() < 0.2 and budgets
        if chance.random() < 0.2 and spread and not job.stays:  # those that stay could fill a zone for good
            rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            selector = {"matchLabels": {GROUP_LABEL: job.name}}
            job.options["topologySpreadConstraints"] = [{**rule, "labelSelector": selector}]
        lingers = chance.random() < 0.12 and long_grace
        job.options["terminationGracePeriodSeconds"] = LONG_GRACE_SECONDS if lingers else 1
        jobs.append(job)
    for too_large in _too_large(priorities):
        jobs.insert(chance.randrange((count - STAYING) // 2 + 1), too_large)
    return jobs


def _too_large(priorities):
    """The scheduler retries refused pods by priority, and on a slow machine a few dozen keep it from all lower ones.

    So of these gangs, which are refused for ever, one is gated, one has the lowest priority, and one has few members.
    """
    many, few = [GPUS_PER_NODE] * (NODES + 1), [GPUS_PER_NODE, 2 * GPUS_PER_NODE]
    low, high = ({"priorityClassName": name} if priorities else {} for name in ("spare", "critical"))
    return [
        Job(f"too-large-{number}", gpus, 0, options, feasible=False)
        for number, (gpus, options) in enumerate([(many, _GATED), (many, low), (few, high)])
    ]
