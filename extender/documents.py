"""The one place that reads users' files, so that every command takes the same encodings and gives the same errors."""

import json
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import orjson
import yaml


class InputError(Exception):
    """Something that the user gave cannot be used. The message is one line and names the cause."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads YAML as Kubernetes does: timestamps stay text, and a repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, since shells on Windows redirect into UTF-16."""
    return data.decode(json.detect_encoding(data))


def read_text(path: Path) -> str:
    """The text of a file, or of standard input for `-`."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        return decode(data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not valid text; save the file as UTF-8") from None


def parse_documents(text: str, source: str) -> list[Any]:
    """Every non-empty document of a YAML or JSON text."""
    if text.lstrip().startswith(("{", "[")) and (documents := _parse_json_stream(text)) is not None:
        return documents
    try:
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = _likely_slip(text.split("\n")[max(0, number - 2) : number]) or error.problem
        raise InputError(f"{source}: line {number}: not valid YAML or JSON: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML or JSON: {' '.join(str(error).split())}") from None


def read_documents(path: Path) -> list[Any]:
    return parse_documents(read_text(path), str(path))


def _likely_slip(lines: list[str]) -> str | None:
    """The parser's own words for these say nothing to a person."""
    if any(line.lstrip(" ").startswith("\t") for line in lines):
        return "indent with spaces, not tabs"
    if any(line.startswith("```") for line in lines):
        return "remove the Markdown fence"
    return "it has a no-break space; type it again" if any("\xa0" in line for line in lines) else None


def _parse_json_stream(text: str) -> list[Any] | None:
    """One JSON value or several in a row, as appending `kubectl -o json` gives. None if it is not JSON."""
    documents: list[Any] = []
    while text := text.strip():
        try:
            return [*documents, orjson.loads(text)]
        except orjson.JSONDecodeError as error:
            try:
                documents.append(orjson.loads(text[: error.pos]))
            except orjson.JSONDecodeError:
                return None
            text = text[error.pos :]
    return documents
