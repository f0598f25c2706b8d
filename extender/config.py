"""The configuration file. Every key is optional, and an unknown one is an error, so a typo cannot pass."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from extender.documents import InputError, read_documents

# No bind is held longer than this. The scheduler's bind timeout has to exceed it.
LONGEST_HOLD_SECONDS = 900

Strategy = Literal["pack", "best-fit", "fgd", "spread", "least-allocated", "allocatable"]
SchedulerName = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]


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
    evict_partly_bound: bool = False


class Claims(Section):
    enabled: bool = True
    after_seconds: float = Field(default=300, ge=0)
    renew_seconds: float = Field(default=300, ge=1)


def _switch_as_word(value: Any) -> Any:
    """YAML reads a bare `on` or `off` as a boolean."""
    return ("on" if value else "off") if isinstance(value, bool) else value


class Preemption(Section):
    mode: Annotated[Literal["on", "report", "off"], BeforeValidator(_switch_as_word)] = "on"
    victim_wait_seconds: float = Field(default=600, gt=0)


class Topology(Section):
    levels: tuple[str, ...] = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class Policies(Section):
    """Each policy is off unless its key is present."""


class Logging(Section):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class Config(Section):
    scheduler_names: tuple[SchedulerName, ...] = Field(default=("gangway",), min_length=1)
    scoring: Scoring = Scoring()
    gangs: Gangs = Gangs()
    claims: Claims = Claims()
    preemption: Preemption = Preemption()
    topology: Topology = Topology()
    policies: Policies = Policies()
    logging: Logging = Logging()

    def for_hand_use(self) -> "Config":
        """Snapshots and the demo are driven by curl: the two shortcuts for speed are off unless asked for."""
        scoring, gangs = self.scoring, self.gangs
        if "pick_node" not in scoring.model_fields_set:
            scoring = scoring.model_copy(update={"pick_node": False})
        if "arrival_seconds" not in gangs.model_fields_set:
            gangs = gangs.model_copy(update={"arrival_seconds": 0})
        return self.model_copy(update={"scoring": scoring, "gangs": gangs})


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
