"""What one large Gangway is put through: a big plan, a relist, a long queue, the page's polling, and churn."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import population
from bench.programs import longest_stall, memory_mib
from bench.stand_in import PATIENCE_SECONDS
from tests.kit.harness.waiting import wait_until

# A minute of churn on 5,000 nodes. Twenty new pods a second is the rate of Kubernetes' own scalability goals.
PODS_A_MINUTE, NODE_REPORTS_A_MINUTE, LONE_PODS_A_MINUTE, GANGS_A_MINUTE = 1200, 1000, 48, 6
GANG_SIZE = 8


def gangs_in(gangway, state):
    return gangway.get("/api/v1/status")["gangs"][state]


def planning_seconds(api, gangway, members, gpus, repeats=3):
    """From the PodGroup's watch event, with the pods there already, until the API shows the gang Reserved."""
    seconds = []
    for repeat in range(repeats):
        group, pods = population.gang(f"big-{gpus}-{repeat}", members, gpus)
        api.create(*pods)
        api.catch_up(gangway)
        started = time.perf_counter()
        api.create(group)
        while not gangs_in(gangway, "Reserved"):
            assert time.perf_counter() - started < 60, gangway.get("/api/v1/gangs")
            time.sleep(0.001)
        seconds.append(time.perf_counter() - started)
        _remove(api, gangway, [*pods, group])
    return statistics.median(seconds)


def relist_stall(api, gangway):
    with longest_stall(gangway) as stall:
        api.force_relist()
    return stall.seconds


def queue_stalls(api, gangway, gangs, seconds):
    """The longest stall while the gangs arrive and then wait among churn; and the same with the page open."""
    size = min(GANG_SIZE, api.people.nodes // 4)
    nodes = [population.node_name(number) for number in range(0, api.people.nodes, 4)]
    # Every whole node is taken, so the gangs would fit an empty cluster but not this one.
    made = [population.device_pod(f"filler-{node}", population.GPUS, nodeName=node) for node in nodes]
    api.create(*made)
    api.catch_up(gangway)

    def churn(*polled):
        for _ in range(10 * seconds):
            api.replace_pods(2)
            for path in polled:
                gangway.fetch(f"/api/v1/{path}")
            time.sleep(0.1)

    with longest_stall(gangway) as queued:
        for number in range(gangs):
            group, pods = population.gang(f"queued-{number}", size, population.GPUS, priority=-(number % 10))
            made += api.create(group, *pods)
        wait_until(lambda: gangs_in(gangway, "Queued") == gangs, "all gangs are queued", PATIENCE_SECONDS)
        churn()
    with longest_stall(gangway) as watched:
        churn("status", "gangs", "nodes")
    _remove(api, gangway, made[::-1])
    return queued.seconds, watched.seconds


def memory_under_churn(api, gangway, minutes):
    """Resident MiB at the start and after each minute's worth. Some pods and gangs go through the verbs."""
    scale = api.people.nodes / 5000
    names = [population.node_name(number) for number in range(api.people.nodes)]
    readings = [memory_mib(gangway)]
    with ThreadPoolExecutor(GANG_SIZE) as binds:
        for minute in range(minutes):
            api.replace_pods(round(PODS_A_MINUTE * scale))
            api.report_nodes(round(NODE_REPORTS_A_MINUTE * scale))
            lone = range(max(1, round(LONE_PODS_A_MINUTE * scale)))
            pods = api.create(*(population.device_pod(f"lone-{minute}-{number}", 1) for number in lone))
            groups = []
            for number in range(max(1, round(GANGS_A_MINUTE * scale))):
                group, members = population.gang(f"job-{minute}-{number}", GANG_SIZE, 1)
                groups += api.create(group)
                pods += api.create(*members)
            api.catch_up(gangway)
            for bind in [binds.submit(gangway.call, "bind", _filter(gangway, pod, names)) for pod in pods]:
                assert not bind.result()["Error"], bind.result()
            api.delete(*pods, *groups)
            readings.append(memory_mib(gangway))
    return readings


def _filter(gangway, pod, names):
    """Returns the arguments for bind."""

    def passed():
        reply = gangway.call("filter", {"Pod": pod, "NodeNames": names})
        assert reply["NodeNames"], reply["Error"] or set(reply["FailedAndUnresolvableNodes"].values())
        return reply["NodeNames"]

    metadata = pod["metadata"]
    node = wait_until(passed, f"{metadata['name']} passes filter")[0]
    return {"PodName": metadata["name"], "PodNamespace": "default", "PodUID": metadata["uid"], "Node": node}


def _remove(api, gangway, raws):
    api.delete(*raws)
    api.catch_up(gangway)
    wait_until(lambda: not gangway.get("/api/v1/gangs")["items"], "the gangs are gone")
