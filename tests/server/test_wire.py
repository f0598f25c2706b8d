import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.engine.filter_result import FilterResult
from extender.objects.schema import FieldError
from extender.server import limits, wire


def offering(names):
    return wire.read_node_args(json.dumps({"Pod": {}, "NodeNames": names}).encode())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text() | st.text("abc-.0"), st.integers(0, 10))))
def test_the_quick_prioritize_reply_is_the_json_of_any_names(scored):
    args = offering([name for name, _ in scored])
    reply = wire.prioritize_reply(args, args.names, [score for _, score in scored])
    assert json.loads(reply) == [{"Host": name, "Score": score} for name, score in scored]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.text('a,"\\') | st.text("a,:%"), unique=True), st.integers(0, 2), st.text())
def test_the_quick_filter_reply_is_the_json_of_any_names(names, failing, why):
    failed, others = dict.fromkeys(names[:failing], "full"), names[failing:]
    verdict = FilterResult(["chosen"], failed, passed_over=others, why_passed_over=why)
    reply = wire.filter_reply(offering(["chosen", *names]), verdict)
    assert json.loads(reply)["FailedNodes"] == failed | dict.fromkeys(others, why)


def test_prioritize_reuses_what_filter_read_only_for_the_very_same_body():
    reader = wire.NodeArgsReader()
    both, one = (json.dumps({"Pod": {}, "NodeNames": names}).encode() for names in (["a", "b"], ["a"]))
    assert reader.filter(both) is reader.prioritize(both)
    reader.filter(both)
    assert reader.prioritize(one).names == ["a"]
    reader.filter(both)
    for read in (reader.filter, reader.prioritize):
        with pytest.raises(FieldError):
            read(b"{}")


KEYS = st.sampled_from(
    ["Pod", "NodeNames", "Nodes", "items", "metadata", "name", "NodeNameToVictims", "Pods", "PodName", "Node"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.binary() | st.dictionaries(KEYS, VALUES).map(lambda rest: json.dumps({"Pod": {}} | rest).encode()))
def test_any_body_is_read_or_refused_with_a_field_error(body):
    for read in (wire.read_preempt_args, wire.read_bind_args):
        with contextlib.suppress(FieldError):
            read(body)
    with contextlib.suppress(FieldError):
        assert all(type(name) is str for name in wire.read_node_args(body).names)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_body_saved_on_windows_is_read(encoding):
    assert wire.read_bind_args('{"podname": "é", "node": "n1"}\r\n'.encode(encoding)).name == "é"


def test_the_nesting_limit_is_the_stated_one():
    def nested(depth):
        return b'{"Pod": {}, "other": ' + b"[" * (depth - 1) + b"0" + b"]" * (depth - 1) + b"}"

    assert wire.read_node_args(nested(limits.DEEPEST_NESTING)).names == []
    for depth in (limits.DEEPEST_NESTING + 1, 100_000):
        with pytest.raises(FieldError, match="nested deeper than"):
            wire.read_node_args(nested(depth))
