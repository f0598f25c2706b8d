"""Finds the settings in a file as people keep it: values, a configuration, or manifests that hold either."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from extender.documents import InputError, parse_documents
from extender.migration.fields import Fields
from extender.objects.kinds import ELASTIC_QUOTAS, Raw
from extender.objects.reasons import some_of

CONFIGURATION = "KubeSchedulerConfiguration"
_VALUES_KEYS = {"scheduler", "controller", "plugins", "pluginConfig"}
_HELM_KEYS = {"global", "USER-SUPPLIED VALUES", "COMPUTED VALUES"}  # the last two head `helm get values`
_COMPONENT_KEYS = {
    *("name", "image", "command", "replicaCount", "leaderElect", "priorityClassName", "resources"),
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "imagePullSecrets"),
}
_CHART_NAMES = ("scheduler-plugins", "schedulerPlugins", "as-a-second-scheduler")  # as a parent chart nests them
_DEEPEST = 8


@dataclass
class Sources:
    name: str
    values: Raw | None = None
    configurations: list[Fields] = field(default_factory=list)
    deployments: list[Raw] = field(default_factory=list)  # those that run a scheduler
    notes: list[str] = field(default_factory=list)


def find_sources(documents: list[Any], name: str) -> Sources:
    finder = _Finder(Sources(name))
    for document in documents:
        finder.read(document, depth=0)
    sources = finder.sources
    counted = ", ".join(f"{count} {kind}" for kind, count in finder.passed_over.items())
    if sources.values is None and not sources.configurations:
        found = f"it has {counted}" if counted else "`helm get values RELEASE --all` prints a release's"
        raise InputError(f"{name}: holds neither values of the scheduler-plugins chart nor a {CONFIGURATION}; {found}")
    if finder.quotas:
        text = "stays in the cluster as it is, and is enforced if quotas.mode is enforce"
        sources.notes.append(f"ElasticQuota {some_of(finder.quotas)}: each {text}")
    if counted:
        sources.notes.append(f"passed over, having no scheduler settings: {counted}")
    return sources


class _Finder:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.quotas: list[str] = []
        self.passed_over: Counter[str] = Counter()

    def read(self, document: Any, depth: int) -> None:
        if depth > _DEEPEST:
            raise InputError(f"{self.sources.name}: lists or ConfigMaps are nested too deeply")
        kind = document.get("kind") if isinstance(document, dict) else None
        if isinstance(document, list) or (str(kind).endswith("List") and isinstance(document.get("items"), list)):
            for item in document if isinstance(document, list) else document["items"]:
                self.read(item, depth + 1)
        elif document is not None and not (isinstance(document, dict) and self._take(document, kind, depth)):
            self.passed_over[f"{kind or 'other document'!s:.60}"] += 1

    def _take(self, document: Raw, kind: Any, depth: int) -> bool:
        if kind == CONFIGURATION or (not kind and "profiles" in document):
            self.sources.configurations.append(Fields(document, "", self.sources.name))
        elif kind == ELASTIC_QUOTAS.name:
            self.quotas.append(str(dig(document, "metadata", "name")))
        elif kind == "Deployment" and scheduler_container(document):
            self.sources.deployments.append(document)
        elif kind == "ConfigMap":
            return self._open(document, depth)
        elif kind == "HelmRelease":
            return self._take_values(dig(document, "spec", "values"))
        else:
            return not kind and self._take_values(document)
        return True

    def _open(self, config_map: Raw, depth: int) -> bool:
        data = config_map.get("data")
        entries = data.items() if isinstance(data, dict) else ()
        wanted = [(key, text) for key, text in entries if CONFIGURATION in str(text) or "values" in str(key)]
        for key, text in wanted:
            where = f"{self.sources.name}: ConfigMap key {key}"
            self.read(parse_documents(text, where) if isinstance(text, str) else text, depth + 1)
        if wanted and len(wanted) < len(entries):
            self.passed_over["other ConfigMap key"] += len(entries) - len(wanted)
        return bool(wanted)

    def _take_values(self, values: Any) -> bool:
        if not isinstance(values, dict):
            return False
        if nested := next((name for name in _CHART_NAMES if isinstance(values.get(name), dict)), None):
            if others := [str(key) for key in values if key != nested]:
                self.sources.notes.append(f"passed over, as values of other charts: {', '.join(others)}")
            values = values[nested]
        if "schedulerNames" in _keys(values.get("config")):
            raise InputError(f"{self.sources.name}: these are Gangway's values already")
        if not (nested or _are_the_charts(values)):
            return False
        self.sources.values = _merged(self.sources.values, values, _DEEPEST)
        return True


def _are_the_charts(values: Raw) -> bool:
    """Many charts have a `controller` or a `scheduler`, so those keys alone prove nothing."""
    if _VALUES_KEYS.isdisjoint(values):
        return False
    plugins = [dig(values, "plugins", key) for key in ("enabled", "disabled")]
    names = [dig(values, component, key) for component in ("scheduler", "controller") for key in ("name", "image")]
    if "pluginConfig" in values or any(isinstance(each, list) for each in plugins):
        return True
    if any(isinstance(name, str) and "scheduler-plugins" in name for name in names):
        return True
    scheduler, controller = _keys(values.get("scheduler")), _keys(values.get("controller"))
    foreign = (values.keys() - _VALUES_KEYS - _HELM_KEYS) | ((scheduler | controller) - _COMPONENT_KEYS)
    return not foreign or len(foreign) <= len(scheduler & _COMPONENT_KEYS) or "leaderElect" in scheduler


def _keys(value: Any) -> set[str]:
    return set(value) if isinstance(value, dict) else set()


def _merged(earlier: Any, later: Any, depth: int) -> Any:
    """As Helm merges several files of values."""
    if not (isinstance(earlier, dict) and isinstance(later, dict) and depth):
        return later
    return earlier | {key: _merged(earlier.get(key), value, depth - 1) for key, value in later.items()}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def scheduler_container(deployment: Raw) -> Raw | None:
    return next((each for each in _containers(deployment) if "kube-scheduler" in _program_of(each)), None)


def _containers(deployment: Raw) -> Iterator[Raw]:
    containers = dig(deployment, "spec", "template", "spec", "containers")
    return (each for each in (containers if isinstance(containers, list) else ()) if isinstance(each, dict))


def _program_of(container: Raw) -> str:
    return f"{container.get('image')} {container.get('command')}"
