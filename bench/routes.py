"""What the status routes and a round of TenantViews cost the service, and how long a verb could wait behind each."""

import re
import time
from functools import partial

from bench import population, trials
from bench.programs import cpu_seconds, longest_stall
from bench.report import milliseconds

_LISTS = (
    "status",
    "gangs",
    "waiting-pods",
    "teams",
    "calendar",
    "interventions",
    "usage",
    "nodes",
)  # as the page polls


def time_routes(report, name, cluster, workloads, kubectl_seconds, only):
    gangway, gang = cluster.gangway, workloads.in_the_middle("group")

    def ask(path):
        status, text = gangway.fetch(path)
        assert status == 200, f"{path}: {status} {text}"

    def time_one(title, action):
        if not re.search(only, title):
            return
        with longest_stall(gangway) as stall:
            before, started = cpu_seconds(gangway), time.perf_counter()
            action()
            cpu, clock = cpu_seconds(gangway) - before, time.perf_counter() - started
        figures = (
            f"{milliseconds(cpu)} ({milliseconds(clock)} by the clock), longest stall {milliseconds(stall.seconds)}"
        )
        report.add(f"{name}: {title}", cpu / kubectl_seconds, "kubectl", detail=figures)

    trials.rest(cluster)
    time_one("a second of no request", partial(time.sleep, 1))  # the probe's cost, which is in all the figures
    for path in ("/", "/readyz", "/metrics", *(f"/api/v1/{each}" for each in (*_LISTS, "nodes?labels=true"))):
        time_one(path, partial(ask, path))
    by_name = f"/api/v1/gangs/{gang.namespace}/{gang.name}"
    time_one("/api/v1/gangs/NAMESPACE/NAME", partial(ask, by_name))
    time_one("/api/v1/gangs/ID", partial(ask, f"/api/v1/gangs/{gangway.get(by_name)['id']}"))
    time_one("/api/v1/nodes/NAME", partial(ask, f"/api/v1/nodes/{population.node_name(1)}"))
    time_one("a new namespace's TenantView", partial(_await_a_view, cluster))


def _await_a_view(cluster):
    """It takes a whole round, and the rest that comes before it."""
    cluster.api.create(population.device_pod("first", population.GPUS, namespace="newcomer", **trials.GATED))
    cluster.wait_until(
        lambda: any("status" in view for view in cluster.api.list("tenantviews", "newcomer")), "it has a view", 300
    )
