"""The annotations and the scheduling gate that Gangway defines. These names are public."""

import difflib
from collections.abc import Iterable
from functools import lru_cache

from extender.objects.reasons import Code, Reason

PREFIX = "gangway.dev/"
MISTAKEN_PREFIXES = ("gangway.io/", "gangway.sh/", "gangway.k8s.io/", "gangway/", "Gangway.dev/")

# Set by users.
STRATEGY = PREFIX + "strategy"
MIN_MEMBER = PREFIX + "min-member"
TIMEOUT = PREFIX + "timeout"
REQUIRED_TOPOLOGY = PREFIX + "required-topology"
PREFERRED_TOPOLOGY = PREFIX + "preferred-topology"
RELEASE = PREFIX + "release"
GROUP = PREFIX + "group"
ROLE = PREFIX + "role"
ROLE_MIN_MEMBER = PREFIX + "role-min-member"
TOPOLOGY_PER = PREFIX + "topology-per"
SEGMENT_SIZE = PREFIX + "segment-size"
SEGMENT_TOPOLOGY = PREFIX + "segment-topology"
ON_DEGRADED = PREFIX + "on-degraded"
PROTECT = PREFIX + "protect"
EXPECTED_DURATION = PREFIX + "expected-duration"
TIME_LIMIT = PREFIX + "time-limit"
INTERRUPTIBLE = PREFIX + "interruptible"
SPARES = PREFIX + "spares"
LAST_CHECKPOINT = PREFIX + "last-checkpoint"
READ_AS_LABELS = frozenset((MIN_MEMBER, TIMEOUT, GROUP, ROLE, ROLE_MIN_MEMBER))
READ = READ_AS_LABELS | {
    STRATEGY,
    REQUIRED_TOPOLOGY,
    PREFERRED_TOPOLOGY,
    TOPOLOGY_PER,
    SEGMENT_SIZE,
    SEGMENT_TOPOLOGY,
    RELEASE,
    ON_DEGRADED,
    EXPECTED_DURATION,
    TIME_LIMIT,
    INTERRUPTIBLE,
    PROTECT,
    SPARES,
    LAST_CHECKPOINT,
}
GATE = PREFIX + "gang"

# Set on ResourceClaims, by Kubernetes.
POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"

# Set on quotas, by administrators.
QUOTA_PARENT = PREFIX + "parent"
QUOTA_WEIGHT = PREFIX + "weight"
QUOTA_KEEP = PREFIX + "keep"
QUOTA_NAMESPACES = PREFIX + "namespaces"
QUOTA_RECLAIM = PREFIX + "reclaim"
QUOTA_DEFAULT_TIME_LIMIT = PREFIX + "default-time-limit"
QUOTA_MAX_TIME_LIMIT = PREFIX + "max-time-limit"
OF_A_QUOTA = frozenset(
    (
        QUOTA_RECLAIM,
        QUOTA_PARENT,
        QUOTA_WEIGHT,
        QUOTA_KEEP,
        QUOTA_NAMESPACES,
        QUOTA_DEFAULT_TIME_LIMIT,
        QUOTA_MAX_TIME_LIMIT,
    )
)

