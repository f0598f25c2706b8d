"""A reservation or a maintenance in words, for `reserve` and `reservations`."""

from extender.cli.printing import say
from extender.cli.times import shown
from extender.objects.kinds import Raw

_MOST_PODS = 20


def title(entry: Raw) -> str:
    return f"{entry['kind']} {entry['name']}"


def print_pods_in_the_way(entry: Raw, *, err: bool = False) -> None:
    pods = (entry["inTheWay"] or [])[:_MOST_PODS]
    for pod in pods:
        end = f"may run until {shown(pod['endsAt'])}" if pod["endsAt"] else "has no time limit"
        say(f"{pod['namespace']}/{pod['name']} on {pod['node']} {end}", indent=2, err=err)
    if (more := (entry["inTheWayCount"] or 0) - len(pods)) > 0:
        say(f"and {more} more", indent=2, err=err)
