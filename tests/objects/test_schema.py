import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.objects.fields import POD
from extender.objects.pods import parse_pod
from extender.objects.schema import Checked, FieldError, MapOf, conform


def test_keys_are_folded_and_undeclared_fields_dropped():
    given_pod = {"Metadata": {"NAME": "p", "labels": {"App": "x"}}, "spec": {"containers": [{"env": [], "name": None}]}}
    assert conform(given_pod, POD, "Pod") == {
        "metadata": {"name": "p", "labels": {"App": "x"}},
        "spec": {"containers": [{}]},
    }


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"priority": True}, "Pod.spec.priority: expected an integer, got a boolean"),
        ({"containers": [{}, None]}, "Pod.spec.containers[1]: expected an object, got null"),
        ({"overhead": {"cpu": "-1"}}, "Pod.spec.overhead.cpu: '-1' is negative"),
        ({"overhead": {"cpu": []}}, "Pod.spec.overhead.cpu: expected a quantity, got a list"),
    ],
)
def test_a_fault_is_named_by_its_field(spec, message):
    with pytest.raises(FieldError) as error:
        conform({"spec": spec}, POD, "Pod")
    assert str(error.value) == message


def values_of(shape):
    if isinstance(shape, dict):
        return st.fixed_dictionaries({}, optional={key: values_of(item) for key, item in shape.items()})
    if isinstance(shape, list):
        return st.lists(values_of(shape[0]), max_size=2)
    if isinstance(shape, MapOf):
        return st.dictionaries(st.sampled_from(["cpu", "a/b", ""]), values_of(shape.value), max_size=2)
    if isinstance(shape, Checked):
        return st.sampled_from([None, "1", 2.5, "9Ei", "2025-01-31T12:00:00Z"]).filter(lambda v: accepted(shape, v))
    return {str: st.sampled_from(["", "Always", "In", "x"]), int: st.integers(-2, 2), bool: st.booleans()}[shape]


def accepted(shape, value):
    try:
        shape.check(value)
    except ValueError:
        return value is None
    return True


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(values_of(POD))
def test_whatever_conforms_can_be_parsed(raw):
    assert dict(parse_pod(conform(raw, POD, "Pod")).requests)["pods"] == 1
