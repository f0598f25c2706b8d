"""Reads a running Gangway's status listener, for `--url`."""

import http.client
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import orjson

from extender.documents import InputError
from extender.objects.fields import STRINGS
from extender.objects.kinds import Raw
from extender.objects.schema import ANY, NUMBER, TIME, FieldError, MapOf, WithNulls, conform
from extender.snapshot.survey import LiveService

_IF_FORBIDDEN = (
    "run `kubectl port-forward` to the leader's port 8889 and pass --url http://localhost:8889, "
    "or set the chart's status.public"
)
_REASON = {"code": str, "text": str, "evidence": MapOf(ANY), "remedy": str}
_STATUS = {"leader": bool, "schedulerNames": [str], "problems": [str], "policyNotes": [_REASON]}
_START = WithNulls(basis=str, at=str, inSeconds=NUMBER, runsSeconds=int, claimedNodes=int)
_GANG = {
    **dict.fromkeys(("namespace", "name", "team", "id", "dialect", "state"), str),
    **dict.fromkeys(("minimum", "members", "bound", "pending", "held", "slots", "priority", "position"), int),
    "devices": MapOf(NUMBER),
    "heldDevices": MapOf(NUMBER),
    "waitingSeconds": NUMBER,
    "reason": _REASON,
    "roles": [{"name": str, "minimum": int, "bound": int}],
    "start": _START,
    "evicted": {"secondsAgo": int, "why": str},
    "spares": WithNulls(wanted=int, ready=[str], emptying=[str], lack=str),
}
_NODE = {
    **dict.fromkeys(("name", "status"), str),
    "topology": STRINGS,
    "taints": [str],
    "pods": int,
    "devices": MapOf(MapOf(NUMBER)),
    "models": STRINGS,
    "milliCpu": MapOf(int),
    "cards": [{"name": str, "resource": str, "used": NUMBER, "shares": [{"part": NUMBER}]}],
    "suspect": bool,
    "incidents": [WithNulls(cause=str, at=TIME, message=str)],
}
_RARE = frozenset(("roles", "spares", "cards", "suspect", "incidents"))  # left out where there is nothing to tell
_OF_A_TEAM = ("used", "waiting", "fairShare", "borrowed", "min", "max", "keep", "capacity")
_TEAM = {
    **dict.fromkeys(("name", "parent"), str),
    **dict.fromkeys(("weight", "share", "recentShare", "waitingSeconds"), NUMBER),
    **dict.fromkeys(("waitingGangs", "waitingPods"), int),
    "quota": bool,
    "resources": MapOf(WithNulls(dict.fromkeys(_OF_A_TEAM, NUMBER))),
}
_SET_ASIDE = {"kind": str, "name": str, "start": TIME, "end": TIME, "nodes": [str], "devices": MapOf(NUMBER)}
_BOOKING = {
    **dict.fromkeys(("phase", "reason", "source", "kept", "message"), str),
    "teams": [str],
    "inTheWay": [WithNulls(namespace=str, name=str, node=str, endsAt=TIME)],
    "inTheWayCount": int,
}
_CLAIM = {"team": str, "waitingSince": TIME, "promised": bool, "paused": bool, "withoutEnd": [str]}


def read_leader(url: str, timeout: float) -> LiveService:
    service = read_service(url, timeout)
    if not service.status["leader"]:
        first, *others = service.status["problems"]  # when the API server is away, there is one for each kind
        raise InputError(f"{url} is not ready: {first}" + f"; and {len(others)} more" * bool(others))
    return service


def read_service(url: str, timeout: float) -> LiveService:
    status = _get(url, "status", _STATUS, timeout)
    if "leader" not in status:
        raise InputError(f"{url} does not answer as Gangway's status listener would")
    if not status["leader"] and not status.get("problems"):
        raise InputError(f"{url} is a standby, which knows no queue; ask the replica that holds the Lease")
    return LiveService(status, _items(url, "gangs", _GANG, timeout))


def read_nodes(url: str, timeout: float, *, with_labels: bool = False) -> list[Raw]:
    labels = {"labels": STRINGS} if with_labels else {}
    nodes = _items(url, "nodes" + "?labels=true" * with_labels, _NODE | labels, timeout)
    return [node | {"labels": node["labels"] or {}} for node in nodes] if with_labels else nodes


def read_teams(url: str, timeout: float) -> list[Raw]:
    return [team | {"resources": team["resources"] or {}} for team in _items(url, "teams", _TEAM, timeout)]


def read_calendar(url: str, timeout: float) -> list[Raw]:
    entries = _items(url, "calendar", _SET_ASIDE | _BOOKING | _CLAIM, timeout)
    return [{key: it[key] for key in _SET_ASIDE | (_CLAIM if it["kind"] == "claim" else _BOOKING)} for it in entries]


def _items(url: str, page: str, shape: Raw, timeout: float) -> list[Raw]:
    items = _get(url, page, {"items": [WithNulls(shape)]}, timeout).get("items", ())
    return [{key: it for key, it in item.items() if it is not None or key not in _RARE} for item in items]


def _get(url: str, page: str, shape: Any, timeout: float) -> Raw:
    address = f"{url if '://' in url else f'http://{url}'}".rstrip("/") + f"/api/v1/{page}"
    try:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it is not a URL such as http://127.0.0.1:8889")
        # It is mostly a port-forward, which a proxy cannot reach.
        direct = parts.hostname in ("localhost", "127.0.0.1", "::1")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if direct else None))
        with opener.open(address, timeout=timeout) as response:
            body = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(error, urllib.error.HTTPError) and error.code == 403:
            cause = f"{cause}; {_IF_FORBIDDEN}"
        raise InputError(f"cannot read {address}: {getattr(cause, 'strerror', None) or cause}") from None
    try:
        return dict(conform(orjson.loads(body), shape, ""))
    except (FieldError, orjson.JSONDecodeError):
        raise InputError(f"{url} does not answer as Gangway's status listener would") from None
