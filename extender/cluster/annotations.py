"""The annotations and the scheduling gate that Gangway defines. These names are public."""

import difflib
from collections.abc import Iterable
from functools import lru_cache

from extender.cluster.reasons import Code, Reason

PREFIX = "gangway.dev/"

# Set by users.
STRATEGY = PREFIX + "strategy"
MIN_MEMBER = PREFIX + "min-member"
TIMEOUT = PREFIX + "timeout"
REQUIRED_TOPOLOGY = PREFIX + "required-topology"
PREFERRED_TOPOLOGY = PREFIX + "preferred-topology"
RELEASE = PREFIX + "release"
ROLE = PREFIX + "role"
ON_DEGRADED = PREFIX + "on-degraded"
READ_AS_LABELS = frozenset((MIN_MEMBER, TIMEOUT, ROLE))
READ = READ_AS_LABELS | {STRATEGY, REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, RELEASE, ON_DEGRADED}
GATE = PREFIX + "gang"

VOLCANO_TASK = "volcano.sh/task-spec"
ROLE_KEYS = (ROLE, VOLCANO_TASK)

# Written by Gangway.
STARTED = PREFIX + "started"
REASON = PREFIX + "reason"
VICTIMS = PREFIX + "victims"
COMMIT = PREFIX + "commit"
WAKE = PREFIX + "wake"
NOMINATED = PREFIX + "nominated"
WRITTEN = frozenset((STARTED, REASON, VICTIMS, COMMIT, WAKE, NOMINATED))

# Of a pod's annotations only these are kept. Others can be large, and can hold secrets.
KEPT_PREFIXES = (
    PREFIX,
    "scheduling.k8s.io/group-",
    "scheduling.volcano.sh/",
    VOLCANO_TASK,
    "gang.scheduling.koordinator.sh/",
    "kueue.x-k8s.io/",
    "kubernetes.io/config.mirror",
)

_MOST_WARNINGS = 5  # one object can have thousands of keys


def unknown_keys(keys: Iterable[str], *, as_labels: bool = False) -> list[Reason]:
    """A warning for each key under our prefix that has no effect. The text does not name the object."""
    known = READ_AS_LABELS if as_labels else READ | WRITTEN
    unknown = sorted(key for key in keys if key.startswith(PREFIX) and key not in known)
    return [_warning(key) for key in unknown[:_MOST_WARNINGS]]


@lru_cache(maxsize=256)
def _warning(key: str) -> Reason:
    if key in READ | WRITTEN:
        text = f"{key} has no effect as a label"
        return Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key, "nearest": key}, "Make it an annotation.")
    if key == GATE:
        text = f"{key} is a scheduling gate, and has no effect as an annotation or label"
        remedy = f"Move it to spec.schedulingGates, or set {MIN_MEMBER} to make a gang."
        return Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key, "nearest": MIN_MEMBER}, remedy)
    # The prefix is left out, because with it every key is much like every other.
    names = [each.removeprefix(PREFIX) for each in READ]
    nearest = PREFIX + difflib.get_close_matches(key.removeprefix(PREFIX).lower()[:64], names, n=1, cutoff=0)[0]
    return Reason(
        Code.UNKNOWN_ANNOTATION,
        f"Gangway does not know {key[:80]} and ignores it; the nearest known key is {nearest}",
        {"key": key[:80], "nearest": nearest},
        "Correct the key, or remove it.",
    )
