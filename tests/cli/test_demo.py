import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console

from extender.cli import demo
from extender.memory.objects import pod
from tests.cli.running import ANY_PORTS, GANGWAY, running
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch
from tests.needs import on_path


def test_the_tour_packs_and_starts_one_gang_after_the_other():
    output = subprocess.run([*GANGWAY, "demo", "--exit"], capture_output=True, text=True, check=True).stdout
    _, packing, competing, room = re.split(r"^\d\. ", output, flags=re.MULTILINE)
    assert "cpu-1  no GPU  web" in packing and "gpu-1  [####]  infer-1 infer-2 infer-3 infer-4" in packing
    assert "train-a: Started, 3 of 3 bound" in competing and "train-b: Queued, 0 of 3 bound. " in competing
    assert "train-b: Started, 3 of 3 bound" in room
    assert "status page" in room


def test_it_names_the_page_where_a_gang_waits_and_waits_are_true(tmp_path):
    def gang(name):
        return json.loads(fetch(f"{status_url}/api/v1/gangs/default/{name}")[1])

    with running(tmp_path, "demo", *ANY_PORTS, until="Ctrl.C") as gangway:
        url, status_url = gangway.urls
        assert f"The status page shows why train-c waits: {status_url}/#gang=default/train-c" in gangway.output()
        assert "<title>Gangway" in fetch(status_url)[1]
        wait_until(lambda: gang("train-c")["waitingSeconds"] > 2.5, "the gang has waited for a while")
        assert gang("train-c")["reason"]["code"] == "NoRoom"

        sent_at = time.time()
        fetch(f"{url}/filter", body=json.dumps({"Pod": pod("pair-0", 2, group="pair"), "NodeNames": []}).encode())
        assert gang("pair")["waitingSeconds"] <= time.time() - sent_at + 1.1  # timestamps have whole seconds


def replies_in(text):
    while text := text.lstrip():
        reply, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield reply


def test_the_printed_lines_work_when_pasted(tmp_path):
    on_path("curl", "install it with your package manager")
    with running(tmp_path, "demo", *ANY_PORTS, until="Ctrl.C") as gangway:
        pasted = gangway.output().partition("\n# ")[2].partition("\nServing")[0]
        shell = subprocess.run(["sh"], input="# " + pasted, capture_output=True, text=True, timeout=60)
        fits, scores, bound, alone, second, *binds, gang = replies_in(shell.stdout)
        gangway.terminate()
        assert gangway.wait(30) == 0 and "WARNING" not in gangway.output()

    assert fits["NodeNames"] == ["gpu-1", "gpu-2", "gpu-3"]
    assert {each["Host"]: each["Score"] for each in scores} == {"gpu-1": 10, "gpu-2": 0, "gpu-3": 0}
    assert (alone["NodeNames"], second["NodeNames"]) == ([], ["gpu-2"])
    assert [bound, *binds] == [{"Error": ""}] * 3
    assert (gang["state"], gang["bound"]) == ("Started", 2)


def test_a_busy_default_port_is_replaced_and_a_chosen_one_is_an_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy, ExitStack() as ports:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        assert address not in demo._open(ports, Console(), "--listen", None, address).url
        assert "is in use" in capsys.readouterr().out
        result = subprocess.run([*GANGWAY, "demo", "--listen", address], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "") and "the port is in use" in result.stderr


def test_the_manual_shows_the_replies_that_the_demo_gives(tmp_path):
    on_path("curl", "install it with your package manager")
    page = (Path(__file__).parents[2] / "docs/http-api.md").read_text()
    examples = re.findall(r"```sh\n(curl .*?)```\n\n```json\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 5
    with running(tmp_path, "demo", *ANY_PORTS, until="Ctrl.C") as gangway:
        for command, shown in examples:
            command = command.replace("http://127.0.0.1:8888", gangway.urls[0])
            assert json.loads(subprocess.check_output(command, shell=True, timeout=60)) == json.loads(shown)
