"""The extender protocol's JSON. A request is checked whole before any of it reaches the engine.

A call can carry 5,000 node names, so those never pass through a loop in Python unless one is at fault.
"""

import json
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import orjson

from extender.engine.filter_result import FilterResult
from extender.objects.fields import NODE, POD
from extender.objects.kinds import Raw
from extender.objects.schema import ANY, FieldError, MapOf, conform
from extender.server import limits
from extender.server.codec import QUICK, TOO_DEEP, Codec, codec_for

_LARGEST_KEPT_BODY = 1 << 20
_NODE_ARGS = {"Pod": POD, "NodeNames": ANY, "Nodes": {"items": ANY}}
_PREEMPT_ARGS = {
    "Pod": POD,
    "NodeNameToMetaVictims": MapOf({"Pods": [{"UID": str}], "NumPDBViolations": int}),
    "NodeNameToVictims": MapOf({"Pods": [{"metadata": {"uid": str}}], "NumPDBViolations": int}),
}
_BIND_ARGS = {"PodName": str, "PodNamespace": str, "PodUID": str, "Node": str}
_AFTER_HOST = tuple(f'","Score":{score}}},{{"Host":"' for score in range(11))


@dataclass(slots=True)
class NodeArgs:
    pod: Raw
    names: list[str]
    nodes: list[Raw | None] | None = None  # if whole objects were sent: one for each name, as they came
    plain: bool = False  # no name needs escaping, so a reply can be put together as text
    codec: Codec = QUICK


@dataclass(slots=True)
class PreemptArgs:
    pod: Raw
    victims: dict[str, list[str]]
    budget_violations: dict[str, int]
    codec: Codec = QUICK


@dataclass(slots=True)
class BindArgs:
    namespace: str
    name: str
    uid: str
    node: str


def _read(body: bytes, shape: Raw, *required: str) -> Raw:
    limits.check_body(body)
    codec = codec_for(body)
    document = codec.parse(body)
    if type(document) is not dict:
        raise FieldError("the body must be a JSON object")
    if codec is QUICK:
        try:
            orjson.dumps({key: value for key, value in document.items() if key != "NodeNames"})
        except orjson.JSONEncodeError:
            raise FieldError(TOO_DEEP) from None
    if len(body) > limits.MOST_POD_VALUES:  # a shorter body cannot be past a limit
        _check_sizes(document, codec)
    args: Raw = conform(document, shape, "")
    for field in required:
        if args.get(field) in (None, ""):
            raise FieldError("is required", field)
    return args


def _check_sizes(document: Raw, codec: Codec) -> None:
    for key, value in document.items():
        field = key.lower()  # as Go reads JSON
        if field == "pod":
            limits.check_pod(codec.dumps(value))
        elif field == "nodes" and type(value) is dict:
            for items in value.values():
                limits.check_nodes(items, f"{key}.items")
        elif field.startswith("nodename"):
            limits.check_nodes(value, f"{key:.40}")


def _names(value: Any, body: bytes, codec: Codec) -> tuple[list[str], bool]:
    """The names, and whether they are plain."""
    try:
        if type(value) is list:
            joined = "".join(value)  # the quickest proof that every item is a string
            return value, codec is QUICK and (b"\\" not in body or len(orjson.dumps(joined)) == len(joined) + len('""'))
    except TypeError:
        value = ["" if name is None else name for name in value]
    return conform(value, [str], "NodeNames"), False


def read_node_args(body: bytes) -> NodeArgs:
    args = _read(body, _NODE_ARGS, "Pod")
    codec = codec_for(body)
    names, plain = _names(args.get("NodeNames", []), body, codec)
    if names or "Nodes" not in args:
        return NodeArgs(args["Pod"], names, plain=plain, codec=codec)
    items = args["Nodes"].get("items", [])
    present = [{} if item is None else item for item in items] if type(items) is list else items
    names = [node.get("metadata", {}).get("name", "") for node in conform(present, [NODE], "Nodes.items")]
    return NodeArgs(args["Pod"], names, items, codec=codec)


