import copy
import random
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
import yaml

from extender.documents import InputError, parse_documents
from extender.migration.translate import translate

SAMPLES = Path(__file__).parent / "samples"
VALUES, CONFIGURATION = ((SAMPLES / name).read_text() for name in ("values.yaml", "configuration.yaml"))


def imported(*texts, **options):
    text = "\n---\n".join(each if isinstance(each, str) else yaml.safe_dump(each) for each in texts)
    return translate(parse_documents(text, "f"), "f", **options)


def said(result, *words):
    return any(all(word in note for word in words) for note in result.notes)


def with_plugin(name, **args):
    return {"plugins": {"enabled": [name]}, "pluginConfig": [{"name": name, "args": args}]}


def configuration(*profiles, **fields):
    return {"kind": "KubeSchedulerConfiguration", "profiles": list(profiles), **fields}


def config_map(**data):
    return {"kind": "ConfigMap", "metadata": {"name": "scheduler"}, "data": data}


def test_values_with_three_replicas_and_allocatable():
    result = imported(VALUES)
    assert result.values == {
        "config": {
            "schedulerNames": ["scheduler-plugins-scheduler"],
            "scoring": {
                "strategy": "allocatable",
                "allocatable": {"mode": "Least", "resources": [{"name": "hygon.com/dcu", "weight": 100}]},
                "keepOffDeviceNodes": False,
            },
            "gangs": {"timeoutSeconds": 120},
            "quotas": {"mode": "report"},
        },
        "replicas": 3,
        "leaderElection": {"enabled": True},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "scheduler": {"resources": {"requests": {"cpu": "500m"}}},
    }
    assert result.notes[0].startswith("CapacityScheduling was off, so quotas are only reported")
    assert [note.split(":")[0] for note in result.notes[1:]] == ["controller", "scheduler.image"]


def test_every_policy_with_its_arguments():
    result = imported(CONFIGURATION)
    assert result.values["config"]["policies"] == {
        "targetLoadPacking": {"targetUtilization": 70, "defaultMillicores": 2000, "requestsMultiplier": 1.2},
        "loadVariationRiskBalancing": {"safeVarianceMargin": 0},
        "nodeResourceTopologyMatch": {"strategy": "MostAllocated", "resources": [{"name": "cpu", "weight": 3}]},
        "networkOverhead": {
            "weight": 10,
            "namespaces": ["shop"],
            "weightsName": "NetperfCosts",
            "networkTopologyName": "measured",
        },
        "topologicalSort": {"namespaces": ["shop"]},
        "sySched": {"defaultProfileNamespace": "security", "defaultProfileName": "everything"},
        "load": {"prometheus": {"url": "http://127.0.0.1:9090"}},
    }
    assert not said(result, "not carried over")


@pytest.mark.parametrize(
    ("plain", "wrapped"),
    [
        (CONFIGURATION, [config_map(**{"config.yaml": CONFIGURATION})]),
        (CONFIGURATION, [{"kind": "List", "items": [{"kind": "Secret"}, config_map(a=CONFIGURATION, b="{")]}]),
        (CONFIGURATION, ["# nothing", {"kind": "ServiceAccount"}, CONFIGURATION, ""]),
        (VALUES, ["USER-SUPPLIED VALUES:\n" + VALUES]),
        (VALUES, [{"scheduler-plugins": yaml.safe_load(VALUES), "other": {}}]),
        (VALUES, [{"kind": "HelmRelease", "spec": {"values": yaml.safe_load(VALUES)}}]),
        (VALUES, [config_map(**{"values.yaml": VALUES})]),
        (VALUES, [VALUES.replace("replicaCount: 3", "replicaCount: 1"), {"scheduler": {"replicaCount": "3"}}]),
        (VALUES, [VALUES.replace("Coscheduling", "coscheduling").replace("true", '"True"')]),
    ],
)
def test_the_wrapping_makes_no_difference(plain, wrapped):
    assert imported(*wrapped).values == imported(plain).values


def test_what_values_leave_out_has_the_charts_default():
    result = imported("scheduler:\nplugins:\n")
    config = result.values["config"]
    assert config["scoring"]["strategy"] == "allocatable" and config["gangs"] == {"timeoutSeconds": 10}
    assert config["policies"] == {"nodeResourceTopologyMatch": {"weight": 1}}
    assert result.notes[0].startswith("CapacityScheduling (on by the chart's default): ElasticQuotas are enforced")
    assert config["quotas"] == {"mode": "enforce"}
    assert "sum of their mins" in result.notes[1] and "unlimited, not 0" in result.notes[2]
    assert "gangs" not in imported("pluginConfig:\n# - name: Coscheduling").values["config"]


def curve(first, last):
    shape = [{"utilization": 0, "score": first}, {"utilization": 100, "score": last}]
    return {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}


