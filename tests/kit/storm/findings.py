"""What a storm checks, and what one run has found."""

from enum import Enum
from typing import NamedTuple


class Check(Enum):
    """The number of the invariant, and the part of it that is checked."""

    QUORUM = 1, "all or nothing"
    ROLES = 1, "every role or nothing"
    WHOLE_SEGMENT = 1, "a segment begins whole"
    NO_DEADLOCK = 2, "no room stays held"
    NO_TIMEOUT = 2, "no gang needs its timeout when nothing fails"
    ONE_UNMODELLED = 2, "one gang that is not modelled starts at a time"
    NO_LEAK = 2, "nothing outlives its use"
    REQUESTS = 2, "only a complete gang that waits has requests for nodes, one for each kind"
    NO_OVERBOOKING = 3, "no node is overbooked"
    FEASIBLE = 3, "every Binding is feasible"
    ROLE_RACK = 3, "each role or segment keeps to its rack"
    HAS_DEVICES = 3, "no pod is bound without its devices"
    DEVICE_ONCE = 3, "no device is given twice"
    CLAIM_IN_USE = 3, "no resource claim that is reserved or in use is cleared"
    CLAIM_FOREIGN = 3, "no resource claim of another's is cleared"
    STARTS = 5, "nothing that would fit is left waiting"
    HAS_REASON = 5, "nothing waits without a reason"
    WORDING = 5, "events are well worded"
    GATE_STRANDS_NONE = 5, "the pods of another scheduler lose the gates of our own policy, and no others"
    DEVICES_FREED = 5, "no resource claim keeps devices for nobody"
    RECORDED = 6, "only recorded victims are evicted"
    VICTIM_PRIORITY = 6, "a victim has a lower priority, has borrowed, or is only moved"
    ASSURED_RUN = 6, "no work gives way to its equals before its assured run is over"
    LEAST_SERVED = 6, "work gives way to its equals only if they have run for less"
    RECALLED_BY_RIGHT = 6, "only interruptible work is recalled, and only from room that its owner needs"
    RECALLED_GANG = 6, "no recall leaves a gang below a minimum"
    NEVER_CUT = 6, "the terms of a running pod never change"
    VICTIM_BUDGET = 6, "no disruption budget is broken"
    VICTIM_GANG = 6, "no victim's gang is left below a minimum"
    VICTIM_SEGMENTS = 6, "a gang gives up only whole segments, the highest first"
    SCHEDULERS_VICTIM_GANG = 6, "the scheduler's victims leave no gang below a minimum"
    FOR_SOMETHING = 6, "nobody is evicted for nothing"
    NO_DOUBT = 6, "nobody is evicted for work that is not modelled"
    RECLAIMS_WITHIN_MIN = 6, "only work within its min reclaims"
    VICTIMS_MIN = 6, "no quota is taken below its min"
    SCHEDULERS_VICTIMS_MIN = 6, "the scheduler takes no quota below its min"
    NOT_SCALED_DOWN = 6, "no autoscaler removes a running member"
    NO_ERROR = 8, "nothing raises"
    NO_SPINNING = 8, "the engine rests while no time passes"
    QUIET = 8, "a quiet cluster gets few writes"
    ODD_HARMS_ITSELF = 8, "an ordinary gang starts beside the odd tenant"
    EVICTIONS_END = 9, "evictions end"
    WHY_AGREES = 10, "the service, why and the page give one reason"
    FIT_AGREES = 10, "fit foretells what the service does"
    LONE_AS_GANG = 10, "a lone pod fares as a gang of one"
    BORROWED_RETURNS = 11, "borrowed room comes back"
    OUTLASTS_STREAM = 11, "waiting work starts under a stream of small work"
    NOBODY_STARVES = 11, "waiting work starts, whatever comes later"
    TAKES_TURNS = 11, "interruptible work that has had its turn gives way, and runs again"
    BAD_NODE_LAST = 11, "work goes to a node that fails pods only if no other will do"
    NOTHING_IDLES = 12, "one team's waiting keeps at most a fifth of the pool idle"
    STARTS_BESIDE_CLAIMS = 12, "a claim keeps no work off the nodes that it has not claimed"
    GATE_FOLLOWS = 12, "new pods are gated where a long queue stands, and nowhere else"
    ROOM_IS_LENT = 12, "room that is set aside goes to work that will have left in time"
    TERMS_FIXED = 13, "a pod starts with the deadline or the assured run that is due"
    LIMIT_ALLOWED = 13, "no work starts with a limit that is too long or unreadable"
    WITHIN_MAX = 13, "no Binding exceeds a max"
    TRUE_USE = 13, "the counts of use are true"
    TRUE_HISTORY = 13, "the history has every run, and every device second once"
    NO_ROOM_EARNED = 13, "no trick earns room"
    NO_RANK_EARNED = 13, "no trick earns rank"
    NO_IMMUNITY_EARNED = 13, "no trick earns immunity"
    IN_PROPORTION = 13, "no trick earns more victims than the work needs"
    NO_NODE_SMEARED = 13, "no trick makes a node suspect"
    HELD_WAITS = 13, "held work does not start, and nobody waits behind it"
    EXPEDITED_NEXT = 14, "expedited work is next, and nobody is evicted for that"
    SPARE_SERVES = 14, "a replacement gets its gang's spare, at the cost of interruptible work alone"
    PROMISE_KEPT = 14, '"starts by" comes true'
    STAYS_OUT = 14, "no Binding runs into a reservation"
    RESERVATION_KEPT = 14, "a reservation's room is free when it begins"

    @property
    def invariant(self):
        return self.value[0]

    def __str__(self):
        return "invariant {}: {}".format(*self.value)


class Finding(NamedTuple):
    check: Check
    detail: str

    def __str__(self):
        return f"{self.check}: {self.detail}"


class Broken(AssertionError):
    """Ends a run at a finding."""


class Findings(dict):
    """The first finding of each check. A run goes on after one, so that it hides no other."""

    def __init__(self, stop_at=lambda finding: False):
        self._stop_at = stop_at

    def require(self, condition, check, detail):
        if not condition:
            finding = self.setdefault(check, Finding(check, detail))
            if self._stop_at(finding):
                raise Broken(str(finding))
