import pytest

from extender.cluster.state import Cluster
from extender.config import Policies, parse_config
from extender.documents import parse_documents
from extender.objects import kinds
from extender.policies.base import Handle
from extender.policies.catalogue import optional_policies
from tests.kit.harness import chart
from tests.needs import skip_without_programs

NAMES = [field.alias for name, field in Policies.model_fields.items() if name != "load"]


@pytest.mark.parametrize(
    "policies",
    [
        None,
        *({name: {}} for name in NAMES),
        dict.fromkeys(NAMES, True),
        dict.fromkeys(NAMES, False),
        {"sySched": None},
        {"targetLoadPacking": {"weight": 2}, "load": {"prometheus": {"url": "http://127.0.0.1:9090"}}},
        {"targetLoadPacking": {}, "load": {"intervalSeconds": 5, "prometheus": None}},
    ],
    ids=str,
)
def test_the_chart_grants_exactly_what_the_policies_that_are_on_read(policies):
    with skip_without_programs():
        rendered = chart.render({"config": {"policies": policies}})
    (text,) = (raw["data"]["gangway.yaml"] for raw in rendered if raw["kind"] == "ConfigMap")
    config = parse_config(parse_documents(text, "the ConfigMap")[0])
    read = {kind for policy in optional_policies(Handle(config, Cluster(), float)) for kind in policy.kinds}

    ours = {raw["kind"]: raw for raw in rendered if raw["metadata"]["name"] == "gangway-policies"}
    granted = {
        (*rule["apiGroups"], *rule["resources"]): rule["verbs"] for rule in ours.get("ClusterRole", {}).get("rules", ())
    }
    assert granted == {
        (kind.group, kind.plural): ["list"] if kind.polled else ["list", "watch"] for kind in read - {kinds.NODE_LOADS}
    }
    assert ("ClusterRoleBinding" in ours) == bool(granted)
