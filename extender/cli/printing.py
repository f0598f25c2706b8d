"""Text for people. In a terminal it is wrapped and lightly styled; in a pipe each fact is one plain line.

Everything goes through `say`, which spells out control characters, and nothing is ever read as markup.
"""

import re
import shutil
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import click
import orjson

from extender.cli import times
from extender.objects import kinds
from extender.objects.reasons import Reason
from extender.runtime.text import one_line
from extender.snapshot.survey import SCHEDULERS
from extender.why.words import span

_WIDEST = 120
_MOST_LISTED = 8
_LONGEST_LINE = 2000
_OUTSIDE = "forbidden outside namespace "
# The reason's text or another line has these already.
_SAID_ELSEWHERE = frozenset(
    {
        "members",
        "fit",
        "member",
        "cause",
        "podGroup",
        "exist",
        "minimum",
        "bound",
        "running",
        "claim",
        "gates",
        "node",
        "setting",
    }
    | {"resource", "needed", "free", "short", "mostOnOneNode", "unhealthy", "nodes", "urlPrefix", "listen", "behind"}
    | {"otherNodesWouldHelp"}
    | {"key", "nearest", "on", "quota", "owner", "preemptedBy", "when", "overdue", "timeLimit", "maxTimeLimit"}
)
_OF_PODS = {"inTheWay": "In the way:", "couldMove": "It would start if these moved:"}
_NO_START = {
    "neverEnds": "it needs the room of pods that never end",
    "endUnknown": "it waits for pods of unknown end",
    "startUnknown": "it is behind pods that have none",
}
_OF_MOMENTS = ("beginsAt", "waitingSince", "heldUntil", "reservedFrom", "reservedUntil", "claimsAgainAt")
_LABELS = {
    "reportedByGangway": "Reported by Gangway",
    "gangwayLastSaid": "Gangway last said",
    "apiServerSays": "API server says",
}


