"""The configuration file. Every key is optional, and an unknown one is an error, so a typo cannot pass."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from extender.documents import InputError, read_documents

# No bind is held longer than this. The scheduler's bind timeout has to exceed it.
LONGEST_HOLD_SECONDS = 900
INSTALLATION = r"[-a-z0-9]+/[-a-z0-9.]+"  # the namespace and name of Gangway's Deployment

Strategy = Literal["pack", "best-fit", "fgd", "spread", "least-allocated", "allocatable"]
SchedulerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?$", max_length=253)]


class Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls_and_check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                close = difflib.get_close_matches(str(key), known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"known keys: {', '.join(known)}"
                raise ValueError(f"unknown key {key} ({hint})")
        # A section whose lines are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}


class WeightedResource(Section):
    name: str = Field(min_length=1)
    weight: int = Field(default=1, gt=0)


class Allocatable(Section):
    mode: Literal["Least", "Most"] = "Least"
    resources: tuple[WeightedResource, ...] = Field(
        default=(WeightedResource(name="cpu", weight=1 << 20), WeightedResource(name="memory")), min_length=1
    )


class Scoring(Section):
    strategy: Strategy = "pack"
    weights: dict[str, Annotated[float, Field(ge=0)]] = {}
    allocatable: Allocatable = Allocatable()
    keep_off_device_nodes: bool = True
    pick_node: bool = True


class Gangs(Section):
    timeout_seconds: float = Field(default=60, gt=0, le=LONGEST_HOLD_SECONDS)
    arrival_seconds: float = Field(default=2, ge=0, le=60)
    compact: bool = True
    evict_partly_bound: bool = True
    on_degraded: Literal["report", "restart"] = "report"
    degraded_seconds: float = Field(default=300, ge=0)


class Faults(Section):
    suspect_nodes: bool = True
    start_seconds: float = Field(default=300, gt=0)
    restart_seconds: float = Field(default=60, ge=0, le=3600)
    max_spare_percent: float = Field(default=20, ge=0, le=100)


class Queue(Section):
    order: Literal["fair", "age"] = "fair"
    half_life_seconds: float = Field(default=86400, ge=1)
    assured_run_seconds: float = Field(default=14400, ge=1)


class Gate(Section):
    installation: str = Field(default="", pattern=f"^({INSTALLATION})?$")
    policy: bool = False
    min_waiting_pods: int = Field(default=16, ge=1)
    linger_seconds: float = Field(default=10, ge=0, le=86400)

    @model_validator(mode="after")
    def _name_the_installation(self) -> "Gate":
        if self.policy and not self.installation:
            raise ValueError("policy needs installation, such as gangway-system/gangway")
        return self


class Claims(Section):
    enabled: bool = True
    after_seconds: float = Field(default=300, ge=0)
    renew_seconds: float = Field(default=300, ge=1)
    max: int = Field(default=1, ge=1, le=32)
    backfill: bool = True


def _switch_as_word(value: Any) -> Any:
    """YAML reads a bare `on` or `off` as a boolean."""
    return ("on" if value else "off") if isinstance(value, bool) else value


class Preemption(Section):
    mode: Annotated[Literal["on", "report", "off"], BeforeValidator(_switch_as_word)] = "on"
    victim_wait_seconds: float = Field(default=600, gt=0)
    min_runtime_seconds: float = Field(default=0, ge=0)
    consolidate: bool = False


class Autoscaling(Section):
    mode: Annotated[Literal["auto", "off", "pods", "request"], BeforeValidator(_switch_as_word)] = "auto"
    protect_gangs: bool = True
    after_seconds: float = Field(default=5, ge=0)
    max_gangs: int = Field(default=4, ge=1)
    wait_seconds: float = Field(default=900, gt=0)
    accept_seconds: float = Field(default=120, gt=0)
    provisioning_class: str = Field(default="best-effort-atomic-scale-up.autoscaling.x-k8s.io", min_length=1)
    parameters: dict[str, str] = {}


class Quotas(Section):
    mode: Annotated[Literal["off", "report", "enforce"], BeforeValidator(_switch_as_word)] = "enforce"


# Narrowest first. A cluster has those of one or two of these sources: NVIDIA's GPU operator, Topograph (under its
# present names and its earlier ones), GKE and EKS.
_WELL_KNOWN_LEVELS = (
    "cloud.google.com/gce-topology-host",
    "accelerator.topograph.run/sub-domain",
    "nvidia.com/gpu.clique",
    "accelerator.topograph.run/domain",
    "network.topology.nvidia.com/accelerator",
    "topology.k8s.aws/ultraserver-id",
    "topology.k8s.aws/network-node-layer-4",
    "fabric.topograph.run/tier-0",
    "network.topology.nvidia.com/leaf",
    "cloud.google.com/gce-topology-subblock",
    "topology.k8s.aws/network-node-layer-3",
    "fabric.topograph.run/tier-1",
    "network.topology.nvidia.com/spine",
    "cloud.google.com/gce-topology-block",
    "topology.k8s.aws/network-node-layer-2",
    "fabric.topograph.run/tier-2",
    "network.topology.nvidia.com/core",
    "topology.k8s.aws/network-node-layer-1",
    "fabric.topograph.run/tier-3",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
)


class Topology(Section):
    levels: tuple[str, ...] = _WELL_KNOWN_LEVELS


def _check_url(url: str) -> str:
    """The messages never quote the URL, which may hold a password."""
    if any(mark in url for mark in "@?#"):
        raise ValueError("must hold no credentials and no query; a token belongs in tokenFile")
    if not re.fullmatch(r"https?://([-.\w]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/\S*)?", url):
        raise ValueError("must be a URL such as http://prometheus.monitoring:9090")
    return url.rstrip("/")


class Prometheus(Section):
    url: Annotated[str, AfterValidator(_check_url)]
    token_file: str = ""
    ca_file: str = ""
    insecure_skip_verify: bool = False
    cpu_series: str = Field(default="instance:node_cpu:ratio", min_length=1)
    memory_series: str = Field(default="instance:node_memory_utilisation:ratio", min_length=1)
    node_label: str = Field(default="instance", min_length=1)
    window_seconds: int = Field(default=900, ge=1)


class Load(Section):
    """Where the load-aware policies get their figures: Prometheus if it is given, else metrics.k8s.io."""

    prometheus: Prometheus | None = None
    interval_seconds: float = Field(default=30, ge=0.1)
    stale_seconds: float = Field(default=300, gt=0)

    @model_validator(mode="after")
    def _outlast_the_interval(self) -> "Load":
        if self.stale_seconds <= self.interval_seconds:
            raise ValueError("staleSeconds must be longer than intervalSeconds")
        return self


class Scored(Section):
    # Against the strategy's 1. Strategies use the whole range of scores, so at 1 they would drown a policy.
    weight: float = Field(default=5, ge=0, le=1e6)


class TargetLoadPacking(Scored):
    target_utilization: float = Field(default=40, gt=0, le=100)
    default_millicores: int = Field(default=1000, ge=0, le=10**9)
    requests_multiplier: float = Field(default=1.5, gt=0, le=1000)


class LoadVariationRiskBalancing(Scored):
    safe_variance_margin: float = Field(default=1, ge=0)
    safe_variance_sensitivity: float = Field(default=1, ge=0)


class NodeResourceTopologyMatch(Scored):
    strategy: Literal["LeastAllocated", "MostAllocated", "BalancedAllocation", "LeastNUMANodes"] = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = ()
    stale_seconds: float = Field(default=300, gt=0)


class NetworkOverhead(Scored):
    namespaces: tuple[str, ...] = Field(default=("default",), min_length=1)
    weights_name: str = "UserDefined"
    network_topology_name: str = "nt-default"


class TopologicalSort(Section):
    namespaces: tuple[str, ...] = Field(default=("default",), min_length=1)
    max_wait_seconds: float = Field(default=30, gt=0)


class SySched(Scored):
    default_profile_namespace: str = "default"
    default_profile_name: str = "all-syscalls"


class Policies(Section):
    """Each policy is off unless its key is present, and not `false`."""

    target_load_packing: TargetLoadPacking | None = None
    load_variation_risk_balancing: LoadVariationRiskBalancing | None = None
    node_resource_topology_match: NodeResourceTopologyMatch | None = None
    network_overhead: NetworkOverhead | None = None
    topological_sort: TopologicalSort | None = None
    sy_sched: SySched | None = None
    load: Load = Load()

    @model_validator(mode="before")
    @classmethod
    def _read_switches(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: None if on is False else {} if on is None or on is True else on for key, on in data.items()}


class History(Section):
    days: int = Field(default=35, ge=1, le=400)


class Logging(Section):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class Config(Section):
    scheduler_names: tuple[SchedulerName, ...] = Field(default=("gangway",), min_length=1)
    scoring: Scoring = Scoring()
    gangs: Gangs = Gangs()
    faults: Faults = Faults()
    queue: Queue = Queue()
    gate: Gate = Gate()
    claims: Claims = Claims()
    preemption: Preemption = Preemption()
    autoscaling: Autoscaling = Autoscaling()
    quotas: Quotas = Quotas()
    topology: Topology = Topology()
    policies: Policies = Policies()
    history: History = History()
    logging: Logging = Logging()

    _by_hand: bool = False

    @property
    def by_hand(self) -> bool:
        """No scheduler has filtered the nodes that the verbs are sent."""
        return self._by_hand

    @property
    def reads_budgets(self) -> bool:
        """The chart grants the right to read them on the same terms."""
        return self.preemption.mode != "off" or self.gangs.on_degraded == "restart"

    @property
    def may_restart_gangs(self) -> bool:
        """Otherwise Gangway lacks the right to evict, or to read the budgets."""
        return self.preemption.mode == "on" or self.gangs.on_degraded == "restart"

    @property
    def may_delete_pods(self) -> bool:
        """To take back borrowed or lent room past a disruption budget. The chart grants the right on the same terms."""
        return self.preemption.mode == "on"

    def for_hand_use(self) -> "Config":
        """Snapshots and the demo are driven by curl: the two shortcuts for speed are off unless asked for."""
        scoring, gangs = self.scoring, self.gangs
        if "pick_node" not in scoring.model_fields_set:
            scoring = scoring.model_copy(update={"pick_node": False})
        if "arrival_seconds" not in gangs.model_fields_set:
            gangs = gangs.model_copy(update={"arrival_seconds": 0})
        config = self.model_copy(update={"scoring": scoring, "gangs": gangs})
        config._by_hand = True
        return config


def parse_config(data: Any, source: str = "configuration") -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(str(part) for part in problem["loc"])
            text = "must be a mapping of keys" if problem["type"] == "model_type" else problem["msg"]
            problems.append(f"{key + ': ' if key else ''}{text.removeprefix('Value error, ')}")
        raise InputError(f"{source}: {'; '.join(problems)}") from None


def load_config(path: Path | None, scheduler_names: tuple[str, ...] = ()) -> Config:
    """Read the file, if there is one. Names from the command line replace those in it."""
    documents = read_documents(path) if path else []
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} documents; the configuration is one")
    config = parse_config(documents[0] if documents else {}, str(path))
    if scheduler_names:
        names = parse_config({"schedulerNames": scheduler_names}, "--scheduler-name").scheduler_names
        config = config.model_copy(update={"scheduler_names": names})
    return config
