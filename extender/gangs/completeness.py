"""Whether a gang has enough members that can be scheduled, and if not, which ones are to blame."""

from collections.abc import Iterator

from extender.gangs.gang import Gang
from extender.gangs.grouping import Ceiling, source_of
from extender.gangs.grouping.dialects import CONTROLLER, LEADER_WORKER_SET, NATIVE
from extender.gangs.layout import CHILD_GROUPS
from extender.gangs.quorum import Quorum
from extender.gangs.spec import GangSpec
from extender.objects import annotations, limits
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.scheduler_messages import quoting
from extender.objects.volumes import Volumes
from extender.objects.words import counted, members_that
from extender.workloads.kinds import leader_worker_set


def blocker(gang: Gang, spec: GangSpec | None, volumes: Volumes) -> Reason | None:
    namespace, name, members, quorum = gang.key.namespace, gang.key.name, gang.members, gang.quorum_of(spec)
    if spec is None and not gang.key.dialect.group_kinds:
        return _size_unknown(gang)
    if (
        spec is None
        and gang.example
        and (named := gang.example.native_group)
        and named.entry
        and gang.key.dialect is NATIVE
    ):
        text = f"there is no Workload {namespace}/{named.name} with the pod group {named.entry}"
        return Reason(Code.GROUP_MISSING, text, NODES_WOULD_NOT_HELP, "Create it, or correct the pods' workloadRef.")
    if spec is None:
        return Reason(
            Code.GROUP_MISSING,
            f"PodGroup {namespace}/{name} does not exist",
            {"podGroup": name, **NODES_WOULD_NOT_HELP},
            f"Create the PodGroup in namespace {namespace}, or correct the name that the pods give.",
        )
    if gang.started:
        return None
    if spec.problem:
        return _invalid(str(gang), spec.problem)
    if over := limits.excess(spec.minimum, limits.MEMBERS, "members as its minimum"):
        return Reason(Code.OVER_LIMIT, f"{gang} has {over}", NODES_WOULD_NOT_HELP, "Lower the minimum.")
    if gang.key.dialect is CONTROLLER and not gang.key.owner_uid and spec.minimum > 1:
        text = f"{gang} is invalid: {annotations.MIN_MEMBER} groups the pods of a controller, and this pod has none"
        return Reason(
            Code.INVALID_GANG,
            text,
            NODES_WOULD_NOT_HELP,
            "Put the annotation on a Job's pod template, or use a PodGroup.",
        )
    if gang.can_reach(quorum):
        return None

    counts = {"exist": members.live, "minimum": quorum.minimum, **NODES_WOULD_NOT_HELP}
    if spec.ceiling and max(members.live, spec.ceiling.pods + len(members.bound)) < quorum.minimum:
        return never_complete(gang, quorum.minimum, spec.ceiling).noting(**counts)
    hindered, absent = list(hindrances(gang, volumes)), _absent_roles(gang, quorum)
    if members.live < quorum.minimum or absent or not hindered:
        too_few = [f"{members.live} of {quorum.minimum} members exist"] * (members.live < quorum.minimum)
        texts = [*too_few, *absent, *(reason.text for reason in hindered)]
        remedy = (
            "Create the missing pods, or lower the minimum. If an operator creates them only after "
            "the others run, they must not be counted in it."
        )
        remedy = leader_worker_set.LONE_LEADER if gang.key.dialect is LEADER_WORKER_SET else remedy
        evidence = {key: value for reason in hindered for key, value in reason.evidence.items()}
        return Reason(Code.TOO_FEW_MEMBERS, f"{gang}: {'; '.join(texts)}", {**evidence, **counts}, remedy)
    first = hindered[0]
    return Reason(first.code, f"{gang}: {first.text}", {**first.evidence, **counts}, first.remedy)


def never_complete(gang: Gang, minimum: int, ceiling: Ceiling) -> Reason:
    text = f"{gang} needs {minimum} members at once, but {ceiling.cause}"
    return Reason(Code.NEVER_COMPLETE, text, {"minimum": minimum, **NODES_WOULD_NOT_HELP}, ceiling.remedy)


def _size_unknown(gang: Gang) -> Reason:
    member = next(iter(gang.members.all.values()), None)
    workload = (member and source_of(member, gang.key.dialect)) or "its workload"
    return Reason(
        Code.SIZE_UNKNOWN,
        f"{gang} takes its size from {workload}, which Gangway has not seen",
        {"workload": str(workload), **NODES_WOULD_NOT_HELP},
        "If this lasts, check that it exists, and with `gangway doctor` that Gangway may list its kind.",
    )


