"""`gangway why`."""

import re
from collections import Counter, defaultdict
from typing import Any

import click

from extender.cli import reading
from extender.cli.answers import Answers
from extender.cli.printing import listed, print_json, print_table, print_unchecked, say
from extender.cli.reading import Source
from extender.documents import InputError
from extender.objects import kinds
from extender.objects.quantity import for_people, total
from extender.objects.reasons import Code, Reason
from extender.objects.words import counted
from extender.snapshot.snapshot import EXTRA_KINDS, RULE_KINDS, Snapshot
from extender.snapshot.survey import History
from extender.why.explanation import Explanation
from extender.why.keys import idle_keys

_MOST_CAUSES = 12
_MOST_REMEDIES = 3
_MAY_SAY_MORE = {
    Code.TOO_FEW_MEMBERS: (kinds.EVENTS,),
    Code.NO_PODS: (kinds.EVENTS,),
    Code.SCHEDULER_REFUSED: (*RULE_KINDS, *kinds.LATER_FIELDS),
}
# What differs between gangs and pods that wait for one and the same thing.
_PARTICULARS = re.compile(r"\d+ of \d+ members? (fits?: )?|(?<=member )\S+|(?<=leave node ).*")


@click.command()
@click.argument("target", nargs=-1, metavar="[NAME | KIND/NAME]")
@reading.with_source()
@reading.all_namespaces
@reading.output
@click.option("-v", "--verbose", is_flag=True, help="Also the evidence, such as the funnel of nodes, and every remedy.")
def command(source: Source, target: tuple[str, ...], all_namespaces: bool, output: str, verbose: bool) -> None:
    """Say why a pod, a gang or an owner of pods waits: the root cause, when it will start, and what to do.

    KIND is pod, podgroup or any owner's, such as job, deploy, sts, jobset or an operator's. With no name, all that
    waits in the namespace, grouped by cause. Exits with 0 if it has an answer, whatever that is, and with 2 if not.
    """
    # Imported here, because neither --help nor completion should wait for the engine.
    from extender.why import targets
    from extender.why.inquiry import Inquiry, where_the_story_is

    asked = targets.Target.parse(target)
    if asked.name and all_namespaces:
        raise InputError("a name goes with -n NAMESPACE, not with -A")
    snapshot, namespace = source.read(History(all_namespaces, "" if asked.own_kind else asked.kind))
    if not snapshot.sees(kinds.PODS, namespace):
        why = snapshot.survey.unread[kinds.PODS.resource]
        raise InputError(f"the pods of namespace {namespace} were not read: {why}")
    inquiry = Inquiry(snapshot, brief=output == "text" and not asked.name)
    scope = None if all_namespaces else namespace
    found = [targets.explain(inquiry, namespace, asked)] if asked.name else targets.everything(inquiry, scope)
    needed = {kind for each in found for reason in each.reasons for kind in _MAY_SAY_MORE.get(reason.code, ())}
    if inquiry.replay.cluster.dra.waiting:
        needed.update(kinds.DRA_KINDS)
    unread = snapshot.not_checked(
        *(kind for kind in (*EXTRA_KINDS, *kinds.LATER_FIELDS) if kind in needed), namespace=scope
    )
    warnings = found[0].warnings if asked.name else _idle_keys(snapshot, scope)
    answers = Answers(snapshot.survey.taken_at, is_administrator=snapshot.sees_room, verbose=verbose)
    if output == "json":
        items = [
            each.as_json() | {"advice": answers.remedy(each.reasons[0]) if each.reasons else None} for each in found
        ]
        body = (
            items[0]
            if asked.name
            else {"items": items, "namespaces": _totals(found), "warnings": [each.as_json() for each in warnings]}
        )
        print_json({**body, "notChecked": unread})
        return
    if asked.name:
        _print_one(found[0], answers)
        if verbose or not found[0].reasons:
            say(where_the_story_is(namespace, "/".join(filter(None, asked))), indent=2)
    elif found:
        _print_by_cause(found, answers)
    else:
        say("Nothing waits." if all_namespaces else f"Nothing waits in namespace {namespace}.")
    for warning in warnings:
        say()
        answers.print_aside(warning, "Warning ")
    if all_namespaces and found:
        say()
        _print_totals(_totals(found))
    if unread and (not asked.name or found[0].reasons):
        say()
        print_unchecked(unread)