def say(text: str = "", *, lead: str = "", indent: int = 0, colour: str | None = None, err: bool = False) -> None:
    """`lead` is set in bold before the text."""
    lead, text = one_line(lead), text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}..."
    line = f"{' ' * indent}{lead}{' ' if lead and text else ''}{one_line(text)}"
    # A command has to stay in one piece to be pasted.
    if sys.stdout.isatty() and "`kubectl " not in line:
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        hanging = " " * (indent + 4)
        line = textwrap.fill(line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    _echo(line.replace(lead, click.style(lead, bold=True, fg=colour), 1) if lead else line, err=err)


def print_json(value: Any) -> None:
    text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    # JSON leaves these control characters as they are, and some terminals act on them.
    click.echo(re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def print_reason(reason: Reason, *, indent: int = 0, prefix: str = "", colour: str = "red") -> None:
    say(reason.text, lead=f"{prefix}{reason.code}:", indent=indent, colour=colour)
    print_details(reason, indent + 2)


def print_details(reason: Reason, indent: int) -> None:
    print_evidence(reason.evidence, indent)
    if reason.remedy:
        say(reason.remedy, lead="Remedy:", indent=indent)


def print_evidence(evidence: Mapping[str, Any], indent: int) -> None:
    for depth, line in _evidence(evidence):
        say(line, indent=indent + 2 * depth)


def print_unchecked(unread: Mapping[str, str], *, err: bool = False) -> None:
    """One line. Someone who is kept to a namespace is spared the list of all that lies outside it."""
    by_cause = defaultdict(list)
    if unread.get(kinds.PODS.resource, "").startswith(_OUTSIDE):
        topics = {kinds.NODES.resource: "nodes", SCHEDULERS: "the scheduler", kinds.PODS.resource: "other namespaces"}
        by_cause["forbidden"] = [topic for what, topic in topics.items() if what in unread]
        own = (kind for kind in kinds.DECLARED if kind.namespaced and unread.get(kind.resource) == "forbidden")
        by_cause["forbidden"] += dict.fromkeys(kind.plural for kind in own)
        unread = {what: why for what, why in unread.items() if not why.startswith("forbidden")}
    for what, why in sorted(unread.items()):
        by_cause[why].append(what)
    if by_cause:
        text = "; ".join(f"{', '.join(whats)} ({why})" for why, whats in by_cause.items())
        say(text, lead="Not checked:", colour="yellow", err=err)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As kubectl prints one. No cell is empty, so that awk can count columns."""
    cells = [list(header), *([one_line("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    _echo("\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def short_names(resources: Iterable[str]) -> dict[str, str]:
    """Each without its vendor, unless that is all that tells it from another."""
    short = {name: name.rpartition("/")[2] for name in resources}
    taken = Counter(short.values())
    return {name: its if taken[its] == 1 else name for name, its in short.items()}


def listed(values: Sequence[object]) -> str:
    more = len(values) - _MOST_LISTED
    return ", ".join(map(str, values[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def start_in_words(evidence: Mapping[str, Any], *, short: bool = False) -> str:
    """Such as "by 14:20", in the local time zone, and with the day unless that is today. Empty if there is no time."""
    for key, word in (("startsBy", "by"), ("startsAbout", "about")):
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            moment = datetime.fromisoformat(evidence[key]).astimezone()
            day = "" if moment.date() == date.today() else f"{moment:%Y-%m-%d} "
            return f"{word} {day}{moment:%H:%M}{'' if short else moment.strftime(' %Z')}"
    return ""


def start_line(evidence: Mapping[str, Any]) -> str:
    """When it starts, or why nobody can say. Empty if the evidence has neither."""
    if when := start_in_words(evidence):
        return f"Starts {when}" + ", unless a higher priority comes or a node is lost" * ("startsBy" in evidence)
    return next((f"No start time; {words}: {evidence[key]}" for key, words in _NO_START.items() if key in evidence), "")


def _echo(text: str, *, err: bool = False) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def _evidence(evidence: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
    """It may come from an annotation, so nothing is taken for granted about its shape."""
    # Numbers of a resource that is not short would only mislead.
    if "needed" in evidence and (evidence.get("short") != "0" or _lacks(evidence)):
        numbers = [f"{evidence['needed']} needed", f"{evidence.get('free')} free"]
        numbers += [f"{evidence.get('short')} short"] * (evidence.get("short") != "0")
        numbers += [f"at most {evidence.get('mostOnOneNode')} on one node"]
        numbers += [f"{evidence.get('unhealthy')} unhealthy"] * ("unhealthy" in evidence)
        yield 0, f"{evidence.get('resource')}: {', '.join(numbers)}"
    for key, value in evidence.items():
        rows = [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []
        if key == "funnel":
            yield from _funnel(evidence.get("nodes"), rows)
        elif key == "devices" and rows:
            yield 0, "Devices: " + listed([f"{row.get('count')} {row.get('which')}" for row in rows])
        elif key == "lacksRoomFor":
            yield from ((0, f"Lacks room for {row.get('pods')} x ({row.get('each')})") for row in rows[:_MOST_LISTED])
        elif start := start_line({key: value}):
            yield 0, start
        elif key == "quota" and "reclaim" in evidence and "level" not in evidence:
            yield 0, f"Quota: {value}"
        elif key == "moreNodesWouldHelp" and evidence.get("otherNodesWouldHelp"):
            yield 0, "More nodes would help: only of another kind than today's"
        elif key in _OF_PODS:
            yield from _pods(_OF_PODS[key], rows)
        elif key not in _SAID_ELSEWHERE and value not in ("", None, []):
            label = _LABELS.get(key) or re.sub("(?=[A-Z])", " ", key).capitalize()
            shown = listed(value) if isinstance(value, list) else {"True": "yes", "False": "no"}.get(str(value), value)
            with suppress(TypeError, ValueError, OverflowError, OSError):
                shown = times.shown(value) if key in _OF_MOMENTS else shown
            yield 0, f"{label}: {shown}"


def _pods(heading: str, rows: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    if rows:
        yield 0, heading
    for row in rows[:_MOST_LISTED]:
        age = row.get("age")
        age = span(age) if isinstance(age, int | float) else age
        facts = (row.get("owner") and f"of {row['owner']}", age and f"{age} old", row.get("requests"))
        where = f"from {row.get('node')} to {row['toNode']}" if "toNode" in row else f"on {row.get('node')}"
        yield 1, ", ".join([f"{row.get('pod')} {where}", *map(str, filter(None, facts))])
    if len(rows) > _MOST_LISTED:
        yield 1, f"and {len(rows) - _MOST_LISTED} more"


def _lacks(evidence: Mapping[str, Any]) -> bool:
    steps = evidence.get("funnel")
    return "/" in str(evidence.get("resource")) or str(evidence.get("resource")) in str(steps)


def _funnel(nodes: object, steps: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    if not isinstance(nodes, int) or not steps:
        return
    yield 0, f"Nodes: {nodes}"
    left = nodes
    for step in steps:
        if isinstance(taken := step.get("nodes"), int):
            left -= taken
            yield 1, f"{f'-{taken}':>{len(str(nodes)) + 1}}  {step.get('text')} ({left} left)"
