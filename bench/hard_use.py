"""The engine on inputs that are valid and extreme: its longest step, and how its work and memory grow.

    python -m bench.hard_use [CASE]... [--scale 10] [--most-mib 2048]

The engine runs in this process behind a scheduler that does no work of its own, and is timed by processor time.
A "null call" is filter plus prioritize with 5,000 names against the null extender, in the same run. That too is the
processor time of both ends, since on a busy machine the clock would flatter the engine.
"""

import gc
import resource
import tempfile
import time
from collections import Counter, deque
from itertools import count
from pathlib import Path

import click

from bench.calls import BLOCK, Series, requests_for
from bench.programs import cpu_seconds, null_extender
from bench.report import Report, json_option, milliseconds
from extender.config import parse_config
from extender.engine.effects import DONE, Answer, Bind, Count, Evict
from extender.engine.engine import Engine
from extender.engine.reports.gangs import gang_reports
from extender.engine.reports.teams import team_reports
from extender.ledger.holds import HoldKind
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import annotations, kinds
from extender.objects.pods import format_time
from extender.objects.selectors import HOSTNAME
from extender.runtime.usage_metrics import usage_metrics
from tests.kit.builders.constraints import mounting, pod_term, spread, volume
from tests.kit.builders.quotas import quota
from tests.kit.model import KINDS

NODES = 5000
NULL_PAIRS = 500
RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Driver:
    """Only what comes after `begin` is timed."""

    def __init__(self, nodes=NODES, gpus=8, **config):
        self.now, self.seconds, self.longest, self.bound, self.evicted = 1.7e9, 0, 0, 0, 0
        self.engine = Engine(parse_config({"gangs": {"arrivalSeconds": 0}, **config}), lambda: self.now)
        self.engine.do_without_a_scheduler()
        self._timing = False
        self._numbers, self._writes, self._raw = count(), deque(), {}
        self.add(node(f"n{number}", gpus, labels={"zone": f"z{number % 3}"}) for number in range(nodes))
        for kind in self.engine.kinds:
            self.engine.end_list(kind)
        self.engine.activate()

    def begin(self):
        self.settle()
        gc.collect()
        gc.freeze()  # as the service does after its first list
        self.seconds, self.longest, self._timing = 0, 0, True

    def timed(self, call, *arguments):
        started = time.process_time()
        result = call(*arguments)
        took = time.process_time() - started
        self.seconds, self.longest = self.seconds + took, max(self.longest, took)
        return result

    def add(self, raws):
        for raw in raws:
            raw["metadata"]["uid"] = str(next(self._numbers))
            if raw["kind"] == "Pod" and "nodeName" not in raw["spec"]:
                self._raw[raw["metadata"]["uid"]] = raw
            self.timed(self.engine.put, KINDS[raw["kind"]], raw)
            self.now += 0.001
            if self._timing:
                self.settle()

    def fill(self, nodes, pods_each, gpus=0, labels=lambda number: {}):
        numbers = range(nodes * pods_each)
        self.add({**pod(f"r{n}", gpus, nodeName=f"n{n % nodes}", labels=labels(n)), "status": RUNNING} for n in numbers)

    def gang(self, name, size, gpus, member=lambda number: {}, **spec):
        members = (pod(f"{name}-{number}", gpus, group=name, **spec, **member(number)) for number in range(size))
        self.add([pod_group(name, size, namespace=spec.get("namespace", "default")), *members])

    def settle(self):
        while self.timed(self.engine.step) or self._writes or self.engine.parts.outbox.effects:
            self._writes.extend(each for each in self.engine.take_effects() if not isinstance(each, Answer | Count))
            if self._writes:
                write = self._writes.popleft()
                self.bound += isinstance(write, Bind) and not write.dry_run
                self.evicted += isinstance(write, Evict) and not write.dry_run
                self.timed(self.engine.finished, write, DONE)

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            self.settle()

    def schedule(self, before_bind=lambda raw, name: None):
        """Offer each member the node of its slot, as a nomination would."""
        self.settle()
        for gang in list(self.engine.parts.gangs):
            for uid, slot in list(gang.assigned.items()):
                raw = self._raw[uid]
                for name in self.timed(self.engine.filter, raw, [slot.node]).passed:
                    before_bind(raw, name)
                    self.timed(
                        self.engine.bind, next(self._numbers), gang.key.namespace, raw["metadata"]["name"], uid, name
                    )
        self.settle()


