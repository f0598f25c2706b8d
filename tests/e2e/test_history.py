"""History behind a real scheduler: across kills, for a tenant, in a replay, and without its CRDs."""

import contextlib
import time
from collections import Counter
from datetime import UTC, datetime

import orjson
import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain.rig import gangway
from tests.kit.harness import chart
from tests.kit.harness.pod_times import PodTimes
from tests.kit.harness.replicas import Replica
from tests.needs import unavailable

pytestmark = pytest.mark.one_version

JSON_LOG = {"logging": {"format": "json"}}


def ask(cluster, *arguments, kubeconfig=None):
    return gangway(*arguments, f"--kubeconfig={kubeconfig or cluster.plane.kubeconfig}")


def answer(cluster, *arguments, **who):
    result = ask(cluster, *arguments, "-ojson", **who)
    assert result.exit_code == 0, result.stderr
    return orjson.loads(result.stdout)


def submit(cluster, name, namespace):
    """A gang that takes both nodes."""
    cluster.api.create(pod_group(name, 2, namespace=namespace))
    cluster.api.create_all(pod(f"{name}-{number}", 8, group=name, namespace=namespace) for number in range(2))
    return f"{name}-0", f"{name}-1"


def test_a_run_with_kills_is_counted_once_replays_truly_and_is_each_tenants_own(cluster):
    if not cluster.plane.isolated:
        unavailable("giving each replica a host name needs Linux namespaces")
    began = time.time()
    cluster.api.create_all(node(name, 8, labels={f"{GPU}.product": "H100"}) for name in ("n1", "n2"))
    with contextlib.ExitStack() as stack:
        watch = stack.enter_context(contextlib.closing(PodTimes(cluster.plane)))
        old = stack.enter_context(contextlib.closing(Replica(cluster, "old", JSON_LOG)))
        cluster.wait_until(lambda: old.leads, "the first replica leads")
        new = stack.enter_context(contextlib.closing(Replica(cluster, "new", JSON_LOG)))
        new.gangway.wait_ready()
        new.scheduler.wait_ready()
        cluster.api.create(
            node("other", 8, labels={f"{GPU}.product": "A100"}, taints=[{"key": "x", "effect": "NoSchedule"}])
        )
        run_with_kills(cluster, old, new)
        assert old.gangway.stop() == 0  # with its last writes

    months = {f"{datetime.fromtimestamp(moment, UTC):%Y-%m}" for moment in (began, time.time())}
    hours = Counter()
    for row in (row for month in months for row in answer(cluster, "usage", f"--month={month}")["items"]):
        hours[row["team"]] += row["deviceHours"]
    assert hours == pytest.approx(watch.gpu_hours(), rel=0.01) and len(hours) == 2

    runs = {run["name"]: run for run in answer(cluster, "history", "-A")["items"]}
    assert {name: run["outcome"] for name, run in runs.items()} == {
        "Gang/first": "Succeeded",
        "Gang/second": "Failed",
        "Gang/last": "Deleted",
        "Pod/brief": "Deleted",
    }
    assert "NoRoom" in runs["Gang/second"]["waitedFor"] and runs["Pod/brief"]["scheduler"] == "volcano"
    logged = [orjson.loads(line).get("history") for each in (old, new) for line in each.gangway.log().splitlines()]
    ends = Counter(each["name"] for record in filter(None, logged) for each in record["pods"] if "ended" in each)
    assert ends.keys() == {each["name"] for each in watch.pods.values()}

    teams = answer(cluster, "simulate", "--history")["teams"]
    for team in teams:
        real, simulated = (team[side]["meanWaitSeconds"] for side in ("real", "simulated"))
        assert 0.9 * (real - schedulers_latency(watch)) <= simulated <= 1.1 * real
    assert len(teams) == 2
    a_viewer_reads_her_own_and_writes_nothing(cluster)


def schedulers_latency(watch):
    """For how long the gangs' room stood free. A replay has none of that, and a slow machine much."""
    latency = freed = 0
    for name in ("first", "second", "last"):
        pods = [each for each in watch.pods.values() if each["name"].startswith(name)]
        came, started, ended = (max(each[moment] for each in pods) for moment in ("came", "started", "ended"))
        latency, freed = latency + started - max(came, freed), ended
    return latency


