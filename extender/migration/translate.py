"""A whole file, as the values of Gangway's chart and a list of what they leave out."""

from dataclasses import dataclass
from typing import Any

import orjson

from extender.config import parse_config
from extender.documents import InputError
from extender.migration.fields import Fields, is_empty
from extender.migration.plugins import CAPACITY, Translation
from extender.migration.profiles import Profile, profile_of_values, profiles_of_configuration
from extender.migration.sources import Sources, dig, find_sources, scheduler_container
from extender.objects.kinds import Raw

_DEFAULT_SCHEDULER = "default-scheduler"
_PLACEMENT = ("priorityClassName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_WHY_NOT = {
    "scheduler.image": "Gangway runs the stock kube-scheduler; for a mirror of it, set scheduler.image.repository",
    "scheduler.command": "Gangway runs the stock kube-scheduler; for its flags, set scheduler.extraArgs",
    "controller": "Gangway writes the status of PodGroups itself, and needs no controller",
    "clientConnection": "the chart sets the scheduler's connection and its rate limit",
    "percentageOfNodesToScore": "Gangway looks beyond a small sample; see scheduler.percentageOfNodesToScore",
    "extenders": "the chart's scheduler calls Gangway alone; add others to the output of `gangway scheduler-config`",
    "leaderElection.resourceName": "Gangway's scheduler has a Lease of its own; see leaderElection.leaseName",
    "leaderElection.resourceNamespace": "the Lease is in the release's namespace",
}


@dataclass(frozen=True)
class Imported:
    values: Raw
    notes: list[str]


def translate(documents: list[Any], source: str, *, for_chart: bool = True, only: str | None = None) -> Imported:
    """`only` picks one profile by its scheduler name. Without `for_chart`, the values hold `config` alone."""
    sources = find_sources(documents, source)
    notes = list(sources.notes)
    values = Fields(sources.values, "", source)
    scheduler = values.section("scheduler")
    profiles = [profile for each in sources.configurations for profile in profiles_of_configuration(each)]
    if not profiles or "plugins" in values or "pluginConfig" in values:
        profiles.append(profile_of_values(values, scheduler))
    config = _config(_chosen(profiles, only, source, notes), for_chart, notes)
    parse_config(config, f"{source}: once translated")

    pod = _deployed_pod(sources, notes) or scheduler
    deployment = _replicas(pod, scheduler, sources.configurations, notes) | _placement(pod, notes)
    if not for_chart and deployment:
        notes.append(f"not part of the configuration, but of the chart's values: {', '.join(deployment)}")
    for fields in (values, *sources.configurations):
        fields.take("apiVersion")
        fields.take("kind")
    for path in (path for fields in (values, pod, *sources.configurations) for path in fields.leftovers()):
        notes.append(f"{path}: not carried over" + (f"; {_WHY_NOT[path]}" if path in _WHY_NOT else ""))
    notes.sort(key=lambda note: not note.startswith(CAPACITY))  # these must not be overlooked
    return Imported({"config": config, **(deployment if for_chart else {})}, list(dict.fromkeys(notes)))


def _chosen(profiles: list[Profile], only: str | None, source: str, notes: list[str]) -> list[Profile]:
    if only is None:
        return profiles
    if not (chosen := [profile for profile in profiles if profile.name == only]):
        raise InputError(f"{source}: has no profile {only}, only {', '.join(each.name for each in profiles)}")
    for profile in profiles:
        if profile.name != only:
            notes.append(f"profile {profile.name}: left out")
            for arguments in profile.arguments.values():
                arguments.take_all()
    return chosen


def _config(profiles: list[Profile], for_chart: bool, notes: list[str]) -> Raw:
    """Gangway has one configuration for all its names: that of the first profile that enables a plugin."""
    translations = [Translation(profile) for profile in profiles]
    first = next((each for each in translations if each.profile.enabled), translations[0])
    notes += first.notes
    names = list(dict.fromkeys(profile.name for profile in profiles))
    if for_chart and _DEFAULT_SCHEDULER in names:
        names = [name for name in names if name != _DEFAULT_SCHEDULER] or ["gangway"]
        notes.append(
            f"the name {_DEFAULT_SCHEDULER} is not carried over, since the chart installs a second scheduler: "
            f"give pods the schedulerName {names[0]}, or attach Gangway to the default one with --format config"
        )
    for other in translations:
        if other.config == first.config:
            notes += other.notes
        elif other.profile.name in names or other.profile.enabled:
            notes.append(
                f"profile {other.profile.name}: its plugins ({', '.join(other.profile.enabled) or 'the stock ones'}) "
                f"are not carried over, since one Gangway has one configuration, here that of {first.profile.name}; "
                "to keep both, import each with --profile and install two releases"
            )
            if CAPACITY in other.profile.enabled and CAPACITY not in first.profile.enabled:
                notes.append(f"{CAPACITY} of profile {other.profile.name}: quotas are only reported; set quotas.mode")
    return {"schedulerNames": names, **first.config}


def _deployed_pod(sources: Sources, notes: list[str]) -> Fields | None:
    """The scheduler's Deployment, as from `helm get manifest`, under the keys that the chart's values have."""
    if not sources.deployments:
        return None
    if sources.values is not None or len(sources.deployments) > 1:
        notes.append("Deployments are passed over, since the file has several of them, or values as well")
        return None
    deployment = sources.deployments[0]
    pod = dig(deployment, "spec", "template", "spec")
    settings = {key: pod.get(key) for key in (*_PLACEMENT, "imagePullSecrets")}
    settings |= {
        "replicaCount": dig(deployment, "spec", "replicas"),
        "resources": dig(scheduler_container(deployment), "resources"),
    }
    notes.append("Deployment: only replicas, placement and resources are carried over; not image, flags or volumes")
    return Fields(settings, "Deployment", sources.name)


def _replicas(pod: Fields, scheduler: Fields, configurations: list[Fields], notes: list[str]) -> Raw:
    replicas = pod.count("replicaCount")
    elections = [scheduler, *(each.section("leaderElection") for each in configurations)]
    switches = [election.switch("leaderElect") for election in elections]
    elect = next((switch for switch in switches if switch is not None), None)
    if replicas is None and elect is False:
        replicas = 1
    if elect is False and (replicas or 0) > 1:
        notes.append("leader election is switched on: several replicas without it would book the same room twice")
        elect = True
    return ({} if replicas is None else {"replicas": replicas}) | (
        {} if elect is None else {"leaderElection": {"enabled": elect}}
    )


def _placement(pod: Fields, notes: list[str]) -> Raw:
    labels = pod.section("nodeSelector")
    placement = {
        "priorityClassName": pod.name("priorityClassName"),
        "nodeSelector": {key: labels.label_value(key) for key in labels},
        "affinity": pod.section("affinity").take_all(),
        **{
            key: [each.take_all() for each in pod.sections(key)]
            for key in ("tolerations", "topologySpreadConstraints", "imagePullSecrets")
        },
    }
    if resources := pod.section("resources").take_all():
        placement["scheduler"] = {"resources": resources}
    try:
        copied: Raw = orjson.loads(
            orjson.dumps({key: value for key, value in placement.items() if not is_empty(value)})
        )
    except orjson.JSONEncodeError as error:
        raise InputError(f"{pod.source}: {pod.path}: holds what no Kubernetes object can: {error}") from None
    if b"labelSelector" in orjson.dumps(copied):
        notes.append(
            f"{pod.path}: its placement selects pods by label, and is copied as it is; "
            "Gangway's own pods have the label app.kubernetes.io/name=gangway"
        )
    return copied
