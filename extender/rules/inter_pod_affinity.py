"""InterPodAffinity, as two rules: required affinity, and required anti-affinity in both directions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, product

import numpy as np

from extender.cluster.scenario import Occupants, Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Ints, Mask
from extender.objects.constraints import misread
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import ADD_NODES, any_of, by_administrator, by_owner
from extender.objects.selectors import PodTerm
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal
from extender.rules.apart import Mark, Repulsion
from extender.rules.base import Relation, Rule
from extender.rules.spelling import selected_labels
from extender.rules.versions import NAMESPACE_LABELS_OVERLOOKED_FROM, minor

_OWN_REMEDY = any_of(ADD_NODES, by_owner("make the anti-affinity preferred"))
_REPELLED = Reason(
    Code.POD_ANTI_AFFINITY,
    "another pod's required anti-affinity keeps this one away",
    remedy=any_of(ADD_NODES, by_administrator("have that pod's anti-affinity made preferred")),
)
_UNREAD = "a namespace selector, and namespaces cannot be read"
_MISREAD = "a negative namespace selector, which some patch releases of this scheduler misread"

_Terms = tuple[PodTerm, ...]


class PodAntiAffinity(Repulsion):
    among_members = Reason(
        Code.POD_ANTI_AFFINITY,
        "required anti-affinity keeps members apart, and too few nodes are left",
        remedy=_OWN_REMEDY,
    )

    def crowds(self, shape: Shape, scenario: Scenario) -> Iterator[tuple[Occupants, str, Reason]]:
        # A term is passed over if no node has its label: it cannot repel, and anyone can make such terms up.
        labelled = scenario.nodes.label_keys
        for term in _as_read(shape.constraints.anti_affinity, scenario.cluster):
            if term.topology_key in labelled:
                yield scenario.selected_by((term,)), term.topology_key, _keeps_away(term)
        by_key: defaultdict[str, set[PodTerm]] = defaultdict(set)
        for term in scenario.terms_against(shape.pod):
            if term.topology_key in labelled and scenario.cluster.namespaces.covers(term, shape.pod.namespace):
                by_key[term.topology_key].add(term)
        yield from ((scenario.with_anti_affinity(frozenset(by_key[key])), key, _REPELLED) for key in sorted(by_key))

    def marks(self, shape: Shape, demand: Demand, cluster: Cluster) -> tuple[set[Mark], set[Mark]]:
        def marked(terms: _Terms, own: str, selecting: str) -> set[Mark]:
            pairs = chain(product([own], terms), product([selecting], shape.selected_by))
            return {(pair, pair[1].topology_key) for pair in pairs}

        terms = shape.constraints.anti_affinity
        return marked(terms, "has it", "matches it"), marked(_as_read(terms, cluster), "matches it", "has it")

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        if relation := super().relation(demand, scenario):
            # A term is misread only while its pod is pending, so it matters which member comes first.
            relation.ordered = any(_is_misread(shape.constraints.anti_affinity, scenario.cluster) for shape in demand)
        return relation

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        can_judge = scenario.cluster.namespaces.can_judge
        if _is_misread(shape.constraints.anti_affinity, scenario.cluster):
            return f"an anti-affinity with {_MISREAD}"
        if not all(map(can_judge, shape.constraints.anti_affinity)):
            return f"an anti-affinity with {_UNREAD}"
        if not all(map(can_judge, scenario.terms_against(shape.pod))):
            return f"labels that another pod repels by {_UNREAD}"
        return None

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterator[str]:
        own = _as_read(shape.constraints.anti_affinity, cluster)
        for terms, other in ((own, pod), (pod.constraints.anti_affinity, shape.pod)):
            yield from (term.topology_key for term in terms if cluster.namespaces.selects(term, other))


class PodAffinity(Rule):
    """Only a pod that matches all of the terms attracts. While none does, such a pod may itself go anywhere."""

    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        if not (terms := _attraction(shape, scenario.cluster)):
            return
        helped = any(_attracts(other, terms) and (other != shape or demand[other] > 1) for other in demand)
        anywhere = helped or (_attracts(shape, terms) and _none_yet(terms, scenario))
        for term in terms:
            domains = scenario.nodes.domains(term.topology_key)
            if anywhere:
                yield Refusal(domains.ids < 0, _lacks_label(term.topology_key))
            else:
                hosts = scenario.selected_by(terms).present > 0
                yield Refusal(~domains.spread(hosts), _not_near(terms) if hosts.any() else _nobody(terms))

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        terms, cluster = shape.constraints.affinity, scenario.cluster
        if _is_misread(terms, cluster):
            return f"an affinity with {_MISREAD}"
        return None if all(map(cluster.namespaces.can_judge, terms)) else f"an affinity with {_UNREAD}"

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        wanted = {_attraction(shape, scenario.cluster): None for shape in demand}
        among_members = [terms for terms in wanted if terms and any(_attracts(shape, terms) for shape in demand)]
        return _Near(among_members, demand, scenario) if among_members else None

    def relied_on(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterator[Sequence[Pod]]:
        for shape, counts in placed.items():
            terms = _attraction(shape, scenario.cluster)
            for domains in (scenario.nodes.domains(term.topology_key) for term in terms):
                crowd = scenario.selected_by(terms)
                for domain in np.flatnonzero((domains.sum(counts) > 0) & (domains.sum(crowd.staying) == 0)):
                    if pods := crowd.that_may_leave(domains.ids == domain):
                        yield pods


@lru_cache(maxsize=256)
def _keeps_away(term: PodTerm) -> Reason:
    text = f"the pod's required anti-affinity keeps it away from pods {selected_labels(term)}"
    return Reason(Code.POD_ANTI_AFFINITY, text, remedy=_OWN_REMEDY)


def _lacks_label(key: str) -> Reason:
    text = f"node lacks the label {key}, which the pod's required affinity names"
    return Reason(
        Code.POD_AFFINITY,
        text,
        remedy=any_of(by_administrator("label the nodes"), by_owner("make the affinity preferred")),
    )


@lru_cache(maxsize=256)
def _not_near(terms: _Terms) -> Reason:
    text = f"node is not near a pod {selected_labels(*terms)}, as the pod's required affinity asks"
    return Reason(
        Code.POD_AFFINITY,
        text,
        remedy=any_of(by_owner("start such a pod where there is room"), by_owner("make the affinity preferred")),
    )


@lru_cache(maxsize=256)
def _nobody(terms: _Terms) -> Reason:
    where = "the namespaces that it names"
    if (names := terms[0].namespaces) is None:
        where = "any namespace"
    elif not terms[0].namespace_selector and len(names) == 1:
        where = f"namespace {min(names)}"
    text = f"the pod's required affinity asks for a pod {selected_labels(*terms)}, and none runs in {where}"
    return Reason(
        Code.POD_AFFINITY, text, remedy=any_of(by_owner("start such a pod"), by_owner("make the affinity preferred"))
    )


def _as_read(terms: _Terms, cluster: Cluster) -> _Terms:
    """A pending pod's own terms, as the scheduler reads them."""
    return tuple(map(misread, terms)) if terms and minor(cluster) >= NAMESPACE_LABELS_OVERLOOKED_FROM else terms


