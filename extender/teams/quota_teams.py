"""Each quota is a team, and so is each namespace whose pods have none."""

from collections.abc import Collection, Iterable

from extender.objects.pods import Pod
from extender.quotas.accounts import QuotaAccounts
from extender.quotas.tree import MODEL_MARK
from extender.teams.team import NO_TERMS, Terms


class QuotaTeams:
    """Order refuses and evicts nothing, so quotas give it their terms also while they are only reported."""

    def __init__(self, quotas: QuotaAccounts) -> None:
        self._quotas = quotas
        self._terms: tuple[int, dict[str, Terms]] = (-1, {})

    @property
    def version(self) -> int:
        return self._quotas.version

    @property
    def resources(self) -> Collection[str]:
        return [name for name in self._quotas.tree.governed if MODEL_MARK not in name] if self._quotas.active else ()

    def team_of(self, pod: Pod) -> str:
        quota = self._quotas.of(pod)
        return quota.name if quota else pod.namespace

    def terms_of(self, team: str) -> Terms:
        quotas = self._quotas
        if not (quotas.active and (path := quotas.tree.path(team))):
            return NO_TERMS
        if self._terms[0] != quotas.version:
            self._terms = (quotas.version, {})
        known, quota = self._terms[1], path[0]
        if team not in known:
            known[team] = Terms(quotas.tree.parent(team), quota.weight, quota.weights, quota.min, quota.max, quota.keep)
        return known[team]

    def declared(self) -> Iterable[str]:
        return self._quotas.directory.objects if self._quotas.active else ()

    def used_by(self, team: str, resource: str) -> float:
        path = self._quotas.tree.path(team) if self._quotas.active else ()
        return self._quotas.bound.of(path[0], resource) if path else 0
