"""The shipped Helm chart, rendered."""

import functools
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from extender.documents import parse_documents
from tests.kit.harness.programs import program

MANIFESTS = Path(__file__).parents[3] / "manifests"
CHART = MANIFESTS / "chart"
NAMESPACE = "gangway-system"
INSTALLATION, SWITCH = f"{NAMESPACE}/gangway", "gangway-gate"


class Refused(Exception):
    pass


def render(values=None, *flags, **options):
    """The objects that `helm template` gives."""
    return parse_documents(render_text(values, *flags, **options), "helm template")


def render_text(values=None, *flags, release="gangway", namespace=NAMESPACE, version="1.34.0"):
    flags = (release, str(CHART), f"--namespace={namespace}", f"--kube-version={version}", *flags)
    return _template(json.dumps(values or {}), flags)


@functools.cache
def _template(values, flags):
    command = [program("helm"), "template", *flags, "--values=-"]
    result = subprocess.run(command, input=values, capture_output=True, text=True)
    if result.returncode:
        raise Refused(result.stderr)
    return result.stdout


def pod_group_crd():
    return parse_documents((CHART / "files" / "podgroups.yaml").read_text(), "the CRD")[0]


def elastic_quota_crd():
    return parse_documents((CHART / "files" / "elasticquotas.yaml").read_text(), "the CRD")[0]


def crd(plural):
    return parse_documents((CHART / "files" / f"{plural}.yaml").read_text(), "the CRD")[0]


def extender_access(config):
    """The account and roles that the chart gives Gangway under a configuration, less kube-scheduler's and users'."""
    config = {key: value for key, value in config.items() if key not in ("schedulerNames", "gate")}
    return [
        raw
        for raw in render({"config": config}, "--skip-schema-validation")
        if raw["kind"] in ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
        and raw["metadata"].get("labels", {}).get("app.kubernetes.io/component") not in ("kube-scheduler", "user-roles")
    ]


def with_gate_policy(config, version):
    """The gate's policy with its switch and its role, and the configuration that the chart then gives Gangway."""
    objects = render({"config": config, "gate": {"policy": True}}, version=version)
    policy = [raw for raw in objects if raw["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "gate"]
    text = next(raw["data"]["gangway.yaml"] for raw in objects if raw["kind"] == "ConfigMap")
    return policy, parse_documents(text, "the configuration")[0]


class Monitoring(NamedTuple):
    rules: dict
    dashboard_queries: list


def monitoring():
    objects = render({"monitoring": {"alerts": {"enabled": True}, "dashboard": {"enabled": True}}})
    rules = next(raw["spec"] for raw in objects if raw["kind"] == "PrometheusRule")
    files = next(raw["data"] for raw in objects if raw["metadata"]["name"] == "gangway-dashboard")
    panels = json.loads(files["gangway.json"])["panels"]
    return Monitoring(rules, [target["expr"] for panel in panels for target in panel["targets"]])
