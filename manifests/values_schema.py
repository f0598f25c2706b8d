"""The chart's values schema. Its `config` part comes from Gangway's own model, so Helm catches typos."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from extender.config import Config

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
SWITCH: Schema = {"type": "boolean"}
OBJECT: Schema = {"type": "object"}
OBJECTS: Schema = {"type": "array", "items": OBJECT}
TEXT_MAP: Schema = {"type": "object", "additionalProperties": TEXT}
SECONDS: Schema = {"type": "integer", "minimum": 1}


class _AsGangwayReadsIt(GenerateJsonSchema):
    """Never stricter than the model, and free of defaults and prose, which the docs hold."""

    def default_schema(self, schema: Any) -> Schema:
        return _or_null(self.generate_inner(schema["schema"]))

    def function_before_schema(self, schema: Any) -> Schema:
        inner = schema["schema"]
        if inner["type"] == "literal":  # YAML reads a bare on or off as a boolean
            return {"enum": [*inner["expected"], True, False]}
        return self.generate_inner(inner) if inner["type"] in ("model", "model-fields", "function-before") else {}

    def model_schema(self, schema: Any) -> Schema:
        model = _or_null(super().model_schema(schema))
        return {key: value for key, value in model.items() if key not in ("title", "description")}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _or_null(schema: Schema) -> Schema:
    """Gangway reads a null as an absent key."""
    if "enum" in schema:
        return {"enum": [*schema["enum"], None]}
    return schema | {"type": [schema["type"], "null"]} if isinstance(schema.get("type"), str) else schema


def _section(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _pattern(pattern: str) -> Schema:
    return {"type": "string", "pattern": pattern}


def values_schema() -> Schema:
    config = Config.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_AsGangwayReadsIt)
    definitions = config.pop("$defs")
    for policy in definitions["Policies"]["properties"].values():
        policy.get("anyOf", []).append(SWITCH)
    image = _section(
        repository={"type": "string", "minLength": 1},
        tag=TEXT,
        digest=_pattern("^(sha256:[0-9a-f]{64})?$"),
        pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
    )
    values = _section(
        config=config,
        replicas={"type": "integer", "minimum": 0},
        leaderElection=_section(enabled=SWITCH, leaseName=_pattern("^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")),
        crd=_section(install={"enum": ["auto", True, False]}),
        gate=_section(policy={"enum": ["auto", True, False]}),
        userRoles=_section(aggregate=SWITCH, reader=_section(enabled=SWITCH, subjects=OBJECTS)),
        extender=_section(image=image, resources=OBJECT, env=OBJECTS, volumeMounts=OBJECTS),
        scheduler=_section(
            image=image,
            versions=TEXT_MAP,
            resources=OBJECT,
            percentageOfNodesToScore={"type": "integer", "minimum": 0, "maximum": 100},
            extraArgs={"type": "array", "items": TEXT},
        ),
        kubeVersion=TEXT,
        imagePullSecrets=OBJECTS,
        priorityClassName=TEXT,
        nodeSelector=TEXT_MAP,
        affinity=OBJECT,
        tolerations=OBJECTS,
        topologySpreadConstraints=OBJECTS,
        podLabels=TEXT_MAP,
        podAnnotations=TEXT_MAP,
        volumes=OBJECTS,
        podSecurityContext=OBJECT,
        podDisruptionBudget=_section(enabled=SWITCH),
        status=_section(public=SWITCH),
        networkPolicy=_section(enabled=SWITCH, **{"from": OBJECTS}),
        monitoring=_section(
            serviceMonitor=_section(enabled=SWITCH, interval=_pattern("^([0-9]+(ms|s|m|h))+$"), labels=TEXT_MAP),
            alerts=_section(enabled=SWITCH, longWaitSeconds=SECONDS, staleCacheSeconds=SECONDS, labels=TEXT_MAP),
            dashboard=_section(enabled=SWITCH, labels=TEXT_MAP),
        ),
        **{"global": OBJECT, "enabled": SWITCH},  # what a parent chart passes down
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "definitions": definitions}