# Set by other projects.
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_TASK = "volcano.sh/task-spec"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
VOLCANO_PREEMPTABLE = "volcano.sh/preemptable"
KOORDINATOR_QUOTA = "quota.scheduling.koordinator.sh/"
KOORDINATOR_QUOTA_NAME = KOORDINATOR_QUOTA + "name"
NOT_PREEMPTIBLE = (
    (KOORDINATOR_QUOTA + "preemptible", "false"),
    ("kai.scheduler/preemptibility", "non-preemptible"),
)
SIGS_GROUP = "pod-group.scheduling.sigs.k8s.io"
X_K8S_GROUP = "pod-group.scheduling.x-k8s.io"
KOORDINATOR = "gang.scheduling.koordinator.sh/"
COSCHEDULING_NAMES = (SIGS_GROUP, f"{SIGS_GROUP}/name", f"{X_K8S_GROUP}/name", f"{KOORDINATOR}name")
KUEUE_POD_SET = "kueue.x-k8s.io/podset-"
KUEUE_REQUIRED, KUEUE_PREFERRED = (f"{KUEUE_POD_SET}{how}-topology" for how in ("required", "preferred"))
KUEUE_GROUP = KUEUE_POD_SET + "group-name"
KUEUE_SLICE_LEVEL = KUEUE_POD_SET + "slice-required-topology"
KUEUE_SLICE_SIZE = KUEUE_POD_SET + "slice-size"
KUEUE_SLICES = KUEUE_SLICE_LEVEL + "-constraints"
KAI_REQUIRED, KAI_PREFERRED, KAI_SEGMENT_REQUIRED, KAI_SEGMENT_PREFERRED = (
    f"kai.scheduler/{of}topology-{how}-placement" for of in ("", "segment-") for how in ("required", "preferred")
)
KAI_SEGMENT_SIZE = "kai.scheduler/segment-size"
OF_KAI = (KAI_REQUIRED, KAI_PREFERRED, KAI_SEGMENT_SIZE, KAI_SEGMENT_REQUIRED, KAI_SEGMENT_PREFERRED)
GATHER = KOORDINATOR + "network-topology-spec"
OF_TOPOLOGY = frozenset((REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, TOPOLOGY_PER, SEGMENT_SIZE, SEGMENT_TOPOLOGY)).union(
    (KUEUE_REQUIRED, KUEUE_PREFERRED, KUEUE_GROUP, KUEUE_SLICE_LEVEL, KUEUE_SLICE_SIZE, KUEUE_SLICES), OF_KAI, (GATHER,)
)
KUEUE_TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"  # a label of the workload
JOB_SET = "jobset.sigs.k8s.io/"
JOB_SET_EXCLUSIVE = f"alpha.{JOB_SET}exclusive-topology"
JOB_SET_LABELS_NODES = f"alpha.{JOB_SET}node-selector"
LEADER_WORKER_SET = "leaderworkerset.sigs.k8s.io/"
LEADER_WORKER_SET_SIZE = LEADER_WORKER_SET + "size"
LEADER_WORKER_SET_EXCLUSIVE = LEADER_WORKER_SET + "exclusive-topology"
KARPENTER_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DO_NOT_DISRUPT = {KARPENTER_DO_NOT_DISRUPT: "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
CONSUMES_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
CONSUMES_REQUEST_BETA = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
PROVISIONING_CLASS = "autoscaling.x-k8s.io/provisioning-class-name"
ROLE_KEYS = (ROLE, VOLCANO_TASK, *COSCHEDULING_NAMES)  # each gang in a group of Koordinator's is a role

# Written by Gangway.
STARTED = PREFIX + "started"
REASON = PREFIX + "reason"
VICTIMS = PREFIX + "victims"
COMMIT = PREFIX + "commit"
WAKE = PREFIX + "wake"
NOMINATED = PREFIX + "nominated"
WRITTEN = frozenset((STARTED, REASON, VICTIMS, COMMIT, WAKE, NOMINATED))
# The gate's policy writes the first on the pods that it gates, and reads the second on its switch.
GATED_BY = PREFIX + "gated-by"
GATED_NAMESPACES = PREFIX + "gated-namespaces"
MARKS = WRITTEN | {GATED_BY}  # they record what was done to a pod, and ask for nothing
# On the ProvisioningRequests and PodTemplates that Gangway makes: a label, and two annotations.
FOR_GANG = PREFIX + "for-gang"
FOR_MEMBERS = PREFIX + "for-members"
FOR_DOMAIN = PREFIX + "for-domain"
# Pod conditions. Unlike annotations they are no tenant's input: the standard roles may not write a pod's status.
EVICTED_GANGS = PREFIX + "EvictedGangs"
STARTED_INTERRUPTIBLE = PREFIX + "Interruptible"
CLAIM = PREFIX + "Claim"
SPARE_NODES = PREFIX + "Spares"
CONDITIONS = (EVICTED_GANGS, STARTED_INTERRUPTIBLE, CLAIM, SPARE_NODES)

# Of a pod's annotations only these are kept. Others can be large, and can hold secrets.
KEPT_PREFIXES = (
    PREFIX,
    *MISTAKEN_PREFIXES,
    "scheduling.k8s.io/group-",
    "scheduling.volcano.sh/",
    VOLCANO_TASK,
    VOLCANO_PREEMPTABLE,
    KOORDINATOR,
    KOORDINATOR_QUOTA,
    JOB_SET_EXCLUSIVE,
    JOB_SET_LABELS_NODES,
    LEADER_WORKER_SET_SIZE,
    LEADER_WORKER_SET_EXCLUSIVE,
    "kueue.x-k8s.io/",
    *OF_KAI,
    "kubernetes.io/config.mirror",
    *DO_NOT_DISRUPT,
    CONSUMES_REQUEST,
    CONSUMES_REQUEST_BETA,
)

_MOST_WARNINGS = 5  # one object can have thousands of keys


def means_all(size: str) -> bool:
    return size.strip().lower() == "all"


def is_a_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= 9


def unknown_keys(keys: Iterable[str], *, as_labels: bool = False) -> list[Reason]:
    """A warning for each key that is meant for us and has no effect. The text does not name the object."""
    known = READ_AS_LABELS if as_labels else READ | MARKS
    unknown = sorted(key for key in keys if (key.startswith(PREFIX) and key not in known) or _has_mistaken_prefix(key))
    return [_warning(key) for key in unknown[:_MOST_WARNINGS]]


def _has_mistaken_prefix(key: str) -> bool:
    return key.startswith(MISTAKEN_PREFIXES) and PREFIX + key.partition("/")[2] in READ


@lru_cache(maxsize=256)
def _warning(key: str) -> Reason:
    if key in READ | MARKS:
        text = f"{key} has no effect as a label"
        return Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key, "nearest": key}, "Make it an annotation.")
    if key == GATE:
        text = f"{key} is a scheduling gate, and has no effect as an annotation or label"
        remedy = f"Move it to spec.schedulingGates, or set {MIN_MEMBER} to make a gang."
        return Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key, "nearest": MIN_MEMBER}, remedy)
    # The prefix is left out, because with it every key is much like every other.
    names, typed = [each.removeprefix(PREFIX) for each in READ], key.partition("/")[2].lower()[:64]
    with_a_word = [name for name in names if set(name.split("-")) & set(typed.split("-"))]
    nearest = PREFIX + difflib.get_close_matches(typed, with_a_word or names, n=1, cutoff=0)[0]
    return Reason(
        Code.UNKNOWN_ANNOTATION,
        f"Gangway does not know {key[:80]} and ignores it; the nearest known key is {nearest}",
        {"key": key[:80], "nearest": nearest},
        "Correct the key, or remove it.",
    )
