"""Each shell completes a line as it would at its prompt."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from extender.cli import COMMANDS
from tests.kit.harness import programs
from tests.needs import on_path, skip_without_programs

LINES = [
    ("gangway ga", "gangs"),
    ("gangway nodes --gro", "--group-by"),
    ("gangway gangs -o w", "wide"),
    ("gangway gangs --snapshot sav", "saved.json"),
]
SET_UP = {
    "bash": (["--norc", "-i"], "source <(gangway completion bash)"),
    "zsh": (["-f", "-i"], "autoload -U compinit; compinit -u -D; source <(gangway completion zsh)"),
}


@pytest.fixture
def home(tmp_path):
    """The options with which to run a program in a folder of its own that holds one file."""
    (tmp_path / "saved.json").touch()
    path = os.pathsep.join(map(str, (tmp_path, Path(sys.executable).parent, os.environ["PATH"])))
    return {"cwd": tmp_path, "env": {"PATH": path, "HOME": str(tmp_path), "TERM": "xterm", "LANG": "C.UTF-8"}}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60, **options).stdout


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes_at_the_prompt(shell, home):
    flags, set_up = SET_UP[shell]
    # Once completed, each line is only written down. A script's own calls go through env, which knows no function.
    typed = [set_up, 'gangway() { echo "$@" >> lines; }', *(f"{line}\t" for line, _ in LINES), "exit", ""]
    terminal, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = [on_path(shell, "install it with your package manager"), *flags]
    with subprocess.Popen(command, start_new_session=True, **streams, **home) as process:
        os.write(terminal, "\n".join(typed).encode())
        while process.poll() is None:
            if select.select([terminal], [], [], 0.05)[0]:
                os.read(terminal, 65536)
    for end in (terminal, theirs):
        os.close(end)
    assert [line.split()[-1] for line in (home["cwd"] / "lines").read_text().splitlines()] == [end for _, end in LINES]


def test_fish_completes(home):
    script = "gangway completion fish | source; for line in $argv; complete --do-complete $line; end"
    found = output(on_path("fish", "install it with your package manager"), "-c", script, *dict(LINES), **home)
    assert [line.partition("\t")[0] for line in found.splitlines()] == [end for _, end in LINES]


def test_kubectl_completes_its_plugin(home):
    with skip_without_programs():
        kubectl = programs.program("kubectl")
    script = home["cwd"] / "kubectl_complete-gangway"
    script.write_text(output("gangway", "completion", "kubectl", **home))
    script.chmod(0o755)

    def complete(line):
        return [each.partition("\t")[0] for each in output(kubectl, "__complete", *line.split(), **home).splitlines()]

    assert [complete(line) for line, _ in LINES] == [["gangs", ":4"], ["--group-by", ":4"], ["wide", ":4"], [":0"]]


def test_completing_a_command_imports_none_of_them():
    script = """if True:
        import sys
        from click.shell_completion import ShellComplete
        from extender.cli import main
        print(*(item.value for item in ShellComplete(main, {}, "gangway", "").get_completions([], "")))
        assert "numpy" not in sys.modules
    """
    assert output(sys.executable, "-c", script).split() == list(COMMANDS)