def one_gang(size, gpus=1, **spec):
    driver = Driver()
    driver.begin()
    driver.gang("a", size, gpus, **spec)
    driver.schedule()
    assert driver.bound == size, driver.bound
    return driver


def plain_gang(scale):
    return one_gang(1000 * scale)


def spread_gang(scale):
    return one_gang(500 * scale, labels={"app": "a"}, topologySpreadConstraints=spread("zone", app="a"))


def gang_with_roles(scale):
    driver, size = Driver(), 1000 * scale
    driver.begin()
    minimums = {annotations.ROLE_MIN_MEMBER: ",".join(f"r{role}={size // 50}" for role in range(50))}
    members = (pod(f"a-{n}", 1, group="a", cpu=1 + n % 5, labels={annotations.ROLE: f"r{n % 50}"}) for n in range(size))
    driver.add([pod_group("a", size, annotations=minimums), *members])
    driver.schedule()
    assert driver.bound == size, driver.bound
    return driver


def resource_claims(scale):
    """Each member has a claim from a template, with a selector that is tried on every device."""
    nodes = size = 500 * scale
    driver, vendor = Driver(nodes, gpus=0), "gpu.example.com"

    def dra(kind, name, spec):
        return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}

    def selecting(expression):
        return {"selectors": [{"cel": {"expression": expression}}]}

    def slice_of(name):
        attributes = ({"uuid": {"string": f"{name}-{n}"}, "model": {"string": "large"}} for n in range(8))
        devices = [{"name": f"gpu-{n}", "attributes": each} for n, each in enumerate(attributes)]
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        return dra("ResourceSlice", name, {"driver": vendor, "nodeName": name, "pool": pool, "devices": devices})

    def allocate(raw, name):
        number = taken[name] = taken[name] + 1
        result = {"request": "gpu", "driver": vendor, "pool": name, "device": f"gpu-{number - 1}"}
        user = {"resource": "pods", **{key: raw["metadata"][key] for key in ("name", "uid")}}
        status = {"allocation": {"devices": {"results": [result]}}, "reservedFor": [user]}
        driver.timed(driver.engine.put, kinds.RESOURCE_CLAIMS, claims[user["name"]] | {"status": status})

    driver.add([dra("DeviceClass", "gpu", selecting(f"device.driver == '{vendor}'"))])
    driver.add(slice_of(f"n{number}") for number in range(nodes))
    driver.begin()
    wish = {"deviceClassName": "gpu", **selecting(f"device.attributes['{vendor}'].model == 'large'")}
    asked = {"devices": {"requests": [{"name": "gpu", "exactly": wish}]}}
    driver.add([dra("ResourceClaimTemplate", "gpu", {"spec": asked}), pod_group("a", size)])
    claims, taken = {f"a-{number}": dra("ResourceClaim", f"a-{number}", asked) for number in range(size)}, Counter()
    for name, claim in claims.items():
        member = pod(name, group="a", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}])
        driver.add(
            [claim, member | {"status": {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}}]
        )
    driver.schedule(allocate)
    assert driver.bound == size, driver.bound
    return driver


