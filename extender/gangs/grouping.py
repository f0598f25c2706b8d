"""Every way to say "these pods are a gang", in one table. The first row that a pod matches wins."""

from typing import NamedTuple

from extender.cluster import annotations, kinds
from extender.cluster.kinds import Kind
from extender.cluster.pods import Pod

_SIGS = "pod-group.scheduling.sigs.k8s.io"
_X_K8S = "pod-group.scheduling.x-k8s.io"
_KOORDINATOR = "gang.scheduling.koordinator.sh/"


class Dialect(NamedTuple):
    """Each key is looked for among a pod's labels and then its annotations."""

    name: str
    name_keys: tuple[str, ...]  # with none, the gang is the pods of one controller
    group_kinds: tuple[Kind, ...] = ()
    size_keys: tuple[str, ...] = ()  # serve where there is no group object
    timeout_keys: tuple[str, ...] = ()
    ignored_keys: tuple[str, ...] = ()


DIALECTS = (
    Dialect("scheduler-plugins", ("scheduling.x-k8s.io/pod-group",), (kinds.POD_GROUPS,)),
    Dialect(
        "volcano",
        ("scheduling.k8s.io/group-name",),
        (kinds.VOLCANO_POD_GROUPS, kinds.KUBE_BATCH_POD_GROUPS, kinds.KUBE_BATCH_DEV_POD_GROUPS),
    ),
    Dialect(
        "coscheduling",
        (_SIGS, f"{_SIGS}/name", f"{_X_K8S}/name", f"{_KOORDINATOR}name"),
        (kinds.SIGS_POD_GROUPS,),
        size_keys=(f"{_SIGS}/min-available", f"{_X_K8S}/min-available", f"{_KOORDINATOR}min-available"),
        timeout_keys=(f"{_KOORDINATOR}waiting-time",),
        ignored_keys=(f"{_KOORDINATOR}groups", f"{_KOORDINATOR}match-policy", f"{_KOORDINATOR}mode"),
    ),
    Dialect(
        "controller",
        (),
        size_keys=(annotations.MIN_MEMBER, "scheduling.volcano.sh/group-min-member"),
        timeout_keys=(annotations.TIMEOUT,),
    ),
)
DIALECT_OF_KIND = {kind: dialect for dialect in DIALECTS for kind in dialect.group_kinds}


class GangKey(NamedTuple):
    dialect: Dialect
    namespace: str
    name: str
    owner_uid: str = ""  # a Job made again under its old name is another gang


class Declared(NamedTuple):
    """What a pod says of its gang, as it was written."""

    size: str
    timeout: str
    ignored: tuple[str, ...]
    on_degraded: str


def gang_key(pod: Pod) -> GangKey | None:
    for dialect in DIALECTS:
        if name := pod.marked(dialect.name_keys):
            return GangKey(dialect, pod.namespace, name)
        if not dialect.name_keys and pod.marked(dialect.size_keys):
            name, uid = (pod.owner.name, pod.owner.uid) if pod.owner else (pod.name, "")
            return GangKey(dialect, pod.namespace, name, uid)
    return None


def declared_by(pod: Pod, dialect: Dialect) -> Declared:
    ignored = tuple(key for key in dialect.ignored_keys if key in pod.annotations)
    on_degraded = pod.annotations.get(annotations.ON_DEGRADED, "")
    return Declared(pod.marked(dialect.size_keys), pod.marked(dialect.timeout_keys), ignored, on_degraded)
