"""Quotas that will not do what whoever wrote them expects."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from extender.objects import annotations, kinds
from extender.objects.pods import DEFAULT_SCHEDULER
from extender.objects.quantity import is_device
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import counted
from extender.quotas.accounts import QuotaAccounts
from extender.quotas.charges import resource_of
from extender.quotas.reasons import amount_of, in_the_cluster, mins_above_the_cluster
from extender.quotas.tree import DEEPEST, MODEL_MARK
from extender.snapshot.replay import Replay

_MOST_OF_A_KIND = 10
_KUEUE = "kueue.x-k8s.io/"
_KUEUE_MARKS = tuple(_KUEUE + key for key in ("queue-name", "managed", "podset", "workload"))
_ENFORCE = "Set quotas.mode to enforce; `gangway quotas` shows beforehand who has borrowed what."


def quota_warnings(replay: Replay) -> Iterator[Reason]:
    yield from _not_enforced(replay)
    if (quotas := replay.cluster.quotas).active:
        for code, findings in (
            (Code.INVALID_QUOTA, _invalid(quotas)),
            (Code.INVALID_QUOTA, _without_effect(replay)),
            (Code.QUOTA_OVERCOMMITTED, _overcommitted(replay)),
            (Code.RIVAL_QUOTA_SYSTEM, _rivals(replay)),
        ):
            found = list(findings)
            for number, (text, remedy) in enumerate(found[:_MOST_OF_A_KIND], 1):
                more = {"moreLikeThis": len(found) - number} if number == _MOST_OF_A_KIND < len(found) else {}
                yield Reason(code, text, more, remedy)


def _not_enforced(replay: Replay) -> Iterator[Reason]:
    config, quotas = replay.config, replay.cluster.quotas
    if config.quotas.mode == "off":
        names = ["{namespace}/{name}".format_map(raw["metadata"]) for raw in replay.snapshot.of(kinds.ELASTIC_QUOTAS)]
    else:  # Volcano makes a queue by itself, which limits nothing
        names = [it.name for it in quotas.tree if it.min or it.max or quotas.directory.objects[it.name].ref.namespace]
    if names and not quotas.enforced:
        effect = "ignored" if config.quotas.mode == "off" else "only reported"
        text = f"quotas are not enforced: with quotas.mode {config.quotas.mode}, {some_of(names)} "
        text += f"{'is' if len(names) == 1 else 'are'} {effect}"
        yield Reason(Code.QUOTA_NOT_ENFORCED, text, {"quotas": len(names)}, _ENFORCE)
    elif names and quotas.tree.governed and config.preemption.mode != "on":
        text = f"borrowed room is never taken back, because preemption.mode is {config.preemption.mode}"
        yield Reason(Code.QUOTA_NOT_ENFORCED, text, {"quotas": len(names)}, "Set preemption.mode to on.")


def _invalid(quotas: QuotaAccounts) -> Iterator[tuple[str, str]]:
    tree, directory = quotas.tree, quotas.directory
    for circle in tree.circles:
        text = f"the parents of {some_of(circle, 8)} form a cycle, so none of these has a parent"
        yield text, "Correct the parent of one of them."
    for name in tree.too_deep:
        yield f"quota {name} lies more than {DEEPEST} levels down, so it has no parent", "Flatten the tree."
    for quota in tree:
        if quota.parent and not tree.path(quota.parent):
            yield f"the parent of quota {quota}, {quota.parent}, does not exist", "Create it, or correct the name."
        for problem in directory.objects[quota.name].problems:
            yield f"quota {quota}: {problem}", "Correct the quota."
    for namespace, names in directory.claimants.items():
        if others := [name for name in names[1:] if name not in directory.parents]:
            text = f"the pods of namespace {namespace} are charged to quota {names[0]}, and not to {some_of(others)}"
            yield text, f"Keep one quota for each namespace, or set {annotations.QUOTA_NAMESPACES}."


def _without_effect(replay: Replay) -> Iterator[tuple[str, str]]:
    quotas, room = replay.cluster.quotas, replay.cluster.ledger.unused_room()
    tree, ignoring = quotas.tree, defaultdict(list)
    for name in sorted(name for name in tree.governed if MODEL_MARK not in name):
        if lacking := [quota.name for quota in tree if quota.min and name not in quota.min]:
            text = f"other quotas have a min of {name}, but the min of {some_of(lacking)} does not name it"
            yield f"{text}, so what they use of it is never taken back", "Name it in every min, if need be with 0."
    for name in sorted({name for quota in tree for name in quota.max}) if replay.snapshot.sees_room else ():
        if (is_device(resource_of(name)) or "." in name) and not in_the_cluster(room, name):
            whose = some_of(quota.name for quota in tree if name in quota.max)
            yield f"no node has {name}, which the max of {whose} names", "`gangway nodes` shows the devices and models."
    for name, each in quotas.directory.objects.items():
        for field in each.ignored:
            ignoring[field].append(name)
    for field, names in ignoring.items():
        yield f"Gangway does not act on {field} of quota {some_of(names)}", "Remove it, or correct its name."


def _overcommitted(replay: Replay) -> Iterator[tuple[str, str]]:
    quotas = replay.cluster.quotas
    tree, below = quotas.tree, defaultdict[str, Counter[str]](Counter)
    if replay.snapshot.sees_room:
        for text in mins_above_the_cluster(quotas, replay.cluster.ledger.unused_room(), tree.governed):
            yield f"{text}, so work within its min may wait", "Lower some mins, or add nodes."
    for quota in tree:
        below[tree.parent(quota.name)].update(quota.min)
    for quota in tree:
        for name, promised in below[quota.name].items():
            if promised > quota.min.get(name, 0) and (quota.min or promised > quota.max.get(name, promised)):
                text = f"the mins of the children of quota {quota} add up to {amount_of(name, promised)}"
                yield f"{text}, and its own is {amount_of(name, quota.min.get(name, 0))}", "Lower theirs, or raise its."
        for name, most in quota.max.items():
            if (used := quotas.bound.of(quota, name)) > most:
                text = f"quota {quota} uses {amount_of(name, used)}, and its max is {amount_of(name, most)}"
                yield text, "Nobody is evicted for that. Wait for its pods to end, or delete some."


def _rivals(replay: Replay) -> Iterator[tuple[str, str]]:
    quotas, of_kueue, foreign = replay.cluster.quotas, [], defaultdict(list)
    for pod in replay.cluster.pods.values():
        if pod.finished or pod.says_it_is_tied or not quotas.of(pod):
            continue
        if not replay.gangs.is_ours(pod):
            foreign[pod.scheduler].append(str(pod))
        elif pod.marked(_KUEUE_MARKS):
            of_kueue.append(str(pod))
    if of_kueue:
        text = f"Kueue admits {counted(len(of_kueue), 'pod')} that a quota covers too ({some_of(of_kueue)})"
        yield f"{text}; two quota systems can block each other or evict twice", "Keep each namespace under one of them."
    for scheduler, names in sorted(foreign.items()):
        if scheduler != DEFAULT_SCHEDULER:
            text = f"scheduler {scheduler} may apply quotas of its own to {some_of(names)}, which Gangway counts too"
            yield text, "Keep each quota's pods under one scheduler."
    if replay.snapshot.of(kinds.ELASTIC_QUOTAS):
        for source in replay.snapshot.survey.group_controllers:
            if "volcano" not in source:
                yield f"{source} also writes the status of ElasticQuotas", "Stop that controller."
