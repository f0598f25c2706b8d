"""The rows of `gangway gangs`: the status API's, worked out from a snapshot."""

import math
from typing import Any

from extender.engine.reports.gangs import gang_reports
from extender.gangs.ids import gang_id
from extender.gangs.spares import recorded_spares
from extender.objects.reasons import Reason
from extender.snapshot.snapshot import Snapshot
from extender.why.inquiry import Inquiry
from extender.why.published import standing


def gang_rows(snapshot: Snapshot, namespace: str | None) -> list[dict[str, Any]]:
    inquiry = Inquiry(snapshot)
    gangs = {gang_id(gang.key): gang for gang in inquiry.replay.gangs}
    inquiry.replay.foresee()
    rows = [row for row in gang_reports(inquiry.replay.engine) if namespace in (None, row["namespace"])]
    for row in rows:
        gang = gangs[row["id"]]
        reasons = inquiry.of_gang(gang).reasons
        # Which binds are open is known only to the service.
        row.update(state=standing(inquiry.replay, gang).state, held=None, slots=None)
        row["reason"] = reasons[0].as_json() if reasons else None
        row["start"] = (inquiry.replay.live_report(gang) or row).get("start") if snapshot.sees_room else None
        if not snapshot.sees_room:
            row["position"] = _position(reasons)
            if spares := row.get("spares"):
                spares["ready"], spares["emptying"], _ = recorded_spares(gang.key.name, gang.members.bound.values())
    return rows if snapshot.sees_room else sorted(rows, key=lambda row: row["position"] or math.inf)


def _position(reasons: list[Reason]) -> int | None:
    """As the service has told it."""
    positions = (reason.evidence.get("queuePosition") for reason in reasons)
    return next((position for position in positions if type(position) is int), None)
