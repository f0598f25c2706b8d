"""Why something waits. The codes are public, and docs/reason-codes.md lists them all."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, StrEnum, auto
from typing import Any

NOT_PREEMPTING = "NotPreempting"  # an event on a lone pod


class Code(StrEnum):
    # The service itself.
    NOT_READY = "NotReady"
    INTERNAL_ERROR = "InternalError"
    OVER_LIMIT = "OverLimit"

    # One node, for one pod.
    UNKNOWN_NODE = "UnknownNode"
    NODE_CORDONED = "NodeCordoned"
    UNTOLERATED_TAINT = "UntoleratedTaint"
    SELECTOR_MISMATCH = "SelectorMismatch"
    VOLUME_NODE_CONFLICT = "VolumeNodeConflict"
    HOST_PORT_TAKEN = "HostPortTaken"
    POD_AFFINITY = "PodAffinity"
    POD_ANTI_AFFINITY = "PodAntiAffinity"
    TOPOLOGY_SPREAD = "TopologySpread"
    VOLUME_IN_USE = "VolumeInUse"
    NO_VOLUME = "NoVolumeAvailable"
    ATTACH_LIMIT = "AttachLimit"
    DRIVER_MISSING = "CsiDriverMissing"
    FEATURE_MISSING = "NodeFeatureMissing"
    SHARED_DEVICES = "SharedDevices"
    DEVICES_ELSEWHERE = "DevicesOnOtherNode"
    DEVICE_SELECTOR_ERROR = "DeviceSelectorError"
    INSUFFICIENT_RESOURCE = "InsufficientResource"
    ROOM_HELD = "RoomHeld"
    OTHER_NODE_CHOSEN = "OtherNodeChosen"

    # One pod, wherever it might go.
    CLAIM_MISSING = "ClaimMissing"
    CLAIM_UNBOUND = "ClaimUnbound"
    RESOURCE_CLAIM_MISSING = "ResourceClaimMissing"
    DEVICE_CLASS_MISSING = "DeviceClassMissing"
    POD_GONE = "PodGone"
    ALREADY_BOUND = "AlreadyBound"
    BIND_FAILED = "BindFailed"

    # A gang that is not complete.
    GROUP_MISSING = "PodGroupMissing"
    INVALID_GANG = "InvalidGang"
    SIZE_UNKNOWN = "SizeUnknown"
    NEVER_COMPLETE = "NeverComplete"
    TOO_FEW_MEMBERS = "TooFewMembers"
    SCHEDULING_GATED = "SchedulingGated"
    MIXED_SCHEDULERS = "MixedSchedulers"
    MEMBER_BLOCKED = "MemberBlocked"
    SIBLING_AFFINITY = "SiblingAffinity"

    # A gang that lacks room.
    QUEUED = "Queued"
    NO_ROOM = "NoRoom"
    FRAGMENTED = "Fragmented"
    NEVER_FITS = "NeverFits"
    NO_DOMAIN_FITS = "NoDomainFits"
    SEARCH_GAVE_UP = "SearchGaveUp"
    SCHEDULER_REFUSED = "SchedulerRefused"
    AWAITING_NODES = "AwaitingNodes"
    TOO_MANY_OPEN_BINDS = "TooManyOpenBinds"

    # A gang or a pod that the calendar holds back, or warns.
    ROOM_RESERVED = "RoomReserved"
    OVER_TIME_LIMIT = "OverTimeLimit"
    INVALID_TIME_LIMIT = "InvalidTimeLimit"
    NOT_INTERRUPTIBLE = "NotInterruptible"
    TIME_LIMIT_NEAR = "TimeLimitNear"

    # A gang or a pod that an administrator holds back.
    HELD = "Held"
    # A gang or a pod that its quota holds back.
    OVER_QUOTA = "OverQuota"
    NEVER_FITS_QUOTA = "NeverFitsQuota"
    CANNOT_BORROW = "CannotBorrow"
    QUOTA_MISSING = "QuotaMissing"
    QUOTA_CLOSED = "QuotaClosed"
    QUOTA_FORBIDDEN = "QuotaForbidden"

    # A gang on its way.
    PREEMPTING = "Preempting"
    STARTING = "Starting"
    SLOT_NOT_OFFERED = "SlotNotOffered"
    TIMED_OUT = "TimedOut"
    DISPLACED = "Displaced"
    PARTLY_BOUND = "PartlyBound"
    DEGRADED = "Degraded"
    SPARES_LACKING = "SparesLacking"

    # The optional policies: what they refuse, and what they lack.
    NUMA_MISALIGNED = "NumaMisaligned"
    NETWORK_COST = "NetworkCost"
    WORKLOAD_ORDER = "WorkloadOrder"
    POLICY_DATA_MISSING = "PolicyDataMissing"
    POLICY_DATA_STALE = "PolicyDataStale"
    POLICY_DATA_INVALID = "PolicyDataInvalid"

    # Found by the commands alone: the extender is never called, or cannot see it.
    NO_SUCH_SCHEDULER = "NoSuchScheduler"
    SCHEDULER_DOWN = "SchedulerDown"
    SCHEDULER_SILENT = "SchedulerSilent"
    LEASE_TAKEN = "LeaseTaken"
    LEASE_EXPIRED = "LeaseExpired"
    PERMISSION_MISSING = "PermissionMissing"
    EXTENDER_UNREACHABLE = "ExtenderUnreachable"
    WRONG_PORT = "WrongPort"
    CRD_MISSING = "CrdMissing"
    GROUP_ELSEWHERE = "PodGroupInOtherNamespace"
    NODE_MISSING = "NodeMissing"
    VOLUME_HOST_MISSING = "VolumeHostMissing"
    VOLUME_HOST_NOT_NODE = "VolumeHostNotNodeName"
    CREATE_REFUSED = "CreateRefused"
    SUSPENDED = "Suspended"
    NO_PODS = "NoPods"
    PREEMPTED = "Preempted"
    UNKNOWN_ANNOTATION = "UnknownAnnotation"
    UNDETERMINED = "Undetermined"

    # An installation.
    NOT_INSTALLED = "NotInstalled"
    INVALID_CONFIGURATION = "InvalidConfiguration"
    UNSUPPORTED_VERSION = "UnsupportedVersion"
    UNTESTED_VERSION = "UntestedVersion"
    VERSION_SKEW = "VersionSkew"
    SCHEDULER_CRASHES = "SchedulerCrashes"
    SCHEDULER_PREEMPTIBLE = "SchedulerPreemptible"
    UNSAFE_EXTENDER = "UnsafeExtenderSetting"
    RIVAL_SCHEDULER = "RivalScheduler"
    RIVAL_STATUS_WRITER = "RivalStatusWriter"
    QUOTA_NOT_ENFORCED = "QuotaNotEnforced"
    INVALID_QUOTA = "InvalidQuota"
    QUOTA_OVERCOMMITTED = "QuotaOvercommitted"
    RIVAL_QUOTA_SYSTEM = "RivalQuotaSystem"
    FOREIGN_DEVICE_PODS = "ForeignDevicePods"
    AUTOSCALER_BLIND = "AutoscalerCannotSee"
    REQUEST_IGNORED = "ProvisioningRequestIgnored"
    RESERVATION_AT_RISK = "ReservationAtRisk"
    ENDLESS_POD = "EndlessPodInTheWay"
    QUEUE_NOT_GATED = "QueueNotGated"
    DEVICES_STRANDED = "DevicesStranded"
    DEVICE_ALLOCATED_TWICE = "DeviceAllocatedTwice"
    DEVICE_SHARING_BUG = "DeviceSharingBug"
    TAINT_RULE_UNCLEAR = "DeviceTaintRuleUnclear"
    DEVICES_NOT_COUNTED = "DevicesNotCounted"
    SUSPECT_NODE = "SuspectNode"
    LEVEL_NOT_LISTED = "LevelNotListed"


class Trait(Flag):
    """What a program may ask of a reason. Its code and its words are for people, and nothing branches on them."""

    NO_PLAN = auto()  # the nodes were looked at, and it does not fit
    PODS_IN_THE_WAY = auto()
    FRAGMENTED = auto()  # enough is free, but not in the right places
    LASTING = auto()  # it would not fit even on an empty cluster
    KEEPS_TOGETHER = auto()  # a rule between pods does
    SPREADS = auto()
    MAY_PASS = auto()  # a node that is starting gets over it by itself
    BEHIND = auto()  # others have the room for now
    HELD = auto()  # by an administrator
    OF_A_QUOTA = auto()
    EASES_WITH_USE = auto()  # a quota's limit that running pods count towards
    EVICTIONS_LIFT = auto()
    PROTECTED = auto()  # it could not be evicted, so it cannot borrow
    AWAITS_NODES = auto()
    BY_THE_SCHEDULER = auto()  # for a rule that Gangway does not know
    NOT_WHOLE = auto()  # the gang's own members or group are at fault
    LACKS_MEMBERS = auto()
    MAY_GROW = auto()  # more members may be on their way
    LACKS_GROUP = auto()
    LACKS_SIZE = auto()
    INVALID = auto()
    MEMBER_BLOCKED = auto()
    HAS_ROOM = auto()
    CLEARING = auto()  # pods are leaving for it
    SETBACK = auto()  # it had room, and timed out
    DISPLACED = auto()
    DEGRADED = auto()
    SET_ASIDE = auto()
    UNSERVED = auto()  # no scheduler is at work for it
    UNTRIED = auto()  # one seems to be, but has not come to it
    VAGUE = auto()  # any other reason says more
    OF_THE_PAST = auto()  # it tells of something, and is no cause of waiting


_TRAITS = {
    Trait.NO_PLAN: (Code.NO_ROOM, Code.FRAGMENTED, Code.NO_DOMAIN_FITS, Code.NEVER_FITS, Code.SEARCH_GAVE_UP),
    Trait.PODS_IN_THE_WAY: (Code.NO_ROOM, Code.FRAGMENTED, Code.NO_DOMAIN_FITS),
    Trait.FRAGMENTED: (Code.FRAGMENTED,),
    Trait.LASTING: (Code.NEVER_FITS,),
    Trait.KEEPS_TOGETHER: (Code.POD_AFFINITY,),
    Trait.SPREADS: (Code.TOPOLOGY_SPREAD,),
    Trait.MAY_PASS: (Code.DRIVER_MISSING,),
    Trait.BEHIND: (Code.QUEUED, Code.ROOM_HELD, Code.ROOM_RESERVED),
    Trait.HELD: (Code.HELD,),
    Trait.OF_A_QUOTA: (Code.OVER_QUOTA, Code.CANNOT_BORROW, Code.NEVER_FITS_QUOTA),
    Trait.EASES_WITH_USE: (Code.OVER_QUOTA, Code.CANNOT_BORROW),
    Trait.EVICTIONS_LIFT: (Code.OVER_QUOTA, Code.INSUFFICIENT_RESOURCE),
    Trait.PROTECTED: (Code.CANNOT_BORROW,),
    Trait.AWAITS_NODES: (Code.AWAITING_NODES,),
    Trait.BY_THE_SCHEDULER: (Code.SCHEDULER_REFUSED,),
    Trait.NOT_WHOLE: (
        *(Code.GROUP_MISSING, Code.INVALID_GANG, Code.SIZE_UNKNOWN, Code.NEVER_COMPLETE),
        *(Code.TOO_FEW_MEMBERS, Code.SCHEDULING_GATED, Code.MIXED_SCHEDULERS),
    ),
    Trait.LACKS_MEMBERS: (Code.TOO_FEW_MEMBERS, Code.NEVER_COMPLETE),
    Trait.MAY_GROW: (Code.TOO_FEW_MEMBERS,),
    Trait.LACKS_GROUP: (Code.GROUP_MISSING,),
    Trait.LACKS_SIZE: (Code.SIZE_UNKNOWN,),
    Trait.INVALID: (Code.INVALID_GANG,),
    Trait.MEMBER_BLOCKED: (Code.MEMBER_BLOCKED,),
    Trait.HAS_ROOM: (Code.STARTING,),
    Trait.CLEARING: (Code.PREEMPTING,),
    Trait.SETBACK: (Code.TIMED_OUT,),
    Trait.DISPLACED: (Code.DISPLACED,),
    Trait.DEGRADED: (Code.DEGRADED,),
    Trait.SET_ASIDE: (Code.INTERNAL_ERROR,),
    Trait.UNSERVED: (
        *(Code.NO_SUCH_SCHEDULER, Code.SCHEDULER_DOWN, Code.LEASE_TAKEN, Code.LEASE_EXPIRED),
        *(Code.PERMISSION_MISSING, Code.INVALID_CONFIGURATION),
    ),
    Trait.UNTRIED: (Code.SCHEDULER_SILENT,),
    Trait.VAGUE: (Code.STARTING, Code.UNDETERMINED),
    Trait.OF_THE_PAST: (
        *(Code.PREEMPTED, Code.UNKNOWN_ANNOTATION, Code.NOT_INTERRUPTIBLE, Code.TIME_LIMIT_NEAR),
        Code.SPARES_LACKING,
    ),
}
_TRAITS_OF = {code: sum(trait.value for trait, codes in _TRAITS.items() if code in codes) for code in Code}
_CODES = frozenset(Code)

# Evidence that nearly every reason carries.
NODES_WOULD_NOT_HELP = {"moreNodesWouldHelp": False}
NODES_WOULD_HELP = {"moreNodesWouldHelp": True}
OF_THE_START = ("startsBy", "startsAbout", "endUnknown", "startUnknown", "neverEnds", "afterTheTurnOf")


@dataclass(frozen=True, slots=True)
class Reason:
    """`text` goes to the scheduler, which retries a pod whenever it changes: keep moving numbers in `evidence`."""

    code: Code
    text: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    remedy: str = ""
    cause: "Reason | None" = field(default=None, compare=False)  # what lies behind it, as behind a degraded gang's wait

    def has(self, traits: Trait) -> bool:
        """Whether it has any of them."""
        return bool(_TRAITS_OF[self.code] & traits.value)

    @property
    def underlying(self) -> "Reason":
        return self.cause or self

    @property
    def more_nodes_would_help(self) -> bool:
        return bool(self.evidence.get("moreNodesWouldHelp"))

    @property
    def message(self) -> str:
        # The scheduler uses the text as a printf format.
        return f"{self.code}: {self.text}".replace("%", " percent")

    def noting(self, **evidence: Any) -> "Reason":
        return Reason(self.code, self.text, {**self.evidence, **evidence}, self.remedy, self.cause)

    def said_after(self, subject: str) -> str:
        """Its text, for the second half of a sentence that has named the subject."""
        if self.text.startswith(f"{subject} "):
            return f"it{self.text.removeprefix(subject)}"
        return self.text.removeprefix(f"{subject}: ")

    def about(self, old: str, subject: str, member: str = "") -> "Reason":
        """The same, said of like work."""
        text, evidence = self.text.replace(old, subject, 1), self.evidence
        if member and "member" in evidence:
            text = text.replace(f"(member {evidence['member']})", f"(member {member})")
            evidence = {**evidence, "member": member}
        return Reason(self.code, text, evidence, self.remedy, self.cause)

    def caused_by(self, cause: "Reason") -> "Reason":
        return Reason(self.code, self.text, {**self.evidence, "cause": cause.code}, self.remedy, cause)

    def as_json(self) -> dict[str, Any]:
        return {
            "code": self.code.value,
            "text": self.text,
            "evidence": dict(self.evidence),
            "remedy": self.remedy,
        }


def quotes_a_reason(message: str) -> bool:
    """Whether a scheduler's message passes on a refusal of ours."""
    return any(word in _CODES for word in re.findall(r"(\w+): ", message))


def some_of(names: Iterable[str], most: int = 3) -> str:
    ordered = sorted(names)
    shown = ", ".join(ordered[:most])
    return f"{shown} and {len(ordered) - most} more" if len(ordered) > most else shown


UNPREPARED = "Wait. If this lasts, `kubectl describe` on that claim shows what its driver says."