def _idle_keys(snapshot: Snapshot, namespace: str | None) -> list[Reason]:
    """Also of pods that run: a mistyped key may be why they did not wait for each other."""
    from extender.why.owners import is_live

    objects = (raw for kind in (kinds.PODS, *kinds.GROUP_KINDS) for raw in snapshot.of(kind) if is_live(raw))
    owners = (each for each in snapshot.survey.owners if namespace in (None, each.namespace) and not each.ended)
    return idle_keys((raw for raw in objects if namespace in (None, raw["metadata"]["namespace"])), owners)


def _print_one(found: Explanation, answers: Answers) -> None:
    if not found.reasons:
        say(f"{found.subject} {found.status}", lead="Not waiting:")
        return
    first, *further = found.reasons
    say(first.text, lead=f"{first.code}:", colour="red")
    answers.print_outlook(first, 2)
    for reason in further:
        say()
        answers.print_aside(reason, "Also ")


def _print_by_cause(found: list[Explanation], answers: Answers) -> None:
    by_code = defaultdict(list)
    for each in found:
        by_code[each.reasons[0].code].append(each)
    for number, alike in enumerate(sorted(by_code.values(), key=_size, reverse=True)):
        if number:
            say()
        heading = counted(_size(alike), "pod") if _size(alike) else "no pod waits yet"
        say(heading, lead=f"{alike[0].reasons[0].code}:", colour="red")
        by_gist = defaultdict(list)
        for each in alike:
            by_gist[_gist(each)].append(each)
        folds = sorted(by_gist.values(), key=_size, reverse=True)
        for fold in folds[:_MOST_CAUSES]:
            _print_fold(fold)
        if rest := [each.subject for fold in folds[_MOST_CAUSES:] for each in fold]:
            say(f"For other causes of this kind: {listed(rest)}", indent=2)
        if len(alike) == 1:
            answers.print_outlook(alike[0].reasons[0], 4)
            continue
        for remedy in list(dict.fromkeys(filter(None, (answers.remedy(fold[0].reasons[0]) for fold in folds))))[
            :_MOST_REMEDIES
        ]:
            say(remedy, lead="Remedy:", indent=2)


def _print_fold(fold: list[Explanation]) -> None:
    first, *others = fold
    text, pods = first.reasons[0].text, [f"{first.namespace}/{pod}" for pod in first.pods]
    say(text, indent=2)
    if pods and (pods[1:] or pods[0] not in text):
        say(f"Pods: {listed(pods)}", indent=4)
    if others:
        names = [f"{each.namespace}/{each.name}" for each in others]
        say(f"Likewise {listed(names)}, with {counted(_size(others), 'pod')}", indent=4)


def _gist(found: Explanation) -> str:
    """The reason's text, less what names or counts the one that waits."""
    named = f"{found.namespace}/{found.name}"
    before, itself, after = found.reasons[0].text.partition(named)
    text = f"{before.removesuffix('gang ').removesuffix('pod ')}{after}" if itself else before
    return _PARTICULARS.sub("", text).removesuffix(" (member ")


def _size(found: list[Explanation]) -> int:
    return sum(len(each.pods) for each in found)


def _totals(found: list[Explanation]) -> list[dict[str, Any]]:
    by_namespace = defaultdict(list)
    for each in found:
        by_namespace[each.namespace].append(each)
    rows = []
    for namespace, some in sorted(by_namespace.items(), key=lambda item: (-_size(item[1]), item[0])):
        devices = total([(each.devices.items(), 1) for each in some])
        reasons: Counter[str] = Counter()
        for each in some:
            reasons[each.reasons[0].code.value] += len(each.pods)
        gangs = sum(each.kind == "PodGroup" for each in some)
        # JSON's integers end at 64 bits, and requests do not have to be sensible.
        asked = {
            name: min(for_people(devices[name]), 2**63 - 1) for name in sorted(devices, key=lambda it: -devices[it])
        }
        counts = {"pods": _size(some), "gangs": gangs, "devices": asked, "reasons": dict(reasons.most_common())}
        rows.append({"namespace": namespace, **counts})
    return rows


def _print_totals(totals: list[dict[str, Any]]) -> None:
    def pairs(counts: dict[str, int]) -> str:
        return ",".join(f"{name}={count}" for name, count in counts.items())

    rows = [
        [row["namespace"], row["pods"], row["gangs"], pairs(row["devices"]), pairs(row["reasons"])] for row in totals
    ]
    print_table(["NAMESPACE", "PODS", "GANGS", "DEVICES", "REASONS"], rows)
