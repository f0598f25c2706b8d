import pytest

from extender.config import Config, load_config
from extender.documents import InputError


def load(tmp_path, text, *names):
    path = tmp_path / "gangway.yaml"
    path.write_text(text)
    return load_config(path, names)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "scoring:\n  # strategy: spread\n", "---\n{}\n---\n"])
def test_everything_is_optional(tmp_path, text):
    assert load(tmp_path, text) == Config()


@pytest.mark.parametrize("word", ["on", "off", "report"])
def test_the_preemption_mode_needs_no_quotes(tmp_path, word):
    assert load(tmp_path, f"preemption: {{mode: {word}}}").preemption.mode == word


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("gangs: {timeoutSecond: 5}", "gangs: unknown key timeoutSecond (did you mean timeoutSeconds?)"),
        ("gangs: {timeoutSeconds: 901}", "gangs.timeoutSeconds: "),
        ("scoring: {weights: {nvidia.com/gpu: -1}}", "scoring.weights.nvidia.com/gpu: "),
        ("scoring: spread", "scoring: must be a mapping"),
        ("schedulerNames: [Not_A_Name]", "schedulerNames.0: "),
        ("claims: {}\nclaims: {}", "line 2: not valid YAML or JSON: key 'claims' appears twice"),
        ("claims: {}\n---\ngangs: {}", "holds 2 documents"),
    ],
)
def test_errors_name_the_key(tmp_path, text, named):
    with pytest.raises(InputError) as error:
        load(tmp_path, text)
    assert named in str(error.value)


def test_names_on_the_command_line_replace_those_in_the_file(tmp_path):
    assert load(tmp_path, "schedulerNames: [a]", "b", "c").scheduler_names == ("b", "c")


def test_hand_use_turns_the_shortcuts_off_unless_they_were_asked_for(tmp_path):
    config = load(tmp_path, "scoring: {pickNode: true}").for_hand_use()
    assert (config.scoring.pick_node, config.gangs.arrival_seconds) == (True, 0)
    assert Config().for_hand_use().scoring.pick_node is False
