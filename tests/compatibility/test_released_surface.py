"""All that was released is still there. Add to the product; do not take from released.yaml to make this pass."""

import json
from pathlib import Path

import yaml

from tests.compatibility.surface import SNAPSHOT, observe, run
from tests.kit.harness.chart import CHART

RELEASED = yaml.safe_load(Path(__file__).with_name("released.yaml").read_text())


def test_the_released_surface_is_part_of_todays(tmp_path):
    today = observe(tmp_path, CHART)
    gone = [
        f"{part}: {subject}: {name}"
        for part, subjects in RELEASED.items()
        for subject, names in subjects.items()
        for name in names
        if name not in today[part].get(subject, ())
    ]
    assert not gone, "\n".join(gone)


def test_a_snapshot_that_the_release_wrote_means_what_it_meant():
    def items(*arguments):
        return json.loads(run(*arguments, f"--snapshot={SNAPSHOT}", "--output=json").stdout)["items"]

    states = {gang["name"]: gang["state"] for gang in items("gangs", "-A")}
    assert states == {"running": "Started", "next": "Reserved", "large": "Queued", "short": "Incomplete"}
    causes = {each["name"]: each["reason"]["code"] for each in items("why", "-A")}
    assert causes == {"next": "Starting", "large": "NoRoom", "short": "TooFewMembers", "stray": "NoSuchScheduler"}
    gpus = {each["name"]: each["devices"]["nvidia.com/gpu"] for each in items("nodes") if each["devices"]}
    assert {name: (each["used"], each["reserved"]) for name, each in gpus.items()} == {"n1": (4, 0), "n2": (0, 2)}
