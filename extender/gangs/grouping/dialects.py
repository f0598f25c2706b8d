"""Every way to say "these pods are a gang", in one table. The first row that a pod matches wins."""

from dataclasses import dataclass
from typing import NamedTuple

from extender.objects import annotations, kinds
from extender.objects.annotations import KOORDINATOR, SIGS_GROUP, X_K8S_GROUP
from extender.objects.kinds import Kind
from extender.objects.native import NativeGroup
from extender.objects.topology_marks import Marks
from extender.workloads.expansion import POD_GROUP_LABEL
from extender.workloads.kind import WholeGang
from extender.workloads.kinds import job_set, leader_worker_set


@dataclass(frozen=True, slots=True, eq=False)
class Dialect:
    """Each key is looked for among a pod's labels and then its annotations."""

    name: str
    name_keys: tuple[str, ...]  # with none, its module finds the name
    group_kinds: tuple[Kind, ...] = ()
    size_keys: tuple[str, ...] = ()  # serve where there is no group object
    timeout_keys: tuple[str, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    whole: WholeGang | None = None  # the name is on all of a workload's pods, and needs `min-member: all`


_SIZE, _TIMEOUT = (annotations.MIN_MEMBER,), (annotations.TIMEOUT,)

DIALECTS = (
    Dialect("scheduler-plugins", (POD_GROUP_LABEL,), (kinds.POD_GROUPS,)),
    Dialect(
        "volcano",
        (annotations.VOLCANO_GROUP,),
        (kinds.VOLCANO_POD_GROUPS, kinds.KUBE_BATCH_POD_GROUPS, kinds.KUBE_BATCH_DEV_POD_GROUPS),
    ),
    COSCHEDULING := Dialect(
        "coscheduling",
        annotations.COSCHEDULING_NAMES,
        (kinds.SIGS_POD_GROUPS,),
        size_keys=(f"{SIGS_GROUP}/min-available", f"{X_K8S_GROUP}/min-available", f"{KOORDINATOR}min-available"),
        timeout_keys=(f"{KOORDINATOR}waiting-time",),
        ignored_keys=(f"{KOORDINATOR}match-policy", f"{KOORDINATOR}mode"),
    ),
    GROUP := Dialect("group", (annotations.GROUP,), (), _SIZE, _TIMEOUT),
    JOB_SET := Dialect("jobset", (job_set.NAME,), (), _SIZE, _TIMEOUT, whole=job_set.WHOLE),
    LEADER_WORKER_SET := Dialect(
        "leaderworkerset", (leader_worker_set.NAME,), (), _SIZE, _TIMEOUT, whole=leader_worker_set.WHOLE
    ),
    CONTROLLER := Dialect("controller", (), (), (*_SIZE, "scheduling.volcano.sh/group-min-member"), _TIMEOUT),
    NATIVE := Dialect("native", (), (kinds.NATIVE_POD_GROUPS,), timeout_keys=_TIMEOUT),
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
    role_minimum: tuple[str, str] | None  # its role, and its role-min-member
    joined: tuple[str, str] | None  # its own gang's name, and Koordinator's list of those that start with it
    native_group: NativeGroup | None
    marks: Marks
    pod_set: str
    has_index: bool
