"""What administrators do: set the cluster up, and change its nodes, quotas, budgets and volumes."""

from extender.memory.objects import GPU, node
from extender.objects import kinds
from tests.kit.builders.constraints import budget, volume
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.reference.calendar import DEFAULT_LIMIT, MAX_LIMIT
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.storm.judges.quotas import DRA_GPU
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.work import SERVICES, TEMPLATES, described, in_namespace

ACTIONS = Actions()
NODE_CPU = 12


def set_up(stage):
    if stage.has("devices"):
        served = {"extendedResourceName": GPU} if stage.has("extended resources") else {}
        others = [dra.CARDS, dra.CHANNELS, dra.FABRIC]
        others += [dra.NICS] * stage.has("device sets") + [dra.PARTS] * stage.has("partitions")
        stage.create(dra.device_class(**served), *map(dra.device_class, others))
        templates = [raw for way, raws in TEMPLATES.items() if stage.has(way) for raw in raws]
        stage.create(*(in_namespace(team, raw) for team in stage.teams for raw in templates))
        if stage.has("not modelled"):
            stage.create(dra.resource_slice(None, [{"name": f"link-{each}"} for each in range(3)], dra.FABRIC))
    for name in "xyz":
        add_node(stage, stage.script.dice(name), name)
    if stage.has("quotas"):
        _declare_quotas(stage, stage.script.dice("quotas"))
    for number in range(2 * (stage.has("quotas") and stage.has("time limits"))):
        limit_team(stage, stage.script.dice(("limits", number)), number)
    if stage.has("budgets"):
        set_budget(stage, stage.script.dice("budget"), 0)


def counted_device(stage):
    """The name under which quotas count the storm's GPUs."""
    return DRA_GPU if stage.has("devices") and not stage.has("extended resources") else GPU


def _declare_quotas(stage, dice):
    device, parents = counted_device(stage), dice.choice([[""], [""], ["", "p"], ["p", "r"]])
    raws = [
        quota(name, {device: dice.randint(2, 6), "cpu": 60}, {device: dice.randint(6, 12)})
        for name in filter(None, parents)
    ]
    for team in "abc":
        least = {device: dice.randint(1, 4), "cpu": dice.choice([3, 8, 8, 20])}
        most = {device: least[device] + dice.choice([0, 3, 8, 8, 8])}
        most |= {"cpu": least["cpu"] + 2} if dice.random() < 0.2 else {}
        parent = dice.choice(parents)
        for way, name in (("shares", dra.CARDS), ("partitions", dra.PARTS)):
            if stage.has("devices") and stage.has(way):
                least[f"dra/{name}"], most[f"dra/{name}"] = dice.choice(["500m", "1"]), dice.choice(["1", "1500m", "3"])
        raws.append(quota(team, least, most, **({"parent": f"{parent}/q"} if parent else {})))
    for raw in stage.create(*raws):
        stage.tell(described(raw))


@ACTIONS.add(1, "quotas")
def change_quota(stage, dice, number):
    team, device, least = dice.choice("abc"), counted_device(stage), dice.randint(0, 5)
    spec = {"min": {device: str(least)}, "max": {device: str(least + dice.randint(0, 4))}}
    stage.tell(f"the quota of {team} becomes {spec}")
    stage.api.update(kinds.ELASTIC_QUOTAS, team, "q", {"spec": spec})


@ACTIONS.add(1.5, "quotas", "time limits")
def limit_team(stage, dice, number):
    raw = stage.any(dice, kinds.ELASTIC_QUOTAS)
    limits = {DEFAULT_LIMIT: dice.choice([None, "30s", "10m"]), MAX_LIMIT: dice.choice([None, "1m", "10m", "2h"])}
    stage.tell(f"the quota of {namespace_of(raw)} gets {limits}")
    stage.update(raw, {"metadata": {"annotations": limits}})


@ACTIONS.add(1)
def add_node(stage, dice, number):
    if len(stage.all(kinds.NODES)) >= (6 if stage.has("sampling") else 4):
        return
    name, count, rack = f"n{number}", dice.choice([2, 4, 4]), dice.choice([*"abababab", None])
    has_plugin = dice.random() < 0.4 and (stage.has("extended resources") or stage.has("channels"))
    by_slice = stage.has("devices") and not has_plugin
    raws = [node(name, 0 if by_slice else count, cpu=NODE_CPU, labels=rack and {"rack": rack}, providerID="model://")]
    raws += [dra.gpu_slice(name, count)] if by_slice else []
    if stage.has("devices") and stage.has("channels"):
        raws.append(dra.channel_slice(name))
    if stage.has("devices") and stage.has("shares"):
        raws.append(dra.resource_slice(name, [dra.card(each, "8Gi") for each in range(count // 2)], dra.CARDS))
    if by_slice and stage.has("device sets"):
        raws.append(dra.nic_slice(name, *range(count // 2)))
    if stage.has("devices") and stage.has("partitions"):
        raws += dra.partition_slices(name, count // 2, largest_first=count > 2)
    stage.tell(f"node {name}: {count} GPUs{' by DRA' * by_slice}, {NODE_CPU} cpu, rack {rack}")
    for raw in dice.sample(raws, len(raws)):
        stage.create(raw)
        stage.work(dice.choice([0, 0, 10]))


def remove_node(stage, raw):
    stage.delete(raw, *stage.all(kinds.RESOURCE_SLICES, lambda each: each["spec"].get("nodeName") == name_of(raw)))


@ACTIONS.add(2, "node changes")
def change_node(stage, dice, number):
    if not (raw := stage.any(dice, kinds.NODES)):
        return
    change, name = dice.choice(["delete", "cordon", "die", "resize", "resize"]), name_of(raw)
    if change == "delete":
        stage.tell(f"node {name} is deleted")
        remove_node(stage, raw)
    elif change == "die":
        stage.tell(f"node {name} dies, and its pods are deleted")
        stage.update(raw, {"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}})
        stage.delete(*stage.all(kinds.PODS, lambda each: each["spec"].get("nodeName") == name))
    elif change == "resize" and GPU in raw["status"]["allocatable"]:
        stage.tell(f"node {name} now has {(gpus := dice.randint(1, 4))} GPUs")
        stage.update(raw, {"status": {"allocatable": {GPU: str(gpus)}}})
    else:
        stage.tell(f"node {name} is {'un' * bool(cordoned := raw['spec'].get('unschedulable'))}cordoned")
        stage.update(raw, {"spec": {"unschedulable": not cordoned}})


@ACTIONS.add(2, "budgets")
def set_budget(stage, dice, number):
    service, allowed = dice.choice(SERVICES), dice.choice([0, 0, 1, 2])
    stage.tell(f"each team's budget for service {service} allows {allowed} disruptions")
    stage.create(*(budget(team, service, allowed, service=service) for team in stage.teams))


@ACTIONS.add(1, "constraints")
def toggle_volumes(stage, dice, number):
    hosts = [*map(name_of, stage.all(kinds.NODES)[:2]), "gone"]
    for team in stage.teams:
        persistent, claim = volume(f"data-{team}", hosts)
        for raw in (persistent, in_namespace(team, claim)):
            (stage.create if (exists := dice.random() < 0.8) else stage.delete)(raw)
            stage.tell(f"{raw['kind']} {name_of(raw)} " + (f"is on {hosts}" if exists else "is gone"))