def _absent_roles(gang: Gang, quorum: Quorum) -> list[str]:
    """Words for the first few roles of which too few members exist."""
    members = gang.members
    short = quorum.missing_by_role([*members.waiting, *members.gated, *members.strays]) if quorum.roles else {}
    return (
        _absent_wholes(quorum)
        + [
            f"role {role:.63} has {minimum - short[role]} of {counted(minimum, 'member')}"
            if role
            else f"no member has another role than {quorum.roles[-1].role:.63}"
            for role, minimum, _ in quorum.roles
            if role in short
        ][:3]
    )


def _absent_wholes(quorum: Quorum) -> list[str]:
    if (wholes := quorum.wholes) is None:
        return []
    incomplete = wholes.incomplete(())
    possible = (wholes.placed.keys() | wholes.seating.waiting.keys()) - incomplete.keys()
    least, lacking = dict(wholes.seating.layout.least_wholes), wholes.lacking(possible)
    short = {
        it: count for it, count in wholes.placed.items() if it not in wholes.seating.waiting and count < wholes.size(it)
    }
    short |= {whole: count for whole, count in incomplete.items() if whole in wholes.placed}
    texts = [
        f"{least[name] - more} of the {least[name]} {_family(name)} that it needs exist"
        for name, more in lacking.items()
    ]
    return [*texts, *(f"{whole.name:.100} has {count} of {whole.size} members" for whole, count in short.items())][:3]


def _family(name: str) -> str:
    return f"whole {name}" if name == CHILD_GROUPS else f"whole subgroups of {name:.63}"


def hindrances(gang: Gang, volumes: Volumes) -> Iterator[Reason]:
    """Each kind of member that exists and cannot be scheduled. The texts do not name the gang."""
    members = gang.members
    if gang.spec and gang.spec.layout.problem and members.waiting:
        yield _invalid("it", gang.spec.layout.problem)
    if members.strays:
        names = [pod.name for pod in members.strays.values()]
        schedulers = some_of({pod.scheduler for pod in members.strays.values()})
        yield Reason(
            Code.MIXED_SCHEDULERS,
            f"{members_that(names, 'names', 'name')} another scheduler, {schedulers}",
            {"member": some_of(names), "scheduler": schedulers},
            "Give all members the same schedulerName. It cannot be changed, so create those pods again.",
        )
    if members.gated:
        names = [pod.name for pod in members.gated.values()]
        gates = some_of({gate for pod in members.gated.values() for gate in pod.gates} - {annotations.GATE})
        yield Reason(
            Code.SCHEDULING_GATED,
            f"{members_that(names, 'is', 'are')} behind the scheduling gate {gates}",
            {"member": some_of(names), "gates": gates},
            "The controller that set the gate removes it; ask it why it has not.",
        )
    for pod in members.waiting.values():
        if problem := volumes.needs(pod).problem or pod.constraints.devices.problem:
            evidence = {**problem.evidence, "member": pod.name, "cause": problem.code}
            yield Reason(Code.MEMBER_BLOCKED, f"member {pod.name} is blocked: {problem.text}", evidence, problem.remedy)
            break
    if names := [members.waiting[uid].name for uid in gang.below_min_count()]:
        yield Reason(
            Code.MEMBER_BLOCKED,
            f"{members_that(names, 'is', 'are')} blocked: the scheduler tries no pod of a PodGroup that has fewer than "
            "its minCount, and counts none that has ended",
            {"member": some_of(names)},
            "Make the work again, or run Gangway's scheduler without the feature gate GenericWorkload.",
        )
    for uid, reason in gang.attempt.feedback.absent.items():
        if absentee := members.waiting.get(uid):
            yield quoting(reason, absentee.last_failure).noting(schedulerSays=absentee.last_failure or "nothing yet")
            break
    if incomplete := gang.incomplete_wholes():
        whole = min(incomplete)
        text = f"starts only whole, and has {incomplete[whole]} of {whole.size} members that can"
        yield Reason(
            Code.TOO_FEW_MEMBERS,
            f"{whole.name:.100} {text if incomplete[whole] < whole.size else 'waits for the pods of lower ranks'}",
            {"subgroup": whole.name, **NODES_WOULD_NOT_HELP},
            "Create its other pods, or make the number of pods a multiple of its size.",
        )


def _invalid(subject: str, problem: str) -> Reason:
    remedy = "Correct that value" + ", or have an administrator add the nodes' label there" * (
        "topology.levels" in problem
    )
    return Reason(Code.INVALID_GANG, f"{subject} is invalid: {problem}", NODES_WOULD_NOT_HELP, f"{remedy}.")
