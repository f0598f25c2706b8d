"""Each team's use, share, borrowed room and waiting work as plain data. It only reads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

from extender.engine.engine import Engine
from extender.engine.reports.device_order import device_order
from extender.gangs.gang import Gang
from extender.objects.quantity import Bill, for_people, total
from extender.teams.division import fair_shares
from extender.teams.shares import Shares
from extender.teams.team import lineage

_PODS_BETWEEN_PAUSES = 500
_NOTICEABLE = 0.0005  # a team whose recent share is less, and that has nothing else to show, gets no row


@dataclass(slots=True)
class _Waiting:
    requests: Counter[Bill] = field(default_factory=Counter)
    gangs: set[Gang] = field(default_factory=set)
    since: float = inf

    def add(self, other: "_Waiting") -> None:
        self.requests.update(other.requests)
        self.gangs |= other.gangs
        self.since = min(self.since, other.since)

    def amounts(self) -> dict[str, float]:
        return total(self.requests.items())


def team_reports(engine: Engine) -> Iterator[dict[str, Any] | None]:
    """Smallest load first, and children after their parent. None is no row, but a chance to pause."""
    if not engine.active:
        return
    parts, shares, teams = engine.parts, engine.parts.shares, engine.parts.shares.teams
    own: defaultdict[str, _Waiting] = defaultdict(_Waiting)
    for number, pod in enumerate(list(parts.cluster.pods.values())):
        if not number % _PODS_BETWEEN_PAUSES:
            yield None
        if pod.pending and parts.gangs.is_ours(pod) and not parts.cluster.ledger.node_of(pod.uid):
            waiting = own[teams.team_of(pod)]
            waiting.requests[pod.bill(with_parts=True)] += 1
            waiting.since = min(waiting.since, pod.created or inf)
            if gang := parts.gangs.of(pod.uid):
                waiting.gangs.add(gang)

    waits: defaultdict[str, _Waiting] = defaultdict(_Waiting)
    for team, waiting in own.items():
        for level in lineage(teams, team):
            waits[level].add(waiting)
    asked = {team: waiting.amounts() for team, waiting in own.items()}
    declared = set(teams.declared())
    names, fair = {*declared, *shares.known_teams(), *waits}, {}
    for resource, capacity in shares.capacities().items():
        yield None
        fair[resource] = fair_shares(teams, resource, capacity, _own_demands(shares, resource, names, asked))

    places = {}
    for team in names:
        yield None
        places[team] = list(zip(shares.load(team), reversed(list(lineage(teams, team))), strict=True))
    for team in sorted(names, key=places.__getitem__):
        row = _row(shares, team, waits.get(team) or _Waiting(), fair, parts.timers.now(), has_quota=team in declared)
        yield row if row["quota"] or row["share"] or row["waitingPods"] or row["recentShare"] >= _NOTICEABLE else None


def why_overtaken(engine: Engine, gang: Gang, ahead: Iterable[Gang]) -> dict[str, str]:
    """Evidence for a place in the queue that priority and age do not explain, from the first younger gang ahead."""
    if not (engine.parts.queue.has_several_teams and gang.members.waiting):
        return {}
    shares, before = engine.parts.shares, set[str]()
    own = _path(shares, gang)
    for other in (each for each in ahead if each.members.waiting):
        path = _path(shares, other)
        # Two teams are compared where their lines part.
        level = next((at for at, (a, b) in enumerate(zip(own, path, strict=False)) if a != b), None)
        if level is not None and other.rank < gang.rank:
            why = _why_first(shares, path[level], own[level], has_had_turns=own[level] in before)
            return {"fairOrder": why} if why else {}
        before.update(path)
    return {}


def _path(shares: Shares, gang: Gang) -> list[str]:
    return list(lineage(shares.teams, shares.team_of(next(iter(gang.members.waiting.values())))))[::-1]


def _why_first(shares: Shares, other: str, own: str, *, has_had_turns: bool) -> str:
    """Shares are quoted only where they are what decides."""
    theirs, ours = shares.load(other)[-1], shares.load(own)[-1]
    if theirs >= ours:
        return f"teams take turns, and the gangs of {own} that are ahead count as started" * has_had_turns
    lead = f"younger gangs of {other} go first while it"
    if theirs < 0:
        return f"{lead} is {'further ' * (ours < 0)}below its min" + f" than {own}" * (ours < 0)
    a, b = shares.teams.terms_of(own), shares.teams.terms_of(other)
    if a.min or b.min or a.weight != b.weight or sum(shares.dominant(other)) >= sum(shares.dominant(own)):
        return f"{lead} uses less than {own}, going by present and recent use above min, and by weight"
    figures = ("{} has {:.0%} now and {:.1%} of late".format(team, *shares.dominant(team)) for team in (own, other))
    return f"{lead} has the smaller share, now and of late together; {', '.join(figures)}"


def _own_demands(
    shares: Shares, resource: str, names: set[str], asked: Mapping[str, Mapping[str, float]]
) -> dict[str, int]:
    demands = defaultdict[str, float](int, {team: asked.get(team, {}).get(resource, 0) for team in names})
    for team in names:
        running = shares.use(team, resource).running
        demands[team] += running
        if parent := shares.parent_of(team):
            demands[parent] -= running
    return {team: max(ceil(for_people(demand)), 0) for team, demand in demands.items()}


def _row(
    shares: Shares, team: str, waiting: _Waiting, fair: Mapping[str, Mapping[str, int]], now: float, *, has_quota: bool
) -> dict[str, Any]:
    terms, capacities, asked = shares.teams.terms_of(team), shares.capacities(), waiting.amounts()
    uses = {resource: shares.use(team, resource) for resource in capacities}
    named = {*terms.min, *terms.max}
    wanted = (resource for resource, use in uses.items() if use.running or asked.get(resource))
    resources = {}
    for resource in sorted(named.union(wanted), key=lambda name: (device_order(name), "/" not in name, name)):
        used = uses[resource].running if resource in uses else shares.teams.used_by(team, resource)
        share = fair.get(resource, {}).get(team)
        governed = has_quota and (resource in terms.min or (not terms.min and resource in shares.teams.resources))
        assured = terms.min.get(resource, 0) if governed else share
        figures = {
            "used": used,
            "waiting": asked.get(resource, 0),
            "fairShare": share,
            "borrowed": None if assured is None else max(used - assured, 0),
            "min": assured if governed else None,
            "max": terms.max.get(resource),
            "keep": terms.keep.get(resource),
            "capacity": capacities.get(resource),
        }
        resources[resource] = {key: figure and for_people(figure) for key, figure in figures.items()}
    present, recent = shares.dominant(team)
    return {
        "name": team,
        "quota": has_quota,
        "parent": terms.parent or None,
        "weight": terms.weight,
        "share": round(present, 6),
        "recentShare": round(recent, 6),
        "resources": resources,
        "waitingGangs": len(waiting.gangs),
        "waitingPods": waiting.requests.total(),
        "waitingSeconds": round(max(0, now - waiting.since), 1) if waiting.since < inf else None,
    }
