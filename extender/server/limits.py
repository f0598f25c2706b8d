"""What one call may carry. Parsed JSON takes up to forty times the room of its text, so values are counted first."""

from extender.objects.schema import FieldError

LARGEST_BODY = 128 << 20  # 5,000 whole Node objects of 26 KB each
DEEPEST_NESTING = 254  # what orjson can write, and whole Node objects are written back
MOST_NODES = 100_000
MOST_POD_VALUES = 200_000

# Kubernetes' objects have a value for every 15 to 40 bytes. Only a small body may be much denser.
VALUES_IN_ANY_BODY = 500_000
BYTES_PER_FURTHER_VALUE = 10
MOST_VALUES = 6_000_000


class TooLarge(FieldError):
    """A call is past one of the limits, and the message names it."""


def check_body(body: bytes) -> None:
    allowed = min(VALUES_IN_ANY_BODY + len(body) // BYTES_PER_FURTHER_VALUE, MOST_VALUES)
    if _has_more_values(body, allowed):
        raise TooLarge(
            f"the body has more than {allowed:,} JSON values; the limit is {VALUES_IN_ANY_BODY:,} "
            f"plus one for every {BYTES_PER_FURTHER_VALUE} bytes, up to {MOST_VALUES:,}"
        )


def check_pod(pod_json: bytes) -> None:
    if _has_more_values(pod_json, MOST_POD_VALUES):
        raise TooLarge(f"has more than {MOST_POD_VALUES:,} JSON values", "Pod")


def check_nodes(nodes: object, field: str) -> None:
    if isinstance(nodes, list | dict) and len(nodes) > MOST_NODES:
        raise TooLarge(f"has more than {MOST_NODES:,} nodes", field)


def _has_more_values(text: bytes, limit: int) -> bool:
    """Each inner value follows a comma or an opening bracket. Those inside strings count too, which saves parsing."""
    return len(text) > limit and sum(map(text.count, (b",", b"[", b"{"))) > limit