@pytest.mark.parametrize(
    ("fit", "plugins", "strategy"),
    [
        ({"type": "MostAllocated"}, {}, "pack"),
        ({"type": "MostAllocated"}, {"enabled": ["NodeResourcesAllocatable"]}, "pack"),
        (curve(0, 10), {}, "pack"),
        (curve(10, 0), {}, "least-allocated"),
        ({"type": "LeastAllocated"}, {}, "least-allocated"),
        ({"type": "MostAllocated"}, {"disabled": ["NodeResourcesFit"]}, "allocatable"),
    ],
)
def test_the_way_that_the_stock_score_was_told_to_lean_is_kept(fit, plugins, strategy):
    arguments = {"scoringStrategy": {**fit, "resources": [{"name": "nvidia.com/gpu", "weight": 5}]}}
    result = imported({"plugins": plugins, "pluginConfig": [{"name": "NodeResourcesFit", "args": arguments}]})
    scoring = result.values["config"]["scoring"]
    assert scoring.get("strategy", "pack") == strategy
    assert scoring.get("weights") == (None if strategy == "allocatable" else {"nvidia.com/gpu": 5})
    assert said(result, "NodeResourcesAllocatable", "NodeResourcesFit", "not carried over")


@pytest.mark.parametrize(
    ("values", "ours"),
    [
        ({"image": {"tag": "main"}, "controller": {"replicas": 1, "resources": {}, "nodeSelector": {}}}, False),
        ({"controller": {"replicas": 2}}, False),
        ({"scheduler": {"replicas": 2, "resources": {}}, "webserver": {}}, False),
        ({"plugins": {"enabled": True}, "ingress": {}}, False),
        ({"controller": {"replicaCount": 2}}, True),
        ({"scheduler": {"name": "mine", "replicaCount": 2, "typo": 1}}, True),
        ({"scheduler": {"image": "mirror.example/scheduler-plugins/kube-scheduler"}, "a": 1, "b": 2}, True),
    ],
)
def test_another_charts_values_are_refused(values, ours):
    with nullcontext() if ours else pytest.raises(InputError, match="holds neither values of the scheduler-plugins"):
        assert imported(values).values["config"]["gangs"] == {"timeoutSeconds": 10}


