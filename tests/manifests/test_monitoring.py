"""Prometheus itself judges the rules. That the metrics exist is checked against a live Gangway, in tests/e2e."""

import subprocess

import pytest
import yaml

from tests.kit.harness.chart import monitoring, render
from tests.needs import on_path

OURS = 'namespace="gangway-system",job="gangway"'
HEALTHY = {
    "gangway_leader": 1,
    "gangway_synced": 1,
    "gangway_cache_age_seconds": 60,
    "gangway_gangs_partly_bound_overdue": 0,
    "gangway_gangs_degraded": 0,
    "gangway_reservations_at_risk_soon": 0,
    "gangway_version_skew_minors": 1,
    "gangway_gang_longest_wait_seconds": 600,
    "gangway_set_aside_total": 3,
    "gangway_rebuilds_total": 1,
}


@pytest.fixture
def promtool(tmp_path):
    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_text(yaml.safe_dump(content))
        command = [on_path("promtool", "it comes with Prometheus"), *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.mark.parametrize(
    ("change", "alert"),
    [
        ({}, None),
        ({"gangway_leader": 0}, "GangwayNoLeader"),
        (dict.fromkeys(HEALTHY, "_"), "GangwayNoLeader"),
        ({"gangway_synced": 0}, "GangwayCacheStale"),
        ({"gangway_cache_age_seconds": 400}, "GangwayCacheStale"),
        ({"gangway_gangs_partly_bound_overdue": 1}, "GangwayGangPartlyBound"),
        ({"gangway_gangs_degraded": 1}, "GangwayGangDegraded"),
        ({"gangway_reservations_at_risk_soon": 1}, "GangwayReservationAtRisk"),
        ({"gangway_set_aside_total": "0x10 1"}, "GangwayInternalError"),
        ({"gangway_rebuilds_total": "0x10 1"}, "GangwayInternalError"),
        ({"gangway_version_skew_minors": 2}, "GangwayVersionSkew"),
        ({"gangway_version_skew_minors": -1}, "GangwayVersionSkew"),
        ({"gangway_gang_longest_wait_seconds": 4000}, "GangwayGangWaitingLong"),
    ],
)
def test_each_fault_fires_its_alert_and_no_other(promtool, change, alert):
    series = [
        {"series": f'{name}{{{OURS},pod="a"}}', "values": f"{value}x30"} for name, value in (HEALTHY | change).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    promtool("test", "rules", "case", rules=monitoring().rules, case={"rule_files": ["rules"], "tests": [case]})


def test_the_dashboards_queries_parse(promtool):
    queries = [query.replace("$__rate_interval", "5m") for query in monitoring().dashboard_queries]
    rules = [{"record": f"panel_{number}", "expr": query} for number, query in enumerate(queries)]
    assert rules
    promtool("check", "rules", "rules", rules={"groups": [{"name": "dashboard", "rules": rules}]})


def test_monitoring_is_optional_and_scrapes_the_status_port():
    assert not {"ServiceMonitor", "PrometheusRule"} & {raw["kind"] for raw in render()}
    values = {"monitoring": {"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}}}
    objects = {raw["kind"]: raw for raw in render(values)}
    monitor, service = objects["ServiceMonitor"], objects["Service"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert monitor["spec"]["endpoints"][0]["honorLabels"]
