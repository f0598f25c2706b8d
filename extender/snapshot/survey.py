"""What a snapshot knows beside its objects: the schedulers, their Leases and permissions, and what went unread.

These are conclusions, not the objects that they were drawn from, so a snapshot needs no command line or ConfigMap.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic.alias_generators import to_camel

from extender.objects.kinds import Raw
from extender.objects.workloads import Ceiling

DEFAULT_LEASE = "kube-system/kube-scheduler"

# Keys of `Survey.unread`, beside the names of resources.
SCHEDULERS = "the schedulers' pods"
LEASES = "leases"
PERMISSIONS = "the schedulers' permissions"
SERVICE = "the running service"
VERSION = "the API server's version"


class History(NamedTuple):
    """A request to read owners and events too, which only some commands need."""

    everywhere: bool  # or in the one namespace
    kind: str = ""  # an owner's kind to look for, as it was typed


@dataclass(slots=True)
class LiveService:
    """What the status listener said. It is never saved."""

    status: Raw
    gangs: list[Raw]
    calendar: list[Raw] | None = None  # if it was asked for


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False, defer_build=True)


class Named(Record):
    name: str = ""


class Extender(Record):
    """One entry of a KubeSchedulerConfiguration, with the scheduler's defaults."""

    url_prefix: str = ""
    filter_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    http_timeout: str = "5s"
    ignorable: bool = False
    managed_resources: list[Named] = []

    @field_validator("url_prefix")
    @classmethod
    def _drop_credentials(cls, url: str) -> str:
        return re.sub(r"//[^/]*@", "//", url).partition("?")[0]


class Denial(Record):
    permission: str
    stops_scheduling: bool = True
    only_in_own_namespace: bool = False
    advisory: bool = False  # Gangway works without it, but cannot judge some rules


class Sidecar(Record):
    """`gangway serve`, as a container runs it."""

    listen: str = "127.0.0.1:8888"
    lease: str = ""
    config: dict[str, Any] | None = None  # None if it could not be read
    verbs_are_open: bool = False  # to callers outside its pod that have no certificate


class Replica(Record):
    name: str
    host: str = ""  # the hostname that its containers have
    ready: bool = True


class Scheduler(Record):
    """One workload, or one configuration file. A workload with Gangway alone has no names."""

    source: str
    namespace: str = ""
    account: str = ""  # empty if it signs in some other way
    names: list[str] = []
    stock: bool = True  # a kube-scheduler
    version: str = ""
    lease: str = ""  # empty if it holds no election
    extenders: list[Extender] | None = None  # None if its configuration could not be read
    hosts: list[str] = []  # how its Lease holders' names begin; empty if that is not known
    running: int | None = None
    replicas: list[Replica] = []  # Gangway's pods, but for those that are being deleted
    trouble: str = ""  # why its pods do not run
    invalid: str = ""  # what is wrong with its configuration
    gangway: Sidecar | None = None
    denials: list[Denial] = []


class Lease(Record):
    holder: str = ""
    renewed_at: float = 0
    seconds: float = 15

    def is_held(self, now: float) -> bool:
        return bool(self.holder) and now <= self.renewed_at + self.seconds


class OwnerKind(Record):
    group: str = ""
    kind: str
    names: list[str] = []  # the plural, then the short names
    read_in: str | None = None  # the namespace in which it was listed; empty for all, and None for none

    def answers_to(self, typed: str) -> bool:
        """As in kubectl: a name in lower case, which a version and the start of a group may follow."""
        name, _, group = typed.partition(".")
        group = re.sub(r"^v\d\w*(\.|$)", "", group)
        kind = self.kind.lower()
        return name in (kind, f"{kind}s", *self.names) and self.group.startswith(group)


class OwnerName(NamedTuple):
    group: str
    kind: str
    name: str


class Owner(Record):
    """A Job, a Deployment or the like."""

    namespace: str
    name: OwnerName
    uid: str = ""
    created: float = 0
    owners: list[OwnerName] = []
    wanted: int | None = None  # how many pods it should have now; None if its kind does not say
    one_by_one: bool = False  # it makes a pod only once the one before is ready
    ceiling: Ceiling | None = None  # if it makes some of its pods only after others have run
    failed: int = 0
    suspended: bool = False
    ended: str = ""  # how, if it has
    refusal: str = ""  # why its status says that it cannot create pods
    pod_group: str = ""  # the one that its template names
    misplaced: list[str] = []  # our annotations that belong on its template


class Autoscaler(Record):
    source: str
    karpenter: bool = False
    flags: dict[str, str] = {}  # those that bear on Gangway


class Survey(Record):
    taken_at: float = 0  # by the API server's clock
    live: bool = False  # read from a cluster, so that what is not in it does not exist
    server_version: str = ""
    schedulers: list[Scheduler] = []
    leases: dict[str, Lease] = {}
    absent: list[str] = []  # resources that the server does not have
    unread: dict[str, str] = {}  # what could not be read, and why
    unread_extras: dict[str, str] = {}  # the same for kinds that few answers need, and that only those mention
    read_only_in: dict[str, str] = {}  # of both, the resources that were read in one namespace
    status_writers: dict[str, list[str]] = {}  # others who wrote a PodGroup's status lately, by its name
    group_controllers: list[str] = []  # workloads that are known to do so
    autoscalers: list[Autoscaler] = []
    owner_kinds: list[OwnerKind] = []
    owners: list[Owner] = []


def release_of(version: str) -> tuple[int, int] | None:
    """The minor and the patch number of `v1.30.1`, `1.30.1-eks-1234` or `v1.30.1+k3s1`."""
    found = re.match(r"v?1\.(\d{1,4})\.(\d{1,4})", version)
    return (int(found[1]), int(found[2])) if found else None
