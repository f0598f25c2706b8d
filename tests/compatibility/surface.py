"""What users and their scripts can see of Gangway, as lists of names. It is found by using the program."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from extender.cli import main
from extender.memory.objects import pod
from extender.objects import annotations
from extender.objects.reasons import Code
from tests.cli.running import ANY_PORTS, running
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import fetch

SNAPSHOT = Path(__file__).with_name("format-1.snapshot.yaml")
QUESTIONS = ["why -A", "why podgroup/large", "why pod/stray", "why pod/running-0", "doctor", "gangs -A", "nodes"]
PAGES = ["/", "/healthz", "/readyz", "/metrics"]
API = ["status", "gangs", "gangs/default/next", "gangs/default/large", "gangs/default/none", "nodes"]
ENUMERATED_LABELS = ("state", "kind", "verb")


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def keys_of(value, path=""):
    """Such as `.items[].name`."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    items = value.items() if isinstance(value, dict) else ()
    return {found for key, item in items for found in (f"{path}.{key}", *keys_of(item, f"{path}.{key}"))}


def commands():
    found = {"gangway": _flags(run("--help").stdout)}
    for name in re.findall(r"^  ([a-z][-a-z]*) ", run("--help").stdout.partition("Commands:")[2], re.MULTILINE):
        found[name] = _flags(run(name, "--help").stdout)
    return found


def _flags(text):
    found = set()
    for names, choices in re.findall(r"^  (-[-\w]+(?:, -[-\w]+)?)(?: \[([-\w|]+)\])?", text, re.MULTILINE):
        found |= {*names.split(", "), *(f"{names.split()[-1]}={choice}" for choice in choices.split("|") if choice)}
    return found


def outputs(folder):
    """Each command's exit status and JSON keys."""
    saved, as_json = f"--snapshot={SNAPSHOT}", "--output=json"
    results = {question: run(*question.split(), saved, as_json) for question in (*QUESTIONS, "snapshot")}
    for name, gpus in (("a pod that fits", 1), ("a pod that does not", 8)):
        results[f"fit, {name}"] = run("fit", "--filename=-", saved, as_json, stdin=json.dumps(pod("new", gpus)))
    (folder / "nodes.csv").write_text("cpu_milli,memory_mib,gpu,model\n8000,8192,4,T4")
    (folder / "pods.csv").write_text("cpu_milli,memory_mib,num_gpu,creation_time,deletion_time\n1000,1024,1,0,60")
    trace = ["simulate", f"--nodes={folder}/nodes.csv", f"--pods={folder}/pods.csv", "--strategy=pack", as_json]
    results |= {"simulate": run(*trace), "simulate --replay": run(*trace, "--replay")}
    return {name: {f"exit {each.exit_code}", *keys_of(json.loads(each.stdout))} for name, each in results.items()}


def service(folder):
    """The routes with their statuses and JSON keys, and the metrics after a gang has timed out and started."""
    (folder / "config.yaml").write_text("{gangs: {timeoutSeconds: 2}}")
    flags = [f"--snapshot={SNAPSHOT}", f"--config={folder}/config.yaml", *ANY_PORTS]
    with running(folder, "serve", *flags, until="verbs on") as gangway, ThreadPoolExecutor() as pool:
        verbs, status = gangway.urls
        routes = {}

        def ask(route, body=None):
            code, text = fetch((verbs if body else status) + route, body=body and json.dumps(body).encode())
            reply = {} if route in PAGES else json.loads(text)
            seen = routes.setdefault(f"{'POST' if body else 'GET'} {route}", set())
            seen |= {f"status {code}", *keys_of(reply)}
            return reply

        def offer(name, gpus, group):
            return ask("/filter", {"Pod": pod(name, gpus, group=group), "NodeNames": ["n1", "n2"]})["NodeNames"]

        def bind(name):
            return ask("/bind", {"PodName": name, "Node": "n2"})["Error"]

        def start_the_gang():
            members = ("next-0", "next-1")
            assert [offer(name, 1, "next") for name in members] == [["n2"], ["n2"]]
            return not any(pool.map(bind, members))

        def samples():
            families = text_string_to_metric_families(fetch(f"{status}/metrics")[1])
            return [(each.type, sample) for each in families for sample in each.samples]

        offer("short-0", 1, "short")
        wait_until(lambda: offer("next-0", 1, "next"), "a member is steered")
        for route in (*PAGES, *(f"/api/v1/{page}" for page in API)):
            ask(route)
        assert bind("next-0"), "held alone, it is refused when the gang times out"
        wait_until(start_the_gang, "the gang starts")
        ask("/prioritize", {"Pod": pod("lone"), "NodeNames": ["n1", "n2"]})
        victims = {"n1": {"Pods": [{"UID": "gone"}]}}
        ask("/preempt", {"Pod": pod("lone", priority=2_000_000_000), "NodeNameToMetaVictims": victims})

        metrics = {}
        for kind, sample in samples():
            if sample.name.startswith("gangway_"):
                labels = (f"{key}={value}" if key in ENUMERATED_LABELS else key for key, value in sample.labels.items())
                metrics.setdefault(sample.name, {f"a {kind}"}).update(labels)
    return routes, metrics


def settings(schema_file):
    """Every key of the chart's values, the configuration's among them, with its choices."""
    schema = json.loads(schema_file.read_text())

    def keys(node, path):
        node = schema["definitions"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        found = {f"{path}={choice}" for choice in node.get("enum", ()) if isinstance(choice, str)}
        for other in node.get("anyOf", ()):
            found |= keys(other, path)
        for key, inner in node.get("properties", {}).items():
            found |= {f"{path}.{key}", *keys(inner, f"{path}.{key}")}
        return found | (keys(node["items"], f"{path}[]") if "items" in node else set())

    return {section: {"exists", *keys(node, "")} for section, node in schema["properties"].items()}


def names():
    """These two have no interface that lists them."""
    known = {value for value in vars(annotations).values() if re.fullmatch(r"gangway\.dev/.+", str(value))}
    return {"annotations": known, "reason codes": {code.value for code in Code}}


def observe(folder, chart):
    routes, metrics = service(folder)
    return {
        "commands": commands(),
        "outputs": outputs(folder),
        "routes": routes,
        "metrics": metrics,
        "values": settings(chart / "values.schema.json"),
        "names": names(),
    }