def _is_misread(terms: _Terms, cluster: Cluster) -> bool:
    return _as_read(terms, cluster) != terms


def _attraction(shape: Shape, cluster: Cluster) -> _Terms:
    """The shape's affinity terms, or none if they cannot be judged."""
    terms = _as_read(shape.constraints.affinity, cluster)
    return terms if all(map(cluster.namespaces.can_judge, terms)) else ()


def _attracts(shape: Shape, terms: _Terms) -> bool:
    return shape.selected_by.issuperset(terms)


def _none_yet(terms: _Terms, scenario: Scenario) -> bool:
    crowd = scenario.selected_by(terms)
    counts = crowd.staying if scenario.is_emptied else crowd.present
    return not any(scenario.nodes.domains(term.topology_key).sum(counts).any() for term in terms)


class _Near(Relation):
    ordered = True

    def __init__(self, among_members: Sequence[_Terms], demand: Demand, scenario: Scenario) -> None:
        self._domains = {term.topology_key: scenario.nodes.domains(term.topology_key) for term in chain(*among_members)}
        self.keys = self._domains.keys()
        self._counts = {  # with one entry more, which stays 0, for the nodes that lack the label
            terms: {
                key: np.append(self._domains[key].sum(scenario.selected_by(terms).present), 0)
                for key in {term.topology_key for term in terms}
            }
            for terms in among_members
        }
        self._others = {terms: int(not _none_yet(terms, scenario)) for terms in among_members}
        self._attracting = {shape: [terms for terms in among_members if _attracts(shape, terms)] for shape in demand}
        self._own = {shape: _attraction(shape, scenario.cluster) for shape in demand}
        self.shapes = {shape: None for shape in demand if self._attracting[shape] or self._own[shape] in self._counts}
        self._anywhere = scenario.nodes.live

    def open_to(self, shape: Shape) -> Mask:
        terms, mask = self._own[shape], self._anywhere
        if terms in self._counts and (self._others[terms] or not _attracts(shape, terms)):
            for key, counts in self._counts[terms].items():
                mask = mask & (counts > 0)[self._domains[key].ids]
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        for terms in self._attracting[shape]:
            for key, counts in self._counts[terms].items():
                if (domain := self._domains[key].ids[row]) >= 0:
                    counts[domain] += sign
                    self._others[terms] += sign

    def reason(self, shape: Shape) -> Reason:
        text = "no domain has room for the members that required pod affinity keeps together"
        return Reason(Code.POD_AFFINITY, text, remedy="Make the affinity preferred.")

    def traits(self) -> Iterable[Mask]:
        return (
            (counts > 0)[self._domains[key].ids] for by_key in self._counts.values() for key, counts in by_key.items()
        )

    def gatherings(self) -> Iterator[tuple[Collection[Shape], str]]:
        for terms, by_key in self._counts.items():
            if not self._others[terms]:
                linked = [shape for shape in self.shapes if _attracts(shape, terms) or self._own[shape] == terms]
                yield from ((linked, key) for key in sorted(by_key))
