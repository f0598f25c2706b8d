"""Which plugins a scheduler profile runs, where, and with what arguments."""

from collections import defaultdict
from dataclasses import dataclass, field

from extender.migration.fields import Fields

EVERYWHERE = "multiPoint"
_POINTS = (
    *(EVERYWHERE, "preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score"),
    *("reserve", "permit", "preBind", "bind", "postBind"),
)
_CHART_SCHEDULER_NAME = "scheduler-plugins-scheduler"
_CHART_PLUGINS = ["Coscheduling", "CapacityScheduling", "NodeResourceTopologyMatch", "NodeResourcesAllocatable"]
_CHART_ARGUMENTS = {"permitWaitingTimeSeconds": 10}


@dataclass
class Profile:
    name: str
    fields: Fields
    enabled: defaultdict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))  # weight by point
    disabled: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # points by plugin
    arguments: dict[str, Fields] = field(default_factory=dict)
    by_default: bool = False  # the list of plugins is the chart's own

    def weight_at(self, point: str, plugin: str) -> int:
        """0 where it does not run."""
        weights = self.enabled.get(plugin, {})
        return weights.get(point) or (0 if self.is_disabled(point, plugin) else weights.get(EVERYWHERE, 0))

    def is_disabled(self, point: str, plugin: str) -> bool:
        return any(point in self.disabled.get(name, ()) for name in (plugin, "*"))

    def take_arguments(self, plugin: str) -> Fields:
        return self.arguments.pop(plugin, None) or self.fields.child(None, f"pluginConfig[{plugin}].args")


def profile_of_values(values: Fields, scheduler: Fields) -> Profile:
    """What the file leaves out has the chart's default. As in Helm, a list that is null has no entries."""
    profile = Profile(scheduler.scheduler_name("name") or _CHART_SCHEDULER_NAME, values)
    plugins = values.section("plugins")
    profile.by_default = "enabled" not in plugins
    for name in _CHART_PLUGINS if profile.by_default else _names(plugins, "enabled"):
        profile.enabled[name][EVERYWHERE] = 1
    for name in _names(plugins, "disabled"):
        if name not in profile.enabled:
            profile.disabled[name].add(EVERYWHERE)
    if "pluginConfig" not in values and "Coscheduling" in profile.enabled:
        profile.arguments["Coscheduling"] = values.child(_CHART_ARGUMENTS, "pluginConfig[Coscheduling].args")
    _read_arguments(profile)
    return profile


def profiles_of_configuration(configuration: Fields) -> list[Profile]:
    profiles = []
    for fields in configuration.sections("profiles") or [configuration.child(None, "profiles[0]")]:
        profile = Profile(fields.scheduler_name("schedulerName") or "default-scheduler", fields)
        plugins = fields.section("plugins")
        for point in _POINTS:
            lists = plugins.section(point)
            for entry in lists.sections("enabled"):
                profile.enabled[_name_of(entry)][point] = entry.count("weight") or 1
            for entry in lists.sections("disabled"):
                profile.disabled[_name_of(entry)].add(point)
        _read_arguments(profile)
        profiles.append(profile)
    return profiles


def _read_arguments(profile: Profile) -> None:
    for entry in profile.fields.sections("pluginConfig"):
        name = _name_of(entry)
        if name in profile.arguments:
            raise entry.error("name", f"{name} is configured twice")
        arguments = entry.child(entry.take("args"), f"{profile.fields.path_of('pluginConfig')}[{name}].args")
        arguments.take("apiVersion")
        arguments.take("kind")
        profile.arguments[name] = arguments


def _names(plugins: Fields, key: str) -> list[str]:
    return [_capitalized(name) for name in plugins.texts(key)]


def _name_of(entry: Fields) -> str:
    if not (name := entry.text("name")):
        raise entry.error("name", "is missing")
    return _capitalized(name)


def _capitalized(name: str) -> str:
    """As the chart does it."""
    return name[0].upper() + name[1:]