def dying_nodes(scale):
    """Half of a running gang's nodes become unreachable, one after another."""
    driver, size = Driver(), 500 * scale
    driver.add([pod_group("a", size)])
    driver.add({**pod(f"a-{n}", 8, group="a", nodeName=f"n{n}"), "status": RUNNING} for n in range(size))
    driver.begin()
    taints = [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]
    driver.add(node(f"n{number}", 8, taints=taints) for number in range(size // 2))
    driver.wait(5)
    assert len(driver.engine.parts.gangs.named("default", "a").run.degraded.stranded) == size // 2
    return driver


def local_volumes(scale):
    driver, size = Driver(), 200 * scale
    driver.add(raw for number in range(size) for raw in volume(f"v{number}", [f"n{number}"]))
    driver.begin()
    apart = {"labels": {"app": "a"}, "affinity": {"podAntiAffinity": pod_term(app="a")}}
    driver.gang("a", size, 1, lambda number: {"volumes": mounting(f"v{number}")}, **apart)
    driver.schedule()
    assert driver.bound == size, driver.bound
    return driver


def many_terms(scale):
    driver = Driver()
    driver.fill(NODES, 3 * scale, labels=lambda number: {f"k{number % 100}": "v", "name": f"r{number}"})
    driver.begin()
    terms = [{"labelSelector": {"matchLabels": {f"k{n}": "other"}}, "topologyKey": HOSTNAME} for n in range(100)]
    driver.gang("a", 2, 1, affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})
    driver.schedule()
    assert driver.bound == 2
    return driver


def queued_one_per_host(scale):
    driver = Driver()
    driver.fill(NODES, 4, 2)
    driver.begin()
    for name in (f"g{number}" for number in range(130 * scale)):
        driver.gang(name, 8, 1, labels={"app": name}, affinity={"podAntiAffinity": pod_term(app=name)})
    driver.wait(30)  # as in long_queue
    return driver


def victims_under_budgets(scale):
    driver, nodes = Driver(400 * scale), 400 * scale
    driver.fill(nodes, 8, 1, lambda number: {"app": f"b{number % (200 * scale)}"})
    for name in (f"b{number}" for number in range(200 * scale)):
        budget = {"spec": {"selector": {"matchLabels": {"app": name}}}, "status": {"disruptionsAllowed": 16}}
        driver.add([{"kind": "PodDisruptionBudget", "metadata": {"name": name}, **budget}])
    driver.begin()
    driver.gang("a", nodes, 8, priority=9)
    for _ in range(300):
        driver.wait(1 if driver.evicted < 8 * nodes else 0)
    assert driver.evicted == 8 * nodes, driver.evicted
    return driver


def resource_names(scale):
    driver = Driver()
    driver.begin()
    for number in range(5 * scale):
        names = {f"example.com/r{number}-{each}": 1 for each in range(5000)}
        driver.add([pod(f"bound{number}", resources=names, nodeName="n0"), pod(f"pending{number}", resources=names)])
    driver.settle()
    return driver


def long_queue(scale):
    """A node comes free, and then the reasons are brought up to date."""
    driver, gangs = Driver(), 1000 * scale
    driver.fill(NODES, 1, 8)
    for number in range(gangs):
        driver.gang(f"g{number}", 2, 4)
    driver.begin()
    driver.timed(driver.engine.delete, kinds.PODS, {"metadata": {"uid": str(NODES)}})
    driver.schedule()
    driver.wait(210)  # enough for the largest queue; the same at each size, since writes are repeated by the clock
    assert driver.bound == 2
    return driver


def many_teams(scale):
    """Ten gangs wait in each namespace, and a lone pod in every other. Nodes come free, and the reports are read."""
    driver, teams = Driver(), 100 * scale
    failed = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]}
    driver.add(
        {**pod(f"r{n}", 8, namespace=f"t{n % teams}", nodeName=f"n{n}"), "status": RUNNING} for n in range(NODES)
    )
    for number in range(10 * teams):
        driver.gang(f"g{number}", 2, 4, namespace=f"t{number % teams}")
    driver.add({**pod("lone", 8, namespace=f"t{number}"), "status": failed} for number in range(0, teams, 2))
    driver.begin()
    for number in range(10):
        driver.timed(driver.engine.delete, kinds.PODS, {"metadata": {"uid": str(NODES + number)}})
        driver.schedule()
        driver.gang(f"late{number}", 2, 4, namespace="t50")
    driver.wait(201)  # at any size, since the longer it is, the more often unanswered statuses are written again
    for report in (gang_reports, team_reports, usage_metrics):
        rows = driver.timed(report, driver.engine)
        while driver.timed(next, rows, DONE) is not DONE:
            pass
    assert driver.bound >= 10, driver.bound
    return driver


def long_wait(scale):
    """Gangs wait until one may claim nodes, and every running pod has a deadline to forecast by."""
    driver, pods = Driver(), 10_000 * scale
    for number in range(pods):
        raw = pod(
            f"r{number}", 4 * (number < 2 * NODES), nodeName=f"n{number % NODES}", activeDeadlineSeconds=9000 + number
        )
        driver.add([raw | {"status": RUNNING | {"startTime": format_time(driver.now)}}])
    driver.begin()
    for number in range(10):
        driver.gang(f"g{number}", 100, 8)
    driver.now += driver.engine.config.claims.after_seconds
    driver.wait(30)
    assert any(hold.kind is HoldKind.DRAIN for hold in driver.engine.parts.cluster.ledger.holds)
    return driver


