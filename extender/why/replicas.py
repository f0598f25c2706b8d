"""Which of Gangway's pods leads, and what to say of one that does not work."""

from dataclasses import replace

from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import by_administrator, worded
from extender.snapshot.survey import Replica, Scheduler, Survey


def leader_of(scheduler: Scheduler, survey: Survey) -> Replica | None:
    if not scheduler.gangway:
        return None
    if not scheduler.gangway.lease:
        return scheduler.replicas[0] if len(scheduler.replicas) == 1 else None
    lease = survey.leases.get(scheduler.gangway.lease)
    if not lease or not lease.is_held(survey.taken_at):
        return None
    return next((each for each in scheduler.replicas if lease.holder.startswith(f"{each.host}_")), None)


def unready_leader(scheduler: Scheduler, survey: Survey) -> Reason | None:
    leader = leader_of(scheduler, survey)
    if not leader or leader.ready:
        return None
    text = f"pod {scheduler.namespace}/{leader.name} leads, but is not ready"
    return Reason(Code.NOT_READY, text, NODES_WOULD_NOT_HELP, _remedy(scheduler, leader))


def blaming_the_leader(failed_call: Reason, scheduler: Scheduler, survey: Survey) -> Reason | None:
    """Calls fail some seconds before the kubelet's probes do."""
    if not (leader := leader_of(scheduler, survey)):
        return None
    text = f"{failed_call.text}, in pod {scheduler.namespace}/{leader.name}"
    remedy = _remedy(scheduler, leader)
    if not scheduler.extenders:  # so nobody has compared the two
        remedy += " Then see that the scheduler's urlPrefix and certificates suit Gangway's flags."
    return replace(failed_call, text=text, remedy=remedy)


def _remedy(scheduler: Scheduler, leader: Replica) -> str:
    logs = f"kubectl -n {scheduler.namespace} logs {leader.name}"
    text = f"The kubelet restarts a hung Gangway within a minute. If this lasts, read `{logs}`."
    return worded(text, [by_administrator("read its log, if this lasts over a minute", logs)])
