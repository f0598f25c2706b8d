"""What a random pod can ask for. Each function takes the RandomCluster and adds to the pod."""

from tests.kit.generator.dice import APPS, GPU, NAMESPACES, RACK, ZONES, expression, raw
from tests.kit.reference.objects import HOSTNAME, REQUIRED
from tests.kit.reference.storage import ZONE

TAINTS = (
    {"key": "dedicated", "value": "batch", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "web", "effect": "NoExecute"},
    {"key": "draining", "effect": "NoSchedule"},
    {"key": "spot", "value": "yes", "effect": "PreferNoSchedule"},
)
OVERHEAD = {"cpu": "750m", "memory": "1Gi"}
TOPOLOGY_KEYS = (HOSTNAME, ZONE, RACK)


def tolerations(cluster, pod):
    dice = cluster.dice

    def toleration():
        taint = dice.one(*TAINTS, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        equal = {"key": taint["key"], "value": taint.get("value", "")} | dice.maybe(0.5, {"operator": "Equal"})
        exists = {"operator": "Exists"} | dice.maybe(0.8, {"key": taint["key"]})
        return dice.one(equal, exists) | dice.maybe(0.6, {"effect": dice.one(taint["effect"], "NoSchedule")})

    pod["spec"]["tolerations"] = dice.few(toleration) + dice.few(toleration)


def node_affinity(cluster, pod):
    dice = cluster.dice
    values = {ZONE: ZONES, "disk": ("ssd", "hdd"), RACK: ("r1", "r2", ""), HOSTNAME: (*cluster.node_names, "gone")}

    def on_label():
        key = dice.choice(list(values))
        return dice.one(
            expression(key, dice.one("In", "NotIn"), dice.some(values[key], 3)),
            expression(key, dice.one("In", "NotIn"), dice.some(values[key])),
            expression(key, dice.one("Exists", "Exists", "DoesNotExist")),
            expression("generation", dice.one("Gt", "Lt"), [dice.one("1", "2", "3")]),
        )

    def on_name():
        return expression("metadata.name", dice.one("In", "NotIn"), [dice.choice(cluster.node_names)])

    def term():
        return dice.maybe(0.85, {"matchExpressions": dice.few(on_label)}) | dice.maybe(
            0.3, {"matchFields": dice.few(on_name)}
        )

    if selects := dice.chance(0.35):
        key = dice.one(ZONE, "disk", RACK)
        pod["spec"]["nodeSelector"] = {key: dice.choice(values[key])}
    if not selects or dice.chance(0.3):
        pod["spec"].setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": dice.few(term)}}


def _add_container(cluster, pod, **fields):
    """An ordinary one, an init container or a sidecar."""
    place, more = cluster.dice.one(
        ("containers", {}), ("initContainers", {}), ("initContainers", {"restartPolicy": "Always"})
    )
    containers = pod["spec"].setdefault(place, [])
    containers.append({"name": f"{place.lower()}-{len(containers)}", "image": "pause", **more, **fields})
    return containers[-1]


def host_ports(cluster, pod):
    dice = cluster.dice
    for number in dice.some((8080, 9090)):
        port = {
            "containerPort": number,
            **dice.maybe(0.9, {"hostPort": number}),
            **dice.maybe(0.4, {"protocol": dice.one("TCP", "UDP", "SCTP")}),
            **dice.maybe(0.5, {"hostIP": dice.one("0.0.0.0", "192.0.2.1", "192.0.2.2", "::")}),
        }
        if dice.chance(0.6):
            pod["spec"]["containers"][0].setdefault("ports", []).append(port)
        else:
            _add_container(cluster, pod, ports=[port])
    pod["spec"] |= dice.maybe(0.1, {"hostNetwork": True})  # the API server then makes each port a host port


def resources(cluster, pod):
    dice = cluster.dice
    for _ in range(dice.randint(1, 3)):
        devices = dice.maybe(0.3, {GPU: dice.one("0", "1", "2")})
        amounts = {
            **dice.maybe(0.7, {"cpu": dice.one("0", "250m", "500m", "1", "1.5")}),
            **dice.maybe(0.5, {"memory": dice.one("512Mi", "1G", "2Gi", "3.5Gi")}),
            **dice.maybe(0.15, {"ephemeral-storage": dice.one("4Gi", "6Gi")}),
        }
        asked = {"requests": amounts | devices, "limits": devices}
        _add_container(cluster, pod, resources={"limits": amounts | devices} if dice.chance(0.15) else asked)
    if dice.chance(0.25):
        runtime = raw("node.k8s.io/v1", "RuntimeClass", "sandboxed", handler="vm", overhead={"podFixed": OVERHEAD})
        if runtime not in cluster.objects:
            cluster.objects.append(runtime)
        pod["spec"] |= {"runtimeClassName": "sandboxed", "overhead": dict(OVERHEAD)}


def _pod_selector(dice, pod):
    """As a field to merge in, since it may be missing."""
    own = {"matchLabels": {"app": pod["metadata"]["labels"].get("app", "none")}}
    selector = dice.one(
        own,
        own,
        {"matchLabels": {"app": dice.choice(APPS)}},
        {"matchExpressions": [expression("app", dice.one("In", "NotIn"), dice.some(APPS))]},
        {"matchExpressions": [expression("app", dice.one("Exists", "Exists", "DoesNotExist"))]},
    )
    if dice.chance(0.04):
        return {}
    return {"labelSelector": {} if dice.chance(0.1) else selector} | dice.maybe(0.2, {"matchLabelKeys": ["revision"]})


def _add_terms(pod, kind, terms):
    pod["spec"].setdefault("affinity", {}).setdefault(kind, {}).setdefault(REQUIRED, []).extend(terms)


def _pod_term(dice, pod):
    by_label = dice.one(
        {},
        {"matchLabels": {"team": dice.one("a", "b")}},
        {"matchLabels": {"kubernetes.io/metadata.name": dice.choice(NAMESPACES)}},
        {"matchExpressions": [expression("team", "NotIn", ["a"])]},
    )
    return {
        "topologyKey": dice.choice(TOPOLOGY_KEYS),
        **_pod_selector(dice, pod),
        **dice.maybe(0.25, {"namespaces": dice.some(NAMESPACES)}),
        **dice.maybe(0.3, {"namespaceSelector": by_label}),
    }


def affinity(cluster, pod):
    _add_terms(pod, "podAffinity", cluster.dice.few(lambda: _pod_term(cluster.dice, pod)))


def anti_affinity(cluster, pod):
    _add_terms(pod, "podAntiAffinity", cluster.dice.few(lambda: _pod_term(cluster.dice, pod)))


def _add_spread(dice, pod, key, selector):
    constraints = pod["spec"].setdefault("topologySpreadConstraints", [])
    hard = {"whenUnsatisfiable": "DoNotSchedule"} | dice.maybe(0.25, {"minDomains": dice.randint(1, 4)})
    constraint = {
        "topologyKey": key,
        "maxSkew": dice.one(1, 1, 1, 2),
        **selector,
        **(hard if dice.chance(0.92) else {"whenUnsatisfiable": "ScheduleAnyway"}),
        **dice.maybe(0.4, {"nodeAffinityPolicy": dice.one("Honor", "Ignore")}),
        **dice.maybe(0.4, {"nodeTaintsPolicy": dice.one("Honor", "Honor", "Ignore")}),
    }
    if all(each["topologyKey"] != key for each in constraints):
        constraints.append(constraint)


def spread(cluster, pod):
    dice = cluster.dice
    for key in dice.few(lambda: dice.choice(TOPOLOGY_KEYS)):
        _add_spread(dice, pod, key, _pod_selector(dice, pod))
    if dice.chance(0.3):  # or nodeAffinityPolicy would seldom matter
        node_affinity(cluster, pod)


def node_features(cluster, pod):
    dice = cluster.dice
    if dice.chance(0.7):
        rule = {"action": dice.one("RestartAllContainers", "RestartAllContainers", "Restart")}
        rule["exitCodes"] = {"operator": "In", "values": [42]}
        _add_container(cluster, pod, restartPolicyRules=[rule]).setdefault("restartPolicy", "Never")
    if dice.chance(0.5):
        pod["spec"] |= dice.maybe(0.8, {"hostNetwork": True}) | dice.maybe(0.9, {"hostUsers": dice.chance(0.2)})


def required_drivers(cluster, pod):
    storage = cluster.storage
    cluster.dice.one(storage.add_inline_disks, storage.add_bound_claims, storage.add_provisioned_claims)(pod)


def sibling_rule(cluster, pod, roles):
    """A rule between the members of a gang."""
    dice = cluster.dice
    labels = {"job": pod["metadata"]["labels"]["job"]} | dice.maybe(0.5, {"role": dice.choice(roles)})
    selector = {"labelSelector": {"matchLabels": labels}}
    match dice.one("podAffinity", "podAntiAffinity", "spread"):
        case "spread":
            _add_spread(dice, pod, dice.choice(TOPOLOGY_KEYS), selector)
        case "podAffinity" as kind:
            _add_terms(pod, kind, [selector | {"topologyKey": dice.one(ZONE, *TOPOLOGY_KEYS)}])
        case kind:
            _add_terms(pod, kind, [selector | {"topologyKey": dice.one(HOSTNAME, HOSTNAME, *TOPOLOGY_KEYS)}])


PLACEMENT_TRAITS = {
    "tolerations": tolerations,
    "node-affinity": node_affinity,
    "host-ports": host_ports,
    "resources": resources,
    "affinity": affinity,
    "anti-affinity": anti_affinity,
    "spread": spread,
}
VOLUME_TRAITS = {
    "inline-disks": lambda cluster, pod: cluster.storage.add_inline_disks(pod),
    "bound-claims": lambda cluster, pod: cluster.storage.add_bound_claims(pod),
    "provisioned-claims": lambda cluster, pod: cluster.storage.add_provisioned_claims(pod),
    "local-claims": lambda cluster, pod: cluster.storage.add_local_claims(pod),
}
TRAITS = PLACEMENT_TRAITS | VOLUME_TRAITS
DEVICE_TRAITS = dict.fromkeys(
    ("device-taints", "device-taint-rules"), lambda cluster, pod: cluster.devices.add_claim(pod)
)
CLAIM_TRAITS = {
    f"device-{kind}": lambda cluster, pod, kind=kind: cluster.claims.add(pod, kind)
    for kind in ("sets", "shares", "partitions")
}
NEWER_TRAITS = {"node-features": node_features, "required-drivers": required_drivers, **DEVICE_TRAITS, **CLAIM_TRAITS}


def traits_for(minor, in_memory=False):
    """The scheduler of 1.36.2 crashes on a DeviceTaintRule, so on that version only the reference can judge one."""
    newer = [each for each in NEWER_TRAITS if each != "device-taint-rules" or minor > 36 or in_memory]
    return (*TRAITS, *(newer if minor >= 36 else ()))


def gates_for(minor):
    return ["UserNamespacesHostNetworkSupport"] * (minor >= 36) + ["VolumeLimitScaling"] * (minor == 36)
