import pytest

from extender.memory.objects import pod
from extender.objects.annotations import unknown_keys
from extender.objects.pods import parse_pod


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [
        ("minmember", "min-member"),
        ("minMember", "min-member"),
        ("min-members", "min-member"),
        ("min-available", "min-member"),
        ("MIN_MEMBER", "min-member"),
        ("timeouts", "timeout"),
        ("require-topology", "required-topology"),
        ("prefered-topology", "preferred-topology"),
        ("stratgy", "strategy"),
        ("gang", "min-member"),
    ],
)
def test_an_unknown_key_is_told_with_the_nearest_known_one(typed, nearest):
    [warning] = unknown_keys({f"gangway.dev/{typed}": "4", "gangway.dev/timeout": "5m"})
    assert warning.code == "UnknownAnnotation"
    assert f"gangway.dev/{typed}" in warning.text
    assert f"gangway.dev/{nearest}" in warning.text + warning.remedy


@pytest.mark.parametrize("prefix", ["gangway.io", "gangway"])
def test_a_known_name_under_a_mistaken_prefix_is_told(prefix):
    typed = {f"{prefix}/min-member": "4", f"{prefix}/colour": "red"}
    [warning] = unknown_keys(parse_pod(pod("p", annotations=typed)).annotations)
    assert warning.evidence == {"key": f"{prefix}/min-member", "nearest": "gangway.dev/min-member"}


def test_known_keys_and_those_of_others_get_no_warning():
    ours = "strategy min-member timeout required-topology preferred-topology release reason started victims wake"
    assert unknown_keys([*(f"gangway.dev/{name}" for name in ours.split()), "example.com/minmember"]) == []


def test_a_label_counts_only_where_labels_are_read():
    [warning] = unknown_keys({"gangway.dev/min-member": "4", "gangway.dev/required-topology": "rack"}, as_labels=True)
    assert warning.text == "gangway.dev/required-topology has no effect as a label"


def test_thousands_of_keys_give_a_few_warnings():
    assert len(unknown_keys(["gangway.dev/", *(f"gangway.dev/{number}" for number in range(5000))])) == 5