def many_quotas(scale):
    """Ten teams to a department fill the cluster, and ten gangs wait in each: over their max, or to borrow.

    A quota changes, nodes come free, and a gang and a lone pod of new teams take borrowed room back.
    """
    driver, teams = Driver(quotas={"mode": "enforce"}), 100 * scale
    share = 8 * NODES // teams
    failed = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]}

    def of_team(number, least=share - 8):
        return quota(f"t{number}", least, share * (1 + number % 2), parent=f"admin/d{number // 10}", keep=f"{GPU}=1")

    driver.add(quota("admin", 10 * (share - 8), name=f"d{number}") for number in range(teams // 10))
    driver.add([*map(of_team, range(teams)), quota("new", 64), quota("lone", 8)])
    driver.add(
        {**pod(f"r{n}", 8, namespace=f"t{n % teams}", nodeName=f"n{n}"), "status": RUNNING} for n in range(NODES)
    )
    for number in range(10 * teams):
        driver.gang(f"g{number}", 2, 4, namespace=f"t{number % teams}")
    driver.add({**pod("lone", 8, namespace=f"t{number}"), "status": failed} for number in range(teams))
    driver.begin()
    driver.add([of_team(1, least=share - 16)])
    driver.gang("entitled", 8, 8, namespace="new")
    driver.add([{**pod("entitled", 8, namespace="lone"), "status": failed}])
    driver.wait(5)
    assert driver.evicted == 9, driver.evicted
    first = next(int(uid) for uid in driver.engine.parts.cluster.pods)
    for number in range(10):
        driver.timed(driver.engine.delete, kinds.PODS, {"metadata": {"uid": str(first + 50 + number)}})
        driver.settle()
    driver.wait(10 * teams * 0.02 + 1)
    return driver


def first_quota(scale):
    driver = Driver(quotas={"mode": "enforce"})
    driver.fill(NODES, 3 * scale)
    driver.begin()
    driver.add([quota("default", 8)])
    driver.wait(2)
    assert driver.engine.parts.cluster.quotas.enforced
    return driver


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (
        plain_gang,
        spread_gang,
        gang_with_roles,
        resource_claims,
        dying_nodes,
        local_volumes,
        many_terms,
        queued_one_per_host,
        victims_under_budgets,
        resource_names,
        long_queue,
        long_wait,
        many_teams,
        many_quotas,
        first_quota,
    )
}


def null_call_seconds():
    with tempfile.TemporaryDirectory() as folder, null_extender(Path(folder)) as null:
        series = Series(null.url, requests_for([f"ip-10-0-0-{number}.ec2.internal" for number in range(NODES)]))
        series.run(BLOCK)  # to warm up
        before = time.process_time() + cpu_seconds(null)
        series.run(NULL_PAIRS)
        return (time.process_time() + cpu_seconds(null) - before) / NULL_PAIRS


@click.command(help=__doc__.partition("\n")[0])
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--scale", type=click.IntRange(2, 10), default=5, show_default=True, help="Of the larger input.")
@click.option("--most-mib", type=click.IntRange(512), default=2048, show_default=True, help="A cap on memory.")
@json_option
def main(cases, scale, most_mib, json_file):
    report, null = Report(json_file), null_call_seconds()
    gc.set_threshold(2000, 2, 1 << 30)  # as the service has it
    resource.setrlimit(resource.RLIMIT_DATA, (most_mib << 20, most_mib << 20))
    for name in cases or CASES:
        report.note(name)
        timings = []
        for size in (1, scale):
            driver = CASES[name](size)
            timings.append((driver.seconds, driver.longest))
            del driver
            gc.unfreeze()
        (small, _), (large, _) = timings
        longest = max(each for _, each in timings)
        report.add(f"{name}: longest step", longest / null, "null calls", ("at most", 100), milliseconds(longest))
        detail = f"{milliseconds(small)}, then {milliseconds(large)}"
        report.add(f"{name}: {scale} times the input", large / small, "the time", ("at most", 1.2 * scale), detail)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    report.add(
        "peak memory", peak / most_mib, "the cap", ("under", 1), f"{peak} MiB; a null call takes {milliseconds(null)}"
    )
    report.show()


if __name__ == "__main__":
    main()
