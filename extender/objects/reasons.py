"""Why something waits. The codes are public, and docs/reason-codes.md lists them all."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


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
    DEVICES_STRANDED = "DevicesStranded"
    DEVICE_ALLOCATED_TWICE = "DeviceAllocatedTwice"
    DEVICE_SHARING_BUG = "DeviceSharingBug"


_CODES = frozenset(Code)

# Evidence that nearly every reason carries.
NODES_WOULD_NOT_HELP = {"moreNodesWouldHelp": False}
NODES_WOULD_HELP = {"moreNodesWouldHelp": True}
OF_THE_START = ("startsBy", "startsAbout", "endUnknown")  # a reason has at most one of these


@dataclass(frozen=True, slots=True)
class Reason:
    """`text` goes to the scheduler, which retries a pod whenever it changes: keep moving numbers in `evidence`."""

    code: Code
    text: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    remedy: str = ""

    @property
    def message(self) -> str:
        # The scheduler uses the text as a printf format.
        return f"{self.code}: {self.text}".replace("%", " percent")

    def noting(self, **evidence: Any) -> "Reason":
        return Reason(self.code, self.text, {**self.evidence, **evidence}, self.remedy)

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
