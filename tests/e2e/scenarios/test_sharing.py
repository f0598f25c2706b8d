"""Freed room goes to the team with the smallest share, whatever the scheduler's own queue would do."""

import orjson
import pytest

from extender.memory.objects import GPU, pod, pod_group


def job(name, namespace, size):
    """Two GPUs: a lone pod, or a gang of two."""
    if size == 1:
        return [pod(f"{name}-0", 2, namespace=namespace)]
    members = (pod(f"{name}-{number}", 1, group=name, namespace=namespace) for number in range(2))
    return [pod_group(name, 2, namespace=namespace), *members]


@pytest.mark.parametrize(
    "size", [pytest.param(2, id="gangs", marks=pytest.mark.one_version), pytest.param(1, id="pods")]
)
def test_a_newcomers_job_starts_next_although_another_team_has_50_older_ones_queued(stage, size):
    def quotas():
        return [(team["name"], team["waitingPods"]) for team in stage.gangway.get("/api/v1/teams")["items"]]

    stage.add_nodes(n1=4)
    running = stage.occupy("n1", 2, 2)
    stage.api.create_all(raw for number in range(50) for raw in job(f"old{number}", "default", size))
    stage.wait_refused("old49-0")
    for raw in job("new", "newcomer", size):
        stage.api.create(raw)
    stage.wait_refused("new-0", namespace="newcomer")
    stage.wait_until(lambda: quotas() == [("newcomer", size), ("default", 50 * size)], "Gangway has seen all")
    if size == 1:  # the command, on the live cluster
        first, second = orjson.loads(stage.cli("quotas", "-o", "json").stdout)["items"]
        assert (first["name"], second["share"], second["resources"][GPU]["borrowed"]) == ("newcomer", 1, 2)

    stage.delete(running[0])

    stage.wait_bound(*(f"new-{number}" for number in range(size)), namespace="newcomer")
    assert (list(stage.placements()), stage.evictions()) == ([running[1]], [])
    stage.delete(running[1])
    stage.wait_until(lambda: len(stage.placements()) == size, "the other team gets the rest")
