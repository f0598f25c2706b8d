import json
import re

import pytest
import yaml

from extender.gangs.grouping import DIALECTS
from tests.kit.harness.chart import render

BETA = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"


def of_kind(kind, objects):
    return [raw for raw in objects if raw["kind"] == kind]


@pytest.mark.parametrize(
    ("version", "flags", "wanted", "installed"),
    [
        ("1.33.0", [], "auto", None),
        ("1.34.0", [], "auto", None),
        ("1.34.0", [BETA], "auto", "v1beta1"),
        ("1.35.0", [], True, "v1beta1"),
        ("1.36.0", [], "auto", "v1"),
        ("1.36.0", [BETA], True, "v1"),
        ("1.36.0", [], False, None),
    ],
)
def test_the_policy_its_hook_and_its_configuration_come_together(version, flags, wanted, installed):
    objects = render({"gate": {"policy": wanted}}, *flags, version=version)
    versions = [raw["apiVersion"].partition("/")[2] for raw in objects if raw["kind"].startswith("MutatingAdmission")]
    assert versions == ([installed] * 2 if installed else [])
    assert len(of_kind("Job", objects)) == bool(installed)
    config = yaml.safe_load(of_kind("ConfigMap", objects)[0]["data"]["gangway.yaml"])
    assert config["gate"] == {"installation": "gangway-system/gangway", "policy": bool(installed)}


def test_it_knows_the_members_of_every_dialect():
    (policy,) = of_kind("MutatingAdmissionPolicy", render(version="1.36.0"))
    keys = json.loads(re.search(r"(\[[^][]*\])\.exists\(key,", policy["spec"]["matchConditions"][0]["expression"])[1])
    by_name = {key for dialect in DIALECTS if not dialect.whole for key in dialect.name_keys}
    by_size = {key for dialect in DIALECTS if dialect.whole or not dialect.name_keys for key in dialect.size_keys}
    assert set(keys) == by_name | by_size


def test_it_fails_open_and_gangway_may_touch_only_its_switch():
    objects = render({"userRoles": {"reader": {"enabled": True}}}, version="1.36.0", release="second")
    (policy,), (binding,) = (of_kind(f"MutatingAdmissionPolicy{end}", objects) for end in ("", "Binding"))
    assert policy["spec"]["failurePolicy"] == "Ignore"
    assert binding["spec"]["paramRef"]["parameterNotFoundAction"] == "Allow"
    rules = [rule for raw in objects for rule in raw.get("rules", ()) if "serviceaccounts" in rule["resources"]]
    assert [rule["resourceNames"] for rule in rules] == [[binding["spec"]["paramRef"]["name"]]] * 3
    assert "second-gangway-gate" not in str([raw.get("subjects") for raw in objects])