class NodeArgsReader:
    """Where filter passed every node, prioritize is sent the very same body, and it is not parsed again."""

    def __init__(self) -> None:
        self._last: tuple[bytes, NodeArgs] | None = None

    def filter(self, body: bytes) -> NodeArgs:
        self._last = None
        args = read_node_args(body)
        if len(body) <= _LARGEST_KEPT_BODY:
            self._last = (body, args)
        return args

    def prioritize(self, body: bytes) -> NodeArgs:
        last, self._last = self._last, None
        return last[1] if last and last[0] == body else read_node_args(body)


def filter_reply(args: NodeArgs, verdict: FilterResult) -> bytes:
    nodes = None
    if args.nodes is not None:
        first_by_name = dict(zip(reversed(args.names), reversed(args.nodes), strict=True))
        nodes = {"metadata": {}, "items": [first_by_name[name] for name in verdict.passed]}
    return args.codec.dumps(
        {
            "Nodes": nodes,
            "NodeNames": verdict.passed if nodes is None else None,
            "FailedNodes": _failed_nodes(args, verdict),
            "FailedAndUnresolvableNodes": verdict.unresolvable,
            "Error": verdict.error,
        }
    )


def _failed_nodes(args: NodeArgs, verdict: FilterResult) -> dict[str, str] | orjson.Fragment:
    names = verdict.passed_over
    if not (names and args.plain):
        return dict.fromkeys(names, verdict.why_passed_over) | verdict.failed
    why = orjson.dumps(verdict.why_passed_over).decode()
    entries = f'":{why},"'.join(names)
    rest = "," + orjson.dumps(verdict.failed).decode()[1:] if verdict.failed else "}"
    return orjson.Fragment(f'{{"{entries}":{why}{rest}')


def prioritize_reply(args: NodeArgs, names: list[str], scores: list[int]) -> bytes:
    if len(names) < 2 or not args.plain:
        return args.codec.dumps([{"Host": name, "Score": score} for name, score in zip(names, scores, strict=True)])
    parts = ['[{"Host":"'] * (2 * len(names) + 1)
    parts[1::2] = names
    parts[2::2] = itemgetter(*scores)(_AFTER_HOST)
    parts[-1] = f'","Score":{scores[-1]}}}]'
    return "".join(parts).encode()


def read_preempt_args(body: bytes) -> PreemptArgs:
    args = _read(body, _PREEMPT_ARGS, "Pod")
    candidates = args.get("NodeNameToMetaVictims") or args.get("NodeNameToVictims") or {}
    victims = {
        node: [pod.get("UID") or pod.get("metadata", {}).get("uid", "") for pod in entry.get("Pods", ())]
        for node, entry in candidates.items()
    }
    violations = {node: entry.get("NumPDBViolations", 0) for node, entry in candidates.items()}
    return PreemptArgs(args["Pod"], victims, violations, codec_for(body))


def preempt_reply(args: PreemptArgs, kept: dict[str, list[str]]) -> bytes:
    """Always UIDs, whichever shape was sent. The scheduler takes a node without victims for an error."""
    victims = {
        node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": args.budget_violations.get(node, 0)}
        for node, uids in kept.items()
        if uids
    }
    return args.codec.dumps({"NodeNameToMetaVictims": victims})


def read_bind_args(body: bytes) -> BindArgs:
    args = _read(body, _BIND_ARGS, "PodName", "Node")
    return BindArgs(args.get("PodNamespace") or "default", args["PodName"], args.get("PodUID", ""), args["Node"])


def error_reply(error: str) -> bytes:
    """Bind's reply, and the body of every refusal. json, unlike orjson, writes any text at all."""
    return json.dumps({"Error": error}, separators=(",", ":")).encode()
