from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from extender.cli import main
from extender.config import parse_config
from tests.kit.harness import chart
from tests.needs import skip_without_programs

SAMPLES = Path(__file__).parents[1] / "migration" / "samples"


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, ["import", *map(str, arguments)], input=stdin)


@pytest.mark.parametrize("sample", ["values.yaml", "configuration.yaml"])
def test_the_chart_takes_the_values_and_hands_gangway_the_same_configuration(sample):
    values, config = run(SAMPLES / sample), run(SAMPLES / sample, "--format", "config")
    assert values.exit_code == config.exit_code == 0
    with skip_without_programs():
        rendered = chart.render(yaml.safe_load(values.stdout))
    (data,) = (raw["data"] for raw in rendered if raw["kind"] == "ConfigMap")
    handed = yaml.safe_load(data["gangway.yaml"])
    del handed["gate"]  # the chart's own account of what it installed
    assert parse_config(handed) == parse_config(yaml.safe_load(config.stdout))
    assert "of the chart's values: replicas" in config.stderr


def test_text_stays_text_for_helm_and_for_terminals():
    result = run("-", stdin='scheduler: {nodeSelector: {a: "y", b: "1e3"}, "odd\\e[2J\\nkey": 1}')
    assert "a: 'y'" in result.stdout and "b: '1e3'" in result.stdout
    assert "note: scheduler.odd\\x1b[2J\\nkey: not carried over\n" in result.stderr


def test_a_bad_file_gives_one_line_and_no_output():
    result = run("-", stdin="scheduler: [")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
