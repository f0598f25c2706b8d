"""The one place that reads users' files, so that every command takes the same encodings and gives the same errors."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import yaml


class InputError(Exception):
    """Something that the user gave cannot be used. The message is one line and names the cause."""


OnRepeat = Callable[[str], None]
"""Is told of each repeated key, whose later value then counts, as with kubectl. Without one that is an error."""

_SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ODD_SPACE = "[\xa0\u2000-\u200b\u202f\u3000]"
_ODD_SPACE_AS_SYNTAX = re.compile(rf"[ -]*(?:[\w./-]+:)?{_ODD_SPACE}")
_NO_BREAK = "it has a no-break space or the like; type it again"
_TEMPLATE = "it is a template; render it first, as with `helm template`"


class _Loader(_SAFE_LOADER):  # type: ignore[misc]
    """Reads YAML as Kubernetes does: timestamps stay text."""

    def __init__(self, text: str, source: str, on_repeat: OnRepeat | None) -> None:
        super().__init__(text)
        self._source, self._on_repeat, self._checked = source, on_repeat, set[yaml.MappingNode]()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Keys are compared before `<<` brings in others, which they may override."""
        seen: set[Hashable] = set()
        for key, _ in () if node in self._checked else node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    self._repeated(key)
                seen.add(key.value)
        if "<<" in (key.value for key, _ in node.value):
            self._checked.add(node)
        super().flatten_mapping(node)

    def _repeated(self, key: yaml.ScalarNode) -> None:
        problem = f"key {key.value!r} appears twice"
        if not self._on_repeat:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        self._on_repeat(f"{self._source}: line {key.start_mark.line + 1}: {problem}; the later one counts")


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


def parse_documents(text: str, source: str, on_repeat: OnRepeat | None = None) -> list[Any]:
    """Every non-empty document of a YAML or JSON text."""
    if text.lstrip().startswith(("{", "[")) and (documents := _parse_json_stream(text)) is not None:
        if on_repeat:
            for key in _repeated_in_json(text):
                on_repeat(f"{source}: key {key!r} appears twice; the later one counts")
        return documents
    try:
        _refuse_odd_spaces(text)
        loader: Any = partial(_Loader, source=source, on_repeat=on_repeat)
        return [document for document in yaml.load_all(text, loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = _likely_slip(text.split("\n")[:number]) or error.problem
        raise InputError(f"{source}: line {number}: not valid YAML or JSON: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML or JSON: {' '.join(str(error).split())}") from None


def read_documents(path: Path, on_repeat: OnRepeat | None = None) -> list[Any]:
    return parse_documents(read_text(path), str(path), on_repeat)


def _refuse_odd_spaces(text: str) -> None:
    """Text from a web page has them in place of spaces. To YAML they are letters, so a field would go unseen."""
    if not re.search(_ODD_SPACE, text):
        return
    lines = re.split("\r\n|[\n\r\x85\u2028\u2029]", text)
    for token in yaml.scan(text, _SAFE_LOADER):
        mark: Any = token.start_mark
        found = getattr(token, "plain", False) and _ODD_SPACE_AS_SYNTAX.match(lines[mark.line])
        if found and mark.column < found.end():
            raise yaml.MarkedYAMLError(problem=_NO_BREAK, problem_mark=mark)


def _likely_slip(so_far: list[str]) -> str | None:
    """The parser's own words for these say nothing to a person. It stops on the last of the lines."""
    lines = so_far[-2:]
    if any(re.search(r"(^|[:-] )\s*\{[{%]", line) for line in lines) or any(
        line.startswith(("{{", "{%")) for line in so_far
    ):
        return _TEMPLATE
    if any(line.lstrip(" ").startswith("\t") for line in lines):
        return "indent with spaces, not tabs"
    if any(line.startswith("```") for line in lines):
        return "remove the Markdown fence"
    return _NO_BREAK if any(re.search(_ODD_SPACE, line) for line in lines) else None


def _repeated_in_json(text: str) -> list[str]:
    """For valid JSON. The fast parser keeps the later value without a word."""
    repeated: list[str] = []

    def compare(pairs: list[tuple[str, Any]]) -> None:
        repeated.extend(key for key, times in Counter(key for key, _ in pairs).items() if times > 1)

    decoder = json.JSONDecoder(object_pairs_hook=compare)
    while text := text.strip():
        text = text[decoder.raw_decode(text)[1] :]
    return repeated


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
