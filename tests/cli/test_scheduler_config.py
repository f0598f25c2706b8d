import pytest
import yaml
from click.testing import CliRunner

from extender.cli import main
from extender.config import LONGEST_HOLD_SECONDS

TLS = ["--tls-ca=/pki/ca.crt", "--tls-cert=/pki/client.crt", "--tls-key=/pki/client.key"]


def printed(*arguments):
    result = CliRunner().invoke(main, ["scheduler-config", *arguments])
    assert result.exit_code == 0, result.output
    return yaml.safe_load(result.stdout)


def test_no_pod_can_go_round_the_extender_and_no_held_bind_times_out():
    quick, binder = printed()["extenders"]
    for entry in (quick, binder):
        assert (entry["ignorable"], entry["nodeCacheCapable"]) == (False, True)
        assert "managedResources" not in entry
    assert "bindVerb" not in quick
    assert int(binder["httpTimeout"].removesuffix("s")) > LONGEST_HOLD_SECONDS


def test_each_name_gets_one_profile_and_flags_replace_the_file(tmp_path):
    def names(*arguments):
        return [profile["schedulerName"] for profile in printed(*arguments)["profiles"]]

    file = tmp_path / "gangway.yaml"
    file.write_text("schedulerNames: [volcano, gangway, volcano]")
    assert names() == ["gangway"]
    assert names(f"--config={file}") == ["volcano", "gangway"]
    assert names(f"--config={file}", "--scheduler-name=123") == ["123"]


@pytest.mark.parametrize(
    ("arguments", "lease"),
    [
        ([], "kube-system/gangway"),
        (["--lease=team/batch"], "team/batch"),
        (["--scheduler-name=default-scheduler"], "kube-system/kube-scheduler"),
    ],
)
def test_only_the_default_scheduler_gets_the_default_lease(arguments, lease):
    election = printed(*arguments)["leaderElection"]
    assert f"{election['resourceNamespace']}/{election['resourceName']}" == lease


def test_tls_applies_to_both_entries():
    for entry in printed("--url=https://gangway.example:8888/", *TLS)["extenders"]:
        assert (entry["urlPrefix"], entry["enableHTTPS"]) == ("https://gangway.example:8888", True)
        assert entry["tlsConfig"]["caFile"] == "/pki/ca.crt"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--url=127.0.0.1:8888"], "is not a URL"),
        (["--url=http://127.0.0.1:88888"], "is not a URL"),
        (["--url=http://[::1"], "is not a URL"),
        (["--url=https://gangway.example"], "trusts any server"),
        (TLS, "need an https"),
        (["--lease=gangway"], "NAMESPACE/NAME"),
        (["--lease=kube-system/kube-scheduler"], "belongs to the default scheduler"),
        (["--scheduler-name=Gang Way"], "--scheduler-name"),
        (["--config=no-such-file.yaml"], "no-such-file.yaml"),
    ],
)
def test_bad_input_gets_one_line_and_no_configuration(arguments, complaint):
    result = CliRunner().invoke(main, ["scheduler-config", *arguments])
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert result.stderr.count("\n") == 1
