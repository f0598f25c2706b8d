"""The storms again, with deadlines, hints that may be false, early claims, and a kubelet that enforces deadlines."""

from datetime import datetime

from extender.config import parse_config
from extender.memory.objects import GPU, pod, pod_group
from extender.objects import kinds
from tests.kit.constraint_fuzzer import ConstraintFuzzer
from tests.kit.fuzzer import Fuzzer
from tests.kit.reference.objects import name_of
from tests.kit.what_if import group_of, takes_room


class _WithDeadlines:
    def __init__(self, seed, *model):
        super().__init__(seed, *model)
        model, choice, create = self.model, self.random.choice, self.api.create
        claims = {"afterSeconds": choice([0, 1]), "renewSeconds": 20, "max": choice([1, 3])}
        timed = parse_config({"claims": claims, "queue": {"order": choice(["fair", "age"])}})
        model.config = model.config.model_copy(update={"claims": timed.claims, "queue": timed.queue})
        model.restart_extender()
        lifetimes = self._lifetimes = {}

        def create_with_a_lifetime(kind, raw):
            if kind == kinds.PODS:
                how, seconds = lifetimes.setdefault(
                    group_of(raw) or name_of(raw), (choice(["limit", "limit", "hint", ""]), choice([10, 40, 400, 4000]))
                )
                raw["spec"]["terminationGracePeriodSeconds"] = choice([0, 0, 5])
                if how == "limit":
                    raw["spec"]["activeDeadlineSeconds"] = seconds
                elif how == "hint":
                    raw["metadata"].setdefault("annotations", {})["gangway.dev/expected-duration"] = f"{seconds}s"
            return create(kind, raw)

        self.api.create = create_with_a_lifetime

    def actions(self):
        return super().actions() | {self.add_large_and_short_gangs: 5}

    def add_large_and_short_gangs(self):
        """The first is likely to claim, and the second to be let in."""
        gpus = sum(int(raw["status"]["allocatable"].get(GPU, 0)) for raw in self.api.objects(kinds.NODES))
        for size, seconds in ((min(max(gpus // 2, 1), 4), 400), (self.random.randint(1, 2), 10)):
            name = f"g{next(self.numbers)}"
            self._lifetimes[name] = ("limit", seconds)
            self.api.create(kinds.POD_GROUPS, pod_group(name, size))
            for number in range(size):
                self.api.create(kinds.PODS, pod(f"{name}-{number}", 1 + (seconds > 10), group=name, priority=0))
            self.model.advance(1.5)

    def pass_time(self):
        super().pass_time()
        for raw in filter(takes_room, self.api.objects(kinds.PODS)):
            conditions = raw.get("status", {}).get("conditions", ())
            times = [each["lastTransitionTime"] for each in conditions if "lastTransitionTime" in each]
            started = datetime.fromisoformat(times[0] if times else raw["metadata"]["creationTimestamp"]).timestamp()
            if self.model.clock.now >= started + raw["spec"].get("activeDeadlineSeconds", float("inf")):
                self.api.update(kinds.PODS, "default", name_of(raw), {"status": {"phase": "Failed"}})


class DeadlineFuzzer(_WithDeadlines, Fuzzer):
    pass


class ConstraintDeadlineFuzzer(_WithDeadlines, ConstraintFuzzer):
    pass
