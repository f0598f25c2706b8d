"""Under a role from before gangs took their size from their workload."""

import pytest
import yaml

from extender.memory.objects import node, pod
from tests.kit.harness import chart


@pytest.mark.one_version
def test_only_the_gangs_that_need_the_right_wait_for_it(cluster, monkeypatch):
    shipped = chart.extender_access({})

    def without_jobs(raw):
        rules = [rule for rule in raw.get("rules", ()) if "jobs" not in rule["resources"]]
        return raw | {"rules": rules} if rules else raw

    monkeypatch.setattr(chart, "extender_access", lambda config: list(map(without_jobs, shipped)))
    cluster.start()
    cluster.start_controllers(["job"], wait=False)
    job = yaml.safe_load((chart.MANIFESTS / "examples" / "jobs" / "indexed-job.yaml").read_text())
    cluster.api.create_all([node("n1", 5), job, pod("lone", 1)])

    cluster.wait_bound("lone")
    pods = cluster.wait_until(lambda: cluster.api.list("pods", labels="job-name=train"), "the Job has a pod")
    cluster.wait_refused(pods[0]["metadata"]["name"], "SizeUnknown")

    cluster.api.in_parallel(cluster.api.apply, shipped)
    cluster.wait_until(lambda: len(cluster.placements()) == 5, "the gang starts once the right is granted")
