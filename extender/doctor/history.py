"""Whether history has somewhere to be kept."""

from collections.abc import Iterator

from extender.history.stored import ARCHIVES, HISTORIES, HOW_TO_INSTALL
from extender.objects.reasons import Code, Reason
from extender.snapshot.snapshot import Snapshot


def history_warnings(snapshot: Snapshot) -> Iterator[Reason]:
    if absent := [kind.resource for kind in (HISTORIES, ARCHIVES) if kind.resource in snapshot.survey.absent]:
        text = f"the cluster has no {' and no '.join(absent)}, so neither history nor usage is kept"
        yield Reason(Code.CRD_MISSING, text, {}, HOW_TO_INSTALL)
