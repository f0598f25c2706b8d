"""Each release of Kubernetes may turn on more plugins, and the chart's profile must keep them."""

import json

import pytest
import yaml

from tests.kit.harness import chart


def plugins_at_work(cluster, config):
    """By extension point, as a real scheduler logs them when it starts."""
    scheduler = cluster.start_scheduler(config, flags=["--v=2"])
    scheduler.kill()
    (line,) = (line for line in scheduler.log().splitlines() if "starts to work with those plugins" in line)
    points = json.loads(line.partition("Plugins=")[2])
    return {point: [plugin["Name"] for plugin in plugins["Enabled"] or ()] for point, plugins in points.items()}


def test_the_chart_takes_only_three_scores_from_the_default_plugins(cluster):
    if cluster.plane.minor < 34:
        pytest.skip("not every older scheduler logs its plugins")
    objects = chart.render({"replicas": 1, "leaderElection": {"enabled": False}}, version=cluster.plane.version)
    shipped = yaml.safe_load(next(raw["data"]["scheduler.yaml"] for raw in objects if raw["kind"] == "ConfigMap"))
    ours = plugins_at_work(cluster, shipped)
    stock = plugins_at_work(cluster, shipped | {"profiles": [{"schedulerName": "gangway"}]})

    assert "NodeResourcesFit" in ours["Filter"]
    dropped = set(stock.pop("Score")) ^ set(ours.pop("Score"))
    assert dropped == {"NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality"}
    assert ours == stock