def run_with_kills(cluster, old, new):
    first = submit(cluster, "first", "vision")
    cluster.wait_bound(*first, namespace="vision")
    second = submit(cluster, "second", "speech")
    cluster.wait_until(lambda: cluster.api.list("histories", "vision"), "the first leader has written")
    last = submit(cluster, "last", "vision")

    # Another scheduler's pod comes and goes between two writes, so only the standby can tell of it.
    anywhere = [{"operator": "Exists"}]
    cluster.api.create(pod("brief", 8, namespace="vision", scheduler="volcano", nodeName="other", tolerations=anywhere))
    cluster.stays(lambda: old.leads, "the first replica leads", 2)
    cluster.api.delete("pods", "brief", "vision")
    old.gangway.kill()
    old.scheduler.stop()
    cluster.wait_until(lambda: new.leads, "the second replica leads")
    old.gangway.start()
    old.scheduler.start()
    cluster.stays(lambda: not cluster.placements("speech"), "the second gang waits", 5)

    cluster.kubelet.succeed(*first, namespace="vision")
    cluster.wait_bound(*second, namespace="speech")
    new.gangway.kill()
    new.scheduler.stop()
    cluster.wait_until(lambda: old.leads, "a new process leads")
    cluster.stays(lambda: len(cluster.placements("speech")) == 2, "the second gang runs", 5)
    cluster.kubelet.fail(*second, namespace="speech")
    cluster.wait_bound(*last, namespace="vision")
    cluster.api.delete("pods", None, "vision")
    cluster.wait_until(lambda: not old.gangway.metric("gangway_devices", state="used"), "it has seen the last pod go")


def a_viewer_reads_her_own_and_writes_nothing(cluster):
    api, plane = cluster.api, cluster.plane
    api.create_all(raw for raw in chart.render() if raw["metadata"]["name"].startswith("gangway-podgroups-"))
    cluster.start_controllers(["clusterrole-aggregation"], wait=False)
    configs = {}
    for role in ("view", "admin"):
        api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": role, "namespace": "vision"}})
        binding = [
            "create",
            "rolebinding",
            role,
            f"--clusterrole={role}",
            f"--serviceaccount=vision:{role}",
            "-nvision",
        ]
        api.create(orjson.loads(plane.kubectl(*binding, "--dry-run=client", "-ojson").stdout))
        configs[role] = plane.write_kubeconfig({"token": plane.token_for("vision", role)})
    hers = {"kubeconfig": configs["view"]}
    cluster.wait_until(lambda: ask(cluster, "history", "-nvision", **hers).exit_code == 0, "view has the new rule")

    assert "Succeeded after" in ask(cluster, "history", "podgroup/first", "-nvision", **hers).stdout
    assert {row["team"] for row in answer(cluster, "usage", "-nvision", **hers)["items"]} == {"vision"}
    for arguments in (["history", "-A"], ["usage", "-nspeech"], ["simulate", "--history"]):
        refused = ask(cluster, *arguments, **hers)
        assert refused.exit_code == 2 and "you may not list histories" in refused.stderr
    head = plane.kubectl("get", "histories", "gangway", "-nvision", "-ojson").stdout
    for config in configs.values():
        for verb in ("create", "replace", "delete"):
            tried = plane.kubectl(
                verb,
                "-f-",
                f"--kubeconfig={config}",
                *["--validate=false"] * (verb != "delete"),
                stdin=head,
                check=False,
            )
            assert "orbidden" in tried.stderr


def test_without_the_crds_it_is_ready_and_later_totals_outlast_their_namespace(own_cluster):
    cluster, api = own_cluster, own_cluster.api
    api.create_all([node("n1", 8), pod("p", 4, nodeName="n1", namespace="short-lived")])
    service = cluster.start_gangway()
    cluster.wait_until(lambda: service.metric("gangway_history_lag_seconds") > 0, "history lags")
    assert service.is_ready() and "history is not being kept" in service.log()
    assert "neither history nor usage is kept" in ask(cluster, "doctor").stdout
    assert "the cluster has no histories.gangway.dev" in ask(cluster, "usage").stderr

    api.create_all(map(chart.crd, ("histories", "clusterhistories")))
    api.delete("namespaces", "short-lived")
    cluster.wait_until(lambda: service.metric("gangway_history_writes_total", result="done"), "it has had a turn")
    assert service.stop() == 0
    assert not api.list("histories")
    assert [row["team"] for row in answer(cluster, "usage")["items"]] == ["short-lived"]
