"""A profile's `addedAffinity` stands in for a filter of a later release: Gangway has no rule for it."""

from extender.memory.objects import node, pod, pod_group
from tests.e2e.scenarios.stage import URGENT, urgent_class

CAUSE = "didn't match scheduler-enforced node affinity"


def test_nobody_is_evicted_while_the_scheduler_gives_a_cause_that_no_rule_knows(cluster):
    api, config = cluster.api, cluster.scheduler_config()
    term = {"matchExpressions": [{"key": "approved", "operator": "Exists"}]}
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    config["profiles"][0].setdefault("pluginConfig", []).append(
        {"name": "NodeAffinity", "args": {"addedAffinity": added}}
    )
    api.create_all([urgent_class(), node("n1", 2), node("n2", 2)])
    api.create_all(pod(f"on-{name}", 2, nodeName=name) for name in ("n1", "n2"))
    cluster.start_gangway()
    cluster.start_scheduler(config)

    api.create(pod_group("a", 2))
    api.create_all(pod(name, 2, group="a", **URGENT) for name in ("a0", "a1"))
    cluster.wait_refused("a0", CAUSE)
    cluster.stays(lambda: not any("deletionTimestamp" in raw["metadata"] for raw in api.list("pods")), "all run on", 3)
    assert CAUSE in " ".join(cluster.cli("why", "-v", "podgroup/a").stdout.split())

    cluster.scheduler.kill()
    cluster.start_scheduler()
    cluster.wait_until(lambda: cluster.kubelet.take_turn() or "a0" in cluster.placements(), "the gang preempts")
