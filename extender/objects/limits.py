"""What one object may ask of Gangway. Each is far above real use, and docs/limits.md lists them all."""

TERMS_OF_A_POD = 100  # of affinity, anti-affinity and spread
NODE_REQUIREMENTS_OF_A_POD = 1000  # selector entries, node affinity expressions and tolerations
PORTS_AND_VOLUMES_OF_A_POD = 256
RESOURCE_NAMES = 64  # of a pod, or of minResources
RESOURCE_CLAIMS_OF_A_POD = 64
MEMBERS = 20_000
ROLES = 64  # that have a minimum
SHAPES_OF_A_GANG = 2048
TERMS_OF_A_GANG = 512
SLOTS_AHEAD = 2000  # in one namespace, for members that do not exist yet
DEVICE_SELECTORS = 256  # different ones, in the pending pods of the whole cluster


def excess(count: int, limit: int, things: str) -> str:
    """Empty within the limit; past it, the words to follow "it has"."""
    return f"{count} {things}, and Gangway's limit is {limit}" if count > limit else ""
