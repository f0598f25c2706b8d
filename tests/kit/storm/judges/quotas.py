"""The arithmetic of ElasticQuotas, as the manual tells it. A team is a namespace."""

from collections import Counter, defaultdict
from datetime import datetime

from extender.memory.objects import GPU
from extender.simulate.scheduler import START
from tests.kit.dra.costs import cost_of, is_published
from tests.kit.dra.objects import GPUS
from tests.kit.dra.world import is_modelled, owner_of
from tests.kit.reference.objects import annotations_of, dig, labels_of, name_of, namespace_of, quantity
from tests.kit.reference.world import gpus_of, group_of, is_live, takes_room, uid_of

INDEX = "batch.kubernetes.io/job-completion-index"
DRA_GPU = f"dra/{GPUS}"


def _amounts(given):
    return {name: quantity(amount) for name, amount in (given or {}).items()}


def _parents_in(raws):
    return {namespace_of(raw): annotations_of(raw).get("gangway.dev/parent", "").partition("/")[0] for raw in raws}


def _path(parents, team):
    return [team, *_path(parents, parents[team])] if team in parents else []


def levels_among(raws, team):
    return _path(_parents_in(raws), team)


def _stays(raw):
    """A pod that is deleted with a grace period of weeks goes on using its quota."""
    return is_live(raw) or datetime.fromisoformat(raw["metadata"]["deletionTimestamp"]).timestamp() > START + 7 * 86400


class Quotas:
    def __init__(self, raws, world):
        self._world = world
        self.least = {namespace_of(raw): _amounts(raw["spec"].get("min")) for raw in raws}
        self.most = {namespace_of(raw): _amounts(raw["spec"].get("max")) for raw in raws}
        self._parents = _parents_in(raws)
        served = any("extendedResourceName" in raw["spec"] for raw in world.all("DeviceClass"))
        self._by_claims = GPU if served else DRA_GPU

    def levels(self, team):
        return _path(self._parents, team)

    def _claims(self, raw):
        return list(filter(None, self._world.claims_of(raw))) if raw["spec"].get("resourceClaims") else []

    def asks(self, pods, host=None):
        """A claim that pods share counts once."""
        total = Counter()
        for raw in pods:
            total.update(
                {GPU: gpus_of(raw), "cpu": quantity(raw["spec"]["containers"][0]["resources"]["requests"]["cpu"])}
            )
        for claim in {uid_of(claim): claim for raw in pods for claim in self._claims(raw)}.values():
            for name, cards in cost_of(claim, self._world, host).items():
                total[self._by_claims if name == GPUS else f"dra/{name}"] += cards
        return +total

    @property
    def are_exact(self):
        """The manual does not say which pod a shared claim counts for, or what one that is not modelled counts."""
        claims = (
            claim for raw in self._world.all("Pod") if self.levels(namespace_of(raw)) for claim in self._claims(raw)
        )
        return all(owner_of(claim) and is_modelled(claim) and is_published(claim, self._world) for claim in claims)

    def pods(self, level, *, leaving):
        bound = (raw for raw in self._world.all("Pod") if takes_room(raw) and (leaving or _stays(raw)))
        return [raw for raw in bound if level in self.levels(namespace_of(raw))]

    def exceeded_by(self, pods, host=None):
        """The first level whose max these pods of one team would exceed."""
        wanted = self.asks(pods)
        for level in self.levels(namespace_of(pods[0])):
            used = self.asks([*self.pods(level, leaving=True), *pods], host)
            if any(used[name] > most for name, most in self.most[level].items() if wanted[name]):
                return level
        return None

    def is_within_min(self, level, pods, *, leaving=False):
        used, wanted = self.asks([*self.pods(level, leaving=leaving), *pods]), self.asks(pods)
        return all(used[name] <= least for name, least in self.least[level].items() if wanted[name])

    def borrows(self, level, resource):
        return self.asks(self.pods(level, leaving=False))[resource] > self.least[level].get(resource, 0)

    def stays_at_min(self, level, victims):
        lost = self.asks(victims)
        left = self.asks(self.pods(level, leaving=False)) - lost
        return all(left[name] >= least for name, least in self.least[level].items() if lost[name])

    def borrowed_until_the_last(self, level, victims):
        """Only what cannot be divided, a pod, a segment or a whole gang, may take it below its min."""
        staying, units = self.pods(level, leaving=False), defaultdict(list)
        uids = set(map(uid_of, victims))
        for raw in victims:
            whole = group_of(raw) and all(uid_of(each) in uids for each in staying if group_of(each) == group_of(raw))
            rank = labels_of(raw).get(INDEX)  # only members of segments have one, and those are pairs
            units[group_of(raw) if whole else (group_of(raw), int(rank) // 2) if rank else name_of(raw)].append(raw)
        left = self.asks(staying) - self.asks(victims)
        befores = (left + self.asks(unit) for unit in units.values())
        return any(before[name] > least for before in befores for name, least in self.least[level].items())

    def shown_wrongly(self, raw):
        """What the quota's status says, if that is not what its pods have."""
        used, shown = self.asks(self.pods(namespace_of(raw), leaving=True)), dig(raw, "status", "used") or {}
        wrong = any(quantity(shown.get(name, 0)) != used[name] for name in raw["spec"].get("min", ()))
        return f"{shown}, not {dict(used)}" if wrong else None
