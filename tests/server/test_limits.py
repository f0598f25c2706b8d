import json
import resource
import sys
import tracemalloc

import pytest

from extender.engine.filter_result import FilterResult
from extender.memory.objects import node
from extender.objects.schema import FieldError
from extender.server import codec, limits, wire
from tests.cli.running import ANY_PORTS, running
from tests.kit.harness.web import fetch


def many(item, count):
    return b"[" + b",".join([item] * count) + b"]"


@pytest.mark.parametrize("item", [b"{}", b"[]", b"0", b'"ab"', b'{"a":{"a":{}}}'])
@pytest.mark.parametrize("read", [wire.read_node_args, wire.read_preempt_args, wire.read_bind_args])
def test_a_dense_body_is_refused_before_it_takes_any_memory(read, item):
    body = b'{"Pod":{},"other":%b}' % many(item, (8 << 20) // (len(item) + 1))
    tracemalloc.start()
    try:
        with pytest.raises(limits.TooLarge, match="the limit is 500,000 plus one for every 10 bytes"):
            read(body)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_no_length_buys_more_than_the_most_values():
    with pytest.raises(limits.TooLarge, match="more than 6,000,000 JSON values"):
        wire.read_node_args(b"[" + b'"0123456789",' * limits.MOST_VALUES + b"0]")


@pytest.mark.parametrize(
    ("template", "item", "told"),
    [
        (b'{"Pod":{},"NodeNames":%b}', b'""', "NodeNames: has more than 100,000 nodes"),
        (b'{"Pod":{},"nodenames":%b}', b"null", "nodenames: has more than 100,000 nodes"),
        (b'{"Pod":{},"Nodes":{"Items":%b}}', b"{}", "Nodes.items: has more than 100,000 nodes"),
        (b'{"pod":{"spec":{"containers":%b}}}', b"{}", "Pod: has more than 200,000 JSON values"),
    ],
)
def test_each_part_has_a_limit_that_is_named(template, item, told):
    assert wire.read_node_args(template % many(item, 50_000)).pod is not None
    with pytest.raises(limits.TooLarge) as raised:
        wire.read_node_args(template % many(item, 100_001))
    assert str(raised.value) == told


def test_a_quantity_cannot_be_padded_to_fill_the_cache():
    with pytest.raises(FieldError, match="is not a quantity"):
        wire.read_node_args(b'{"Pod":{"spec":{"overhead":{"cpu":"1%b"}}}}' % (b" " * 1000))


def test_victims_are_limited_by_their_nodes():
    body = {"Pod": {}, "NodeNameToMetaVictims": {f"n{number}": {} for number in range(limits.MOST_NODES + 1)}}
    with pytest.raises(limits.TooLarge, match="NodeNameToMetaVictims: has more than 100,000 nodes"):
        wire.read_preempt_args(json.dumps(body).encode())


def test_five_thousand_whole_nodes_are_read():
    labels = {f"feature.example/f{number}": "true" for number in range(60)}
    managed = [{"manager": "labeller", "fieldsV1": {"f:metadata": {"f:labels": {f"f:{key}": {} for key in labels}}}}]
    names = [f"n{number}" for number in range(5000)]
    nodes = [{"metadata": {"name": name, "labels": labels, "managedFields": managed}} for name in names]
    body = json.dumps({"Pod": {}, "Nodes": {"items": nodes}}, separators=(",", ":")).encode()
    assert wire.read_node_args(body).names == names


@pytest.mark.parametrize("nodes", [{"NodeNames": ["a", 'é"']}, {"Nodes": {"items": [node("a"), node('é"')]}}])
def test_a_large_body_gets_the_same_replies(nodes):
    def replies(body):
        args = wire.read_node_args(body)
        verdict = FilterResult(["a"], {}, passed_over=args.names[1:], why_passed_over="taken")
        return wire.filter_reply(args, verdict), wire.prioritize_reply(args, args.names, [1, 2])

    body = json.dumps({"Pod": {}, **nodes}).encode()
    assert replies(body + b" " * codec.LARGEST_USUAL_BODY) == replies(body)


@pytest.mark.parametrize(
    "value", [b"NaN", b'"\\ud800"', b"[" * 5000, b"9" * 5000, b"\xff", b"}"], ids=lambda each: each[:4]
)
def test_a_large_body_is_held_to_json_too(value):
    with pytest.raises(FieldError, match=r"not valid JSON|nested deeper"):
        wire.read_node_args(b'{"Pod":{"a":%b}}' % value + b" " * codec.LARGEST_USUAL_BODY)


@pytest.mark.skipif(sys.platform != "linux", reason="caps a running process")
def test_the_service_outlives_a_body_that_does_not_fit_in_its_memory(tmp_path):
    (tmp_path / "cluster.json").write_text(json.dumps(node("n1")))
    with running(tmp_path, "serve", f"--snapshot={tmp_path}/cluster.json", *ANY_PORTS, until="verbs on") as gangway:
        with open(f"/proc/{gangway.pid}/statm") as pages:
            cap = int(pages.read().split()[0]) * resource.getpagesize() + (120 << 20)
        resource.prlimit(gangway.pid, resource.RLIMIT_AS, (cap, cap))
        url = f"{gangway.urls[0]}/filter"
        status, text = fetch(url, body=b'{"Pod":{},"other":%b}' % many(b'{"a":{"b":"cdefghijk"}}', 500_000))
        assert status == 413 and "limit on Gangway's memory" in text
        assert fetch(url, body=b'{"Pod":{},"NodeNames":["n1"]}')[0] == 200
