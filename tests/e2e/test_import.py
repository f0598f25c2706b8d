"""The values of a scheduler-plugins release, imported, installed with Helm and run as rendered."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness.chart import CHART, NAMESPACE
from tests.kit.harness.gangway import COMMAND
from tests.kit.harness.sandbox import PodRunner
from tests.needs import unavailable

VALUES = Path(__file__).parents[1] / "migration" / "samples" / "values.yaml"
DCU = {"device": "hygon.com/dcu"}
OLD_NAME = {"scheduler": "scheduler-plugins-scheduler"}


@pytest.mark.one_version
def test_three_replicas_with_allocatable_import_install_and_schedule(own_cluster, tmp_path):
    cluster, api = own_cluster, own_cluster.api
    if not cluster.plane.isolated:
        unavailable("running the chart's pods needs Linux namespaces")
    cluster.start_controllers(["deployment", "replicaset"], wait=False)
    cluster.start_stock_scheduler(wait=False)
    dedicated = [{"key": "dedicated", "effect": "NoSchedule"}]
    api.create_all([node("system", labels={"pool": "system"}, taints=dedicated), node("small", 4, **DCU)])
    # Packing would choose this node: it has fewer devices left.
    api.create_all([node("large", 8, **DCU), pod("resident", 6, nodeName="large", **DCU)])

    imported = tmp_path / "values.yaml"
    imported.write_bytes(subprocess.run([COMMAND, "import", VALUES], capture_output=True, check=True).stdout)
    cluster.plane.helm(
        "install", "gangway", CHART, f"--namespace={NAMESPACE}", "--create-namespace", f"--values={imported}"
    )

    with contextlib.closing(PodRunner(cluster, NAMESPACE)) as runner:
        runner.wait_until(lambda: [each.ready for each in runner.pods.values()] == [True] * 3, "all three are ready")
        assert set(cluster.placements(NAMESPACE).values()) == {"system"}

        api.create(pod("single", 1, **DCU, **OLD_NAME))
        assert cluster.wait_bound("single") == {"single": "small"}
        assert api.get("leases", "gangway", NAMESPACE)["spec"]["holderIdentity"].partition("_")[0] in runner.pods

        api.create_all([pod_group("pair", 2), *(pod(name, 2, group="pair", **DCU, **OLD_NAME) for name in "ab")])
        assert sorted(cluster.wait_bound("a", "b").values()) == ["large", "small"]
