"""The annotations and the scheduling gate that Gangway defines. These names are public."""

PREFIX = "gangway.dev/"

# Set by users.
STRATEGY = PREFIX + "strategy"
MIN_MEMBER = PREFIX + "min-member"
TIMEOUT = PREFIX + "timeout"
REQUIRED_TOPOLOGY = PREFIX + "required-topology"
PREFERRED_TOPOLOGY = PREFIX + "preferred-topology"
RELEASE = PREFIX + "release"
GATE = PREFIX + "gang"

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
    "gang.scheduling.koordinator.sh/",
    "kueue.x-k8s.io/",
    "kubernetes.io/config.mirror",
)
