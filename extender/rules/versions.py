"""Where the scheduler's filters differ by the minor version of Kubernetes.

Gangway does not know the patch release. Where one changes a filter, the rule takes a side and also gives a doubt.
"""

from extender.cluster.state import Cluster

# A bound volume's hostnames are taken for the only nodes that reach it. Patch releases of 1.29 to 1.31 mend that.
HOSTNAMES_NARROW_UNTIL, HOSTNAMES_MAY_NARROW_UNTIL = 29, 31
ATTACHMENTS_COUNT_FROM = 32
SIDECAR_PORTS_COUNT_FROM = 33  # from one of its patch releases
# A regression, kubernetes/kubernetes#141526: a pending pod's namespace selector is also tried on no labels at all.
NAMESPACE_LABELS_OVERLOOKED_FROM = 34
FEATURES_COUNT_FROM, FEATURES_MAY_COUNT_FROM = 36, 35  # by default, and behind a feature gate
DRIVERS_MAY_BE_REQUIRED_FROM = 35
TAINT_RULES_FROM = 36  # in a version of their API that is read

# Pods that were refused for a nominated pod's room are not tried again when the nomination ends, and no wake helps.
SLEEP_THROUGH_A_WITHDRAWAL = (32, 33)

SHARES_SPREAD_FROM = 35  # before that, the scheduler never tries a second device for a share
NEWEST_TESTED = 36  # behind a real control plane


def minor(cluster: Cluster) -> int:
    return cluster.minor or NEWEST_TESTED
