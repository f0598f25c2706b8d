"""One profile's plugins, as Gangway's configuration."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from extender.config import LONGEST_HOLD_SECONDS, Scored
from extender.migration.fields import Fields, is_empty
from extender.migration.profiles import EVERYWHERE, Profile
from extender.objects.kinds import Raw
from extender.objects.quantity import is_device, parse_quantity

_ALLOCATABLE = "NodeResourcesAllocatable"
_FIT = "NodeResourcesFit"
_WITH_FILTER = ("NodeResourceTopologyMatch", "NetworkOverhead")
# The strategy takes the place of these scores, so Gangway's scheduler has them off too.
_REPLACED_SCORES = (_FIT, "NodeResourcesLeastAllocated", "NodeResourcesBalancedAllocation", "ImageLocality")
_IN_TREE = {
    *_REPLACED_SCORES,
    *("DefaultBinder", "DefaultPreemption", "DynamicResources", "InterPodAffinity", "NodeAffinity", "NodeName"),
    *("NodePorts", "NodeUnschedulable", "NodeVolumeLimits", "PodTopologySpread", "PrioritySort", "SchedulingGates"),
    *("TaintToleration", "VolumeBinding", "VolumeRestrictions", "VolumeZone"),
}
CAPACITY = "CapacityScheduling"
_OTHERWISE_THAN_CAPACITY = (
    "any idle room may be borrowed, not only others' unused min; "
    "to keep the old cap, give the quotas a parent whose max is the sum of their mins",
    "cpu, memory and ephemeral-storage that a max leaves out are unlimited, not 0",
    "a higher priority may preempt pods that have no quota, and room that another quota has borrowed",
)
_DEFAULT_WEIGHT = Scored().weight
_RULING_WEIGHT = 100  # the strategy only breaks ties
_DEFAULT_PROMETHEUS = "http://prometheus-k8s:9090"


class Translation:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.notes: list[str] = []
        self._load: Raw | None = None
        self._ranks_by_size = False
        self._policies: dict[str, tuple[str, Callable[[Fields], Raw]]] = {
            "TargetLoadPacking": ("targetLoadPacking", self._target_load),
            "LoadVariationRiskBalancing": ("loadVariationRiskBalancing", self._load_variation),
            "NodeResourceTopologyMatch": ("nodeResourceTopologyMatch", self._numa),
            "NetworkOverhead": ("networkOverhead", _network_overhead),
            "TopologicalSort": ("topologicalSort", self._topological_sort),
            "SySched": ("sySched", _sysched),
        }
        self.config = _given(
            scoring=self._scoring(), gangs=self._gangs(), quotas=self._quotas(), policies=self._all_policies()
        )
        self._note_the_rest()

    def _scoring(self) -> Raw:
        profile = self.profile
        strategy = profile.take_arguments(_FIT).section("scoringStrategy")
        kind, resources = strategy.text("type"), _weighted_resources(strategy)
        leaning = _leaning(kind, strategy)
        if profile.weight_at("score", _ALLOCATABLE):
            # It ranks nodes by their size, so among equal ones it was NodeResourcesFit that decided.
            fit_is_off = any(profile.is_disabled(at, _FIT) for at in ("score", EVERYWHERE))
            fit_scores = profile.weight_at("score", _FIT) or not fit_is_off
            fit_was_chosen = leaning == "pack" or (leaning and _ALLOCATABLE not in profile.arguments)
            arguments = profile.take_arguments(_ALLOCATABLE)
            if not (fit_scores and fit_was_chosen):
                if kind or resources:
                    self.notes.append(f"{strategy.path}: not carried over; {_ALLOCATABLE} ranks alone")
                self._ranks_by_size = True
                allocatable = _given(mode=arguments.text("mode") or "Least", resources=_weighted_resources(arguments))
                return {"strategy": "allocatable", "allocatable": allocatable, "keepOffDeviceNodes": False}
            arguments.take_all()
            self.notes.append(f"{_ALLOCATABLE}: not carried over; it would rank alone, and undo {_FIT}'s {kind}")
        if others := [each["name"] for each in resources if not is_device(each["name"])]:
            self.notes.append(f"{_FIT}: the weights of {', '.join(others)} are not carried over; only devices have one")
        if leaning != "least-allocated":
            self.notes.append(
                f"nodes are ranked by Gangway's `pack`, in place of {_FIT}'s {kind or 'LeastAllocated'}; "
                "to spread pods as the stock scheduler does, set scoring.strategy to least-allocated"
            )
        return _given(
            strategy=leaning if leaning == "least-allocated" else None,
            weights={each["name"]: each["weight"] for each in resources if is_device(each["name"])},
        )

    def _gangs(self) -> Raw:
        if "Coscheduling" not in self.profile.enabled:
            self.notes.append("Coscheduling was off, but Gangway always treats the pods of a PodGroup as a gang")
            return {}
        seconds = self.profile.take_arguments("Coscheduling").count("permitWaitingTimeSeconds")
        if seconds and seconds > LONGEST_HOLD_SECONDS:
            self.notes.append(f"Coscheduling: the wait is cut to {LONGEST_HOLD_SECONDS} s, as kube-scheduler cuts it")
        return _given(timeoutSeconds=min(seconds, LONGEST_HOLD_SECONDS) if seconds else None)

    def _all_policies(self) -> Raw:
        policies = {}
        for plugin, (key, translate) in self._policies.items():
            if plugin not in self.profile.enabled:
                continue
            weight = {} if plugin == "TopologicalSort" else self._weight(plugin)
            policies[key] = weight | translate(self.profile.take_arguments(plugin))
            if plugin in _WITH_FILTER and not self.profile.weight_at("filter", plugin):
                self.notes.append(f"{plugin}: its filter was off, but Gangway applies it")
        return policies | _given(load=self._load)

    def _weight(self, plugin: str) -> Raw:
        """Against the strategy, as it stood against the plugin that the strategy replaces."""
        weight: float = self.profile.weight_at("score", plugin)
        if self._ranks_by_size:
            weight /= self.profile.weight_at("score", _ALLOCATABLE)
        elif fit := self.profile.weight_at("score", _FIT):
            weight *= _DEFAULT_WEIGHT / fit
        elif any(self.profile.is_disabled(at, name) for at in ("score", EVERYWHERE) for name in _REPLACED_SCORES[:2]):
            weight *= _RULING_WEIGHT
        else:
            weight *= _DEFAULT_WEIGHT
        return {} if weight == _DEFAULT_WEIGHT else {"weight": int(weight) if weight == int(weight) else weight}

    def _target_load(self, arguments: Fields) -> Raw:
        self._take_load_source(arguments)
        defaults, target = arguments.section("defaultRequests"), arguments.number("targetUtilization")
        try:
            cpu = defaults.take("cpu")
            millicores = None if is_empty(cpu) else math.ceil(parse_quantity(cpu) * 1000)
        except ValueError as error:
            raise defaults.error("cpu", str(error)) from None
        return _given(
            targetUtilization=target if target and target > 0 else None,
            defaultMillicores=millicores,
            requestsMultiplier=arguments.number("defaultRequestsMultiplier"),
        )

    def _load_variation(self, arguments: Fields) -> Raw:
        self._take_load_source(arguments)
        given = {key: arguments.number(key) for key in ("safeVarianceMargin", "safeVarianceSensitivity")}
        return {key: value for key, value in given.items() if value is not None and value >= 0}

    def _take_load_source(self, arguments: Fields) -> None:
        provider = arguments.section("metricProvider")
        kind = provider.text("type")
        instead = "load is read from metrics.k8s.io, unless you set policies.load.prometheus"
        load = {}
        if arguments.text("watcherAddress"):
            self.notes.append(f"{arguments.path_of('watcherAddress')}: load-watcher is not used; {instead}")
        elif kind.lower() == "prometheus":
            load = {"prometheus": self._prometheus(provider)}
        elif kind.lower() not in ("", "kubernetesmetricsserver"):
            self.notes.append(f"{provider.path_of('type')}: {kind} is not supported; {instead}")
        if self._load is None:
            self._load = load
        elif load != self._load:
            self.notes.append(f"{provider.path}: not carried over; both load policies read the first one's source")

    def _prometheus(self, provider: Fields) -> Raw:
        address = provider.text("address") or _DEFAULT_PROMETHEUS
        try:
            url = urlsplit(address if "://" in address else f"http://{address}")
        except ValueError:
            raise provider.error("address", "is not a URL") from None
        if provider.take("token") or "@" in url.netloc or url.query:
            self.notes.append(
                f"{provider.path}: credentials are not carried over; "
                "mount a token from a Secret, and name it in policies.load.prometheus.tokenFile"
            )
        insecure = provider.switch("insecureSkipVerify")
        if insecure is None and url.scheme == "https":
            self.notes.append(
                f"{provider.path}: the certificate of Prometheus went unchecked by default, and Gangway checks it; "
                "you may need policies.load.prometheus.caFile"
            )
        plain = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        return _given(url=plain, insecureSkipVerify=insecure or None)

    def _numa(self, arguments: Fields) -> Raw:
        if [key for key in ("cacheResyncPeriodSeconds", "cache") if not is_empty(arguments.take(key))]:
            self.notes.append(
                f"{arguments.path}: the cache settings are not carried over; "
                "Gangway always counts the pods that were placed since a node's last report"
            )
        strategy = arguments.section("scoringStrategy")
        return _given(strategy=strategy.text("type"), resources=_weighted_resources(strategy))

    def _topological_sort(self, arguments: Fields) -> Raw:
        self.notes.append(
            "TopologicalSort: an extender cannot sort the queue; instead a workload waits for those before it, "
            "for policies.topologicalSort.maxWaitSeconds at most"
        )
        return _given(namespaces=arguments.texts("namespaces"))

    def _quotas(self) -> Raw:
        if CAPACITY not in self.profile.enabled:
            # ElasticQuotas that lie in the cluster have had no effect, so the move must not evict for them.
            self.notes.append(f"{CAPACITY} was off, so quotas are only reported; remove quotas.mode to enforce them")
            return {"mode": "report"}
        whence = " (on by the chart's default)" if self.profile.by_default else ""
        self.notes += [
            f"{CAPACITY}{whence}: ElasticQuotas are enforced, and Gangway evicts pods to take back borrowed room"
        ]
        self.notes += [f"{CAPACITY}: {difference}" for difference in _OTHERWISE_THAN_CAPACITY]
        return {"mode": "enforce"}

    def _note_the_rest(self) -> None:
        profile = self.profile
        for plugin in profile.enabled:
            if plugin in _IN_TREE:
                self.notes.append(f"{plugin}: the stock scheduler runs it, at Gangway's weight and not at yours")
            elif plugin == _ALLOCATABLE and not profile.weight_at("score", plugin):
                self.notes.append(f"{plugin}: not carried over, since its score was off")
            elif plugin not in (*self._policies, "Coscheduling", CAPACITY, _ALLOCATABLE):
                self.notes.append(f"{plugin}: not carried over; Gangway has no such policy")
        for plugin, points in profile.disabled.items():
            # The stock order is off only to make way for another, which Gangway gives its effect otherwise.
            matter = points - {"queueSort"} - ({"score", "preScore"} if plugin in _REPLACED_SCORES else set())
            if matter and plugin != "PrioritySort" and plugin not in profile.enabled:
                what = "the stock plugins were" if plugin == "*" else f"{plugin} was"
                self.notes.append(f"{what} disabled at {', '.join(sorted(matter))}; that is not carried over")
        for plugin, arguments in profile.arguments.items():
            if plugin not in (*profile.enabled, *_IN_TREE) and arguments.take_all():
                self.notes.append(f"{arguments.path}: not carried over, since the plugin is not enabled")


def _leaning(kind: str, strategy: Fields) -> str | None:
    """The strategy that leans as NodeResourcesFit was told to, if it was told."""
    if kind != "RequestedToCapacityRatio":
        return {"MostAllocated": "pack", "LeastAllocated": "least-allocated"}.get(kind)
    shape = strategy.section("requestedToCapacityRatio").sections("shape")
    points = sorted((point.number("utilization") or 0, point.number("score") or 0) for point in shape)
    return "least-allocated" if points and points[-1][1] < points[0][1] else "pack"


def _network_overhead(arguments: Fields) -> Raw:
    names = {key: arguments.text(key) for key in ("weightsName", "networkTopologyName")}
    return _given(namespaces=arguments.texts("namespaces"), **names)


def _sysched(arguments: Fields) -> Raw:
    return _given(**{key: arguments.text(key) for key in ("defaultProfileNamespace", "defaultProfileName")})


def _weighted_resources(fields: Fields) -> list[Raw]:
    return [{"name": each.text("name"), "weight": each.count("weight") or 1} for each in fields.sections("resources")]


def _given(**settings: Any) -> Raw:
    return {key: value for key, value in settings.items() if not is_empty(value)}
