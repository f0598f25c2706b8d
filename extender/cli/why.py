"""`gangway why`."""

from collections import defaultdict

import click

from extender.cli import reading
from extender.cli.printing import listed, print_details, print_json, print_reason, print_unchecked, say
from extender.cli.reading import Source
from extender.cluster import kinds
from extender.documents import InputError
from extender.explain.why import Explanation, Inquiry
from extender.explain.words import counted

_KINDS = dict.fromkeys(("pod", "pods", "po"), "pod") | dict.fromkeys(
    ("podgroup", "podgroups", "pg", "gang", "gangs"), "gang"
)


@click.command()
@click.argument("target", nargs=-1, metavar="[pod/NAME | podgroup/NAME]")
@reading.with_source()
@reading.all_namespaces
@reading.output
def command(source: Source, target: tuple[str, ...], all_namespaces: bool, output: str) -> None:
    """Say why a pod or a gang waits: the root cause, the evidence, and what to do.

    With no name, all that waits in the namespace, grouped by cause. A gang with no PodGroup has its Job's name.
    Exits with 0 if it has an answer, whatever that is, and with 2 if not.
    """
    kind, name = _parse(target)
    if name and all_namespaces:
        raise InputError("a name goes with -n NAMESPACE, not with -A")
    snapshot, namespace = source.read()
    inquiry, unread = Inquiry(snapshot), snapshot.survey.unread
    if not snapshot.sees(kinds.PODS, namespace):
        raise InputError(f"the pods of namespace {namespace} were not read: {unread[kinds.PODS.resource]}")
    if name:
        is_gang = kind == "gang" or (not kind and _only_a_gang(inquiry, namespace, name))
        found = [(inquiry.gang if is_gang else inquiry.pod)(namespace, name)]
    else:
        found = inquiry.everything(None if all_namespaces else namespace)
    if output == "json":
        body = found[0].as_json() if name else {"items": [each.as_json() for each in found]}
        print_json({**body, "notChecked": unread})
        return
    if name:
        _print_one(found[0])
    elif found:
        _print_by_cause(found)
    else:
        say("Nothing waits." if all_namespaces else f"Nothing waits in namespace {namespace}.")
    if unread and (not name or found[0].reasons):
        say()
        print_unchecked(unread)


def _parse(target: tuple[str, ...]) -> tuple[str, str]:
    """`pod/a`, `pod a`, `podgroup.scheduling.x-k8s.io/a` as kubectl prints it, or a bare name."""
    words = "/".join(target).split("/") if target else [""]
    if len(words) == 1:
        return "", words[0]
    kind = _KINDS.get(words[0].lower().partition(".")[0])
    if kind is None or len(words) > 2 or not words[1]:
        raise InputError(f"{' '.join(target)!r} is not pod/NAME or podgroup/NAME; a namespace goes after -n")
    return kind, words[1]


def _only_a_gang(inquiry: Inquiry, namespace: str, name: str) -> bool:
    replay = inquiry.replay
    return replay.cluster.pod_named(namespace, name) is None and replay.gangs.named(namespace, name) is not None


def _print_one(found: Explanation) -> None:
    if not found.reasons:
        say(
            f"{'pod' if found.kind == 'Pod' else 'gang'} {found.namespace}/{found.name} {found.status}",
            lead="Not waiting:",
        )
    for number, reason in enumerate(found.reasons):
        if number:
            say()
        print_reason(reason, prefix="Also " * bool(number), colour="yellow" if number else "red")


def _print_by_cause(found: list[Explanation]) -> None:
    by_code = defaultdict(list)
    for each in found:
        by_code[each.reasons[0].code].append(each)
    sizes = {code: sum(len(each.pods) for each in alike) for code, alike in by_code.items()}
    for number, code in enumerate(sorted(by_code, key=lambda code: -sizes[code])):
        if number:
            say()
        say(counted(sizes[code], "pod"), lead=f"{code}:", colour="red")
        pods_by_text: defaultdict[str, list[str]] = defaultdict(list)
        for each in by_code[code]:
            pods_by_text[each.reasons[0].text] += [f"{each.namespace}/{pod}" for pod in each.pods]
        for text, pods in pods_by_text.items():
            say(text, indent=2)
            if pods and (pods[1:] or pods[0] not in text):
                say(f"Pods: {listed(pods)}", indent=4)
        if len(pods_by_text) == 1:
            print_details(by_code[code][0].reasons[0], 4)
            continue
        for remedy in list(dict.fromkeys(filter(None, (each.reasons[0].remedy for each in by_code[code]))))[:3]:
            say(remedy, lead="Remedy:", indent=2)
