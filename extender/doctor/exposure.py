"""Whether anybody but the scheduler can call the verbs."""

from collections.abc import Iterator

from extender.objects.reasons import Code, Reason
from extender.snapshot.survey import Scheduler


def open_verbs(scheduler: Scheduler) -> Iterator[Reason]:
    if scheduler.gangway and scheduler.gangway.verbs_are_open:
        yield Reason(
            Code.UNSAFE_EXTENDER,
            f"{scheduler.source} takes calls from outside its pod with no client certificate, "
            "and whoever reaches /bind can put a pod on any node",
            {"setting": "--tls-client-ca"},
            "Give it --tls-cert, --tls-key and --tls-client-ca, and the scheduler a client certificate.",
        )