def test_a_deployment_gives_replicas_and_placement():
    container = {"image": "registry.example/kube-scheduler:v1", "resources": {"limits": {"memory": "1Gi"}}}
    pod = {"containers": [container], "priorityClassName": "high", "nodeSelector": {"control-plane": None, "rack": 7}}
    result = imported(CONFIGURATION, {"kind": "Deployment", "spec": {"replicas": 2, "template": {"spec": pod}}})
    assert {key: value for key, value in result.values.items() if key != "config"} == {
        "replicas": 2,
        "leaderElection": {"enabled": True},
        "priorityClassName": "high",
        "nodeSelector": {"control-plane": "", "rack": "7"},
        "scheduler": {"resources": container["resources"]},
    }
    assert said(result, "leader election is switched on")


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([VALUES, {"kind": "ElasticQuota", "metadata": {"name": "team-a"}}], ("quotas.mode is enforce", "team-a")),
        ([VALUES, {"kind": "Role"}, {"kind": "Role"}], ("passed over", "2 Role")),
        ([{"plugins": {"enabled": ["QOSSort"]}}], ("QOSSort: not carried over",)),
        ([{"plugins": {"disabled": ["TaintToleration"]}}], ("TaintToleration was disabled",)),
        ([{"plugins": {"enabled": ["NodeAffinity"]}}], ("NodeAffinity", "weight")),
        ([{"pluginConfig": [{"name": "SySched", "args": {"a": 1}}]}], ("SySched", "not enabled")),
        ([{"pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 1}}]}], ("bindTimeoutSeconds",)),
        ([with_plugin("Coscheduling", podGroupBackoffSeconds=5)], ("podGroupBackoffSeconds: not carried over",)),
        ([with_plugin("Coscheduling", permitWaitingTimeSeconds=3600)], ("cut to 900",)),
        ([with_plugin("TargetLoadPacking", watcherAddress="http://127.0.0.1:2020")], ("load-watcher is not used",)),
        ([with_plugin("TargetLoadPacking", metricProvider={"type": "SignalFx"})], ("SignalFx is not supported",)),
        ([with_plugin("NodeResourceTopologyMatch", cacheResyncPeriodSeconds=5)], ("cache settings",)),
        ([{"scheduler": {"affinity": {"podAntiAffinity": {"labelSelector": {}}}}}], ("selects pods by label",)),
        ([configuration(percentageOfNodesToScore=100)], ("percentageOfNodesToScore",)),
        ([configuration({"plugins": {"score": {"enabled": [{"name": "NetworkOverhead"}]}}})], ("filter was off",)),
    ],
)
def test_what_cannot_be_carried_over_is_said(documents, words):
    assert said(imported(*documents), *words)


def mappings_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from mappings_in(item)


@pytest.mark.parametrize("sample", [VALUES, CONFIGURATION], ids=["values", "configuration"])
def test_no_key_anywhere_is_dropped_in_silence(sample):
    for position, _ in enumerate(mappings_in(yaml.safe_load(sample))):
        document = yaml.safe_load(sample)
        mapping = list(mappings_in(document))[position]
        mapping["novelty"] = "x"
        result = translate([document], "f")
        whole_section_is_noted = mapping is document.get("controller") and said(result, "controller")
        assert said(result, "novelty") or "novelty" in str(result.values) or whole_section_is_noted


def test_credentials_are_never_printed():
    provider = {"type": "Prometheus", "address": "https://me:secret@127.0.0.1:9090/p?key=secret", "token": "secret"}
    result = imported(with_plugin("TargetLoadPacking", metricProvider=provider))
    assert result.values["config"]["policies"]["load"] == {"prometheus": {"url": "https://127.0.0.1:9090/p"}}
    assert said(result, "tokenFile") and said(result, "caFile") and "secret" not in str(result)


@pytest.mark.parametrize(
    ("score", "weight"),
    [
        ({"enabled": [{"name": "NodeResourcesAllocatable", "weight": 4}]}, 0.5),
        ({"disabled": [{"name": "NodeResourcesFit"}]}, 200),
        ({"disabled": [{"name": "SySched"}]}, 0),
        ({}, 10),
    ],
)
def test_a_weight_keeps_its_standing_against_the_resource_score(score, weight):
    plugins = {"multiPoint": {"enabled": [{"name": "SySched", "weight": 2}]}, "score": score}
    assert imported(configuration({"plugins": plugins})).values["config"]["policies"] == {"sySched": {"weight": weight}}


def test_the_default_schedulers_name_is_kept_only_outside_the_chart():
    assert imported(configuration()).values["config"]["schedulerNames"] == ["gangway"]
    assert imported(configuration(), for_chart=False).values["config"]["schedulerNames"] == ["default-scheduler"]


@pytest.mark.parametrize("document", [{"scheduler": {"name": "Peaks"}}, configuration({"schedulerName": "Peaks"})])
def test_a_scheduler_name_need_not_be_a_dns_name(document):
    assert imported(document).values["config"]["schedulerNames"] == ["Peaks"]


def test_profiles_that_differ():
    def profile(name, plugin):
        return {"schedulerName": name, "plugins": {"score": {"enabled": [{"name": plugin}]}}}

    both = configuration({}, profile("a", "SySched"), profile("b", "TargetLoadPacking"))
    result, reported = imported(both), {"quotas": {"mode": "report"}}
    assert result.values["config"] == {"schedulerNames": ["a", "b"], "policies": {"sySched": {}}, **reported}
    assert said(result, "profile b", "TargetLoadPacking", "--profile")
    assert imported(both, only="b").values["config"] == {
        "schedulerNames": ["b"],
        "policies": {"targetLoadPacking": {}},
        **reported,
    }
    with pytest.raises(InputError, match="has no profile c, only default-scheduler, a, b"):
        imported(both, only="c")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "helm get values"),
        ("just words", "holds neither values"),
        ({"kind": "configmap"}, "; it has 1 configmap"),
        ({"scheduler": {"name": "café"}}, "scheduler.name: 'café' is not a valid name"),
        ({"scheduler": {"nodeSelector": {"pool": "system."}}}, "pool: 'system.' is not a valid label value"),
        (imported(VALUES).values, "Gangway's values already"),
        ({"scheduler": "x"}, "scheduler: expected a mapping"),
        ({"scheduler": {"replicaCount": "three"}}, "scheduler.replicaCount: expected a number"),
        ("scheduler: {nodeSelector: {gpu: on}}", "scheduler.nodeSelector.gpu: expected text; put the value in quotes"),
        ({"plugins": {"enabled": "Coscheduling"}}, "plugins.enabled: expected a list"),
        ({"pluginConfig": [{"name": "A"}, {"name": "A"}]}, "A is configured twice"),
        (with_plugin("NodeResourcesAllocatable", mode="Fewest"), "mode: Input should be 'Least' or 'Most'"),
        (config_map(c="kind: KubeSchedulerConfiguration\n  x: ["), "ConfigMap key c: line 2"),
        ("&a [*a]", "nested too deeply"),
    ],
)
def test_bad_input_is_named(document, message):
    with pytest.raises(InputError) as raised:
        imported(document)
    assert message in str(raised.value)


@pytest.mark.parametrize("sample", [VALUES, CONFIGURATION], ids=["values", "configuration"])
def test_any_value_anywhere_gives_a_result_or_a_clear_error(sample):
    odd = (None, "", "x", "[", -1, 0, 0.5, 10**400, float("inf"), True, b"x", [], [None], [[]], [{}], {}, {1: 2})
    rng, sound, results = random.Random(0), yaml.safe_load(sample), 0
    for _ in range(600):
        document = copy.deepcopy(sound)
        mapping = rng.choice(list(mappings_in(document)))
        mapping[rng.choice(list(mapping))] = rng.choice(odd)
        with suppress(InputError):
            results += bool(translate([document], "f").values["config"]["schedulerNames"])
    assert 100 < results < 600
