"""Whether a gang or a lone pod may have room at all, however much is free."""

from dataclasses import replace
from functools import partial

from extender.engine.env import Env
from extender.engine.hooks import Applicant
from extender.gangs.gang import Gang
from extender.gangs.grouping import gang_key
from extender.gangs.lone import LonePods
from extender.gangs.verdict import Objection, until_it_changes
from extender.objects import kinds, limits
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import any_of, by_administrator
from extender.rules.dynamic_resources import uncounted

_VOLCANO_SECONDS = 10
_VOLCANO_WITH_GROUP_SECONDS = 300


def register(env: Env, max_open_binds: int) -> None:
    env.hooks.checks += (
        size_limits,
        partial(missing_objects, env),
        partial(descriptor_limit, env, max_open_binds),
        partial(uncounted_devices, env),
        partial(volcano_grouping, env),
    )


def size_limits(applicant: Applicant) -> Objection | None:
    gang, pods = applicant.gang, applicant.pods
    for pod in pods:
        if pod.over_limit:
            return _over_limit(f"{gang}: member {pod.name}" if gang else f"pod {pod}", pod.over_limit)
    if gang is None:
        return None
    over = (
        limits.excess(len(pods), limits.MEMBERS, "members to place")
        or limits.excess(len(gang.shaper.terms), limits.TERMS_OF_A_GANG, "different affinity and spread terms")
        or (
            len(pods) > limits.SHAPES_OF_A_GANG
            and limits.excess(len(gang.demand(pods)), limits.SHAPES_OF_A_GANG, "kinds of member")
        )
    )
    return _over_limit(str(gang), over) if over else None


def _over_limit(subject: str, excess: str) -> Objection:
    text = f"{subject} has {excess}"
    reason = Reason(Code.OVER_LIMIT, text, NODES_WOULD_NOT_HELP, "Create it again with fewer.")
    return Objection(reason, stands=until_it_changes)


def missing_objects(env: Env, applicant: Applicant) -> Objection | None:
    """A gang plans only for members that lack nothing, and a pod that the scheduler has brought lacks nothing."""
    if not isinstance(waiter := applicant.waiter, LonePods):
        return None
    problem = next(filter(None, map(env.cluster.problem_of, applicant.pods)), None)
    if problem is None:
        return None
    reason = replace(problem, text=f"{waiter}: {problem.text}").noting(**NODES_WOULD_NOT_HELP)
    return Objection(reason, stands=until_it_changes)


def descriptor_limit(env: Env, max_open_binds: int, applicant: Applicant) -> Objection | None:
    """Each held bind is a connection. A gang that cannot have all of its own open could never commit."""
    gang, needed = applicant.gang, applicant.needed
    if gang is None:
        return None
    if needed > max_open_binds:
        text = f"{gang} needs {needed} open bind calls, and Gangway's descriptor limit allows {max_open_binds}"
        remedy = any_of(by_administrator("raise the open-file limit of Gangway's container"))
        return Objection(Reason(Code.TOO_MANY_OPEN_BINDS, text, NODES_WOULD_NOT_HELP, remedy))
    owners = (hold.owner for hold in env.cluster.ledger.holds if hold.kind.holds_calls)
    booked = sum(len(owner.assigned) for owner in owners if isinstance(owner, Gang))
    if needed + booked > max_open_binds and not gang.booking:
        text = f"{gang} is behind gangs that have all the open bind calls there can be"
        return Objection(Reason(Code.QUEUED, text), until=env.timers.now() + 1)
    return None


def uncounted_devices(env: Env, applicant: Applicant) -> Objection | None:
    """Two gangs whose devices we cannot count could each be allocated a part of what both need."""
    gang, ledger = applicant.gang, env.cluster.ledger
    if gang is None or gang.booking or not (env.cluster.dra.waiting or ledger.devices.aliases):
        return None
    room = ledger.unused_room()
    if not any(uncounted(shape, room) for shape in gang.demand(applicant.pods)):
        return None
    for hold in ledger.holds:
        if hold.kind.holds_calls and any(uncounted(shape, room) for shape in {slot.shape for slot in hold.slots}):
            text = f"{gang} is behind {hold.owner}: only the scheduler can count their devices, so they go in turn"
            return Objection(Reason(Code.QUEUED, text, NODES_WOULD_NOT_HELP, "Wait."), until=env.timers.now() + 1)
    return None


def volcano_grouping(env: Env, applicant: Applicant) -> Objection | None:
    """Volcano's controller makes a group for a Job's pods, and names it on each pod only after the pod exists."""
    pod = applicant.pods[0] if applicant.pods else None
    if not (pod and pod.scheduler == "volcano" and pod.owner) or applicant.gang or gang_key(pod):
        return None
    has_group = (pod.namespace, f"podgroup-{pod.owner.uid}") in env.cluster.groups[kinds.VOLCANO_POD_GROUPS]
    until = pod.created + (_VOLCANO_WITH_GROUP_SECONDS if has_group else _VOLCANO_SECONDS)
    if env.timers.now() >= until:
        return None
    text = f"pod {pod} is waiting for Volcano's controller to name its PodGroup"
    remedy = "Wait; without a group it soon goes alone."
    return Objection(Reason(Code.GROUP_MISSING, text, NODES_WOULD_NOT_HELP, remedy), until)
