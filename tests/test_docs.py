"""The docs' links lead somewhere, and their reference pages keep up with the code."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from extender.config import Config, parse_config
from extender.objects import annotations

ROOT = Path(__file__).parents[1]
CONFIGURATION = (ROOT / "docs" / "configuration.md").read_text()
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    "example", re.findall(r"```console\n\$ gangway (.*?)```", TUTORIAL, re.DOTALL), ids=lambda it: it[:20]
)
def test_the_tutorial_shows_how_each_answer_begins(example):
    typed, shown = example.split("\n", 1)
    folder, settings = ROOT / "manifests" / "examples" / "tutorial", os.environ | {"TZ": "UTC", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "extender", *typed.split()]
    printed = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, check=False).stdout
    assert printed.startswith(shown)


def test_the_defaults_shown_are_the_defaults():
    shown = yaml.safe_load(re.search(r"```yaml\n(.*?)```", CONFIGURATION, re.DOTALL)[1])
    assert parse_config(shown).model_dump() == Config().model_dump()


def test_every_key_and_annotation_is_described():
    sections = Config().model_dump(by_alias=True)
    keys = [f"{name}.{key}" for name, keys in sections.items() if isinstance(keys, dict) for key in keys]
    names = [
        value for name, value in vars(annotations).items() if name.isupper() and str(value).startswith("gangway.dev/")
    ]
    described = set(re.findall(r"`([^`\n]+)`", CONFIGURATION)) | {annotations.PREFIX}
    assert [key for key in keys + names if not {key, key.partition(".")[0] + ".*"} & described] == []
