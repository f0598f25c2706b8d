"""Exits with 0 if all passed and is removed, with 1 if not, and with 2 if it did not start and changed nothing."""

import argparse
import re
import secrets
import shlex
import shutil
import signal
import sys
import time
from pathlib import Path

from tests.smoke import traces
from tests.smoke.cluster import Cluster, Failure, require
from tests.smoke.objects import image_values
from tests.smoke.steps import Steps, choose_nodes

PREFIX = "gangway-smoke-"


def file(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text).resolve()


def image(text):
    image_values(text)
    return text


def run_name(text):
    if not re.fullmatch(PREFIX + "[0-9a-f]{6}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a run, such as {PREFIX}3fa85f")
    return text


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.smoke", description="Try Gangway on a cluster.", epilog=__doc__)
    add, task = parser.add_argument, parser.add_mutually_exclusive_group(required=True)
    add("--kubeconfig", type=file, required=True, metavar="FILE", help="of an administrator; there is no default")
    add("--context", metavar="NAME", help="needed unless the file has only one")
    task.add_argument("--image", type=image, help="Gangway's image, which the nodes have or can pull")
    task.add_argument("--clean", type=run_name, metavar="RUN", help="only remove what a killed run has left")
    add("--scheduler-image", type=image, metavar="IMAGE", help="default: the chart's; with no tag, the chart's tag")
    add("--workload-image", type=image, metavar="IMAGE", help="any with sh and sleep; default: Gangway's")
    files = {"type": file, "action": "append", "default": [], "metavar": "FILE"}
    add("--values", **files, help="more values for the chart, such as imagePullSecrets")
    add("--create", **files, help="objects to create in the run's namespace first, such as that Secret")
    add("--timeout", type=int, default=300, metavar="SECONDS", help="for each wait; default: 300")
    return parser.parse_args()


def passes(cluster, steps):
    try:
        for step in steps.in_order():
            timed(step.__doc__, step)
    except Exception as error:
        print(f"\nFAILED: {error if isinstance(error, Failure) else repr(error)}")
        traces.show(cluster)
        return False
    return True


def cleans_up(cluster):
    try:
        timed(f"All of {cluster.namespace} is removed", lambda: traces.remove(cluster))
    except (Failure, KeyboardInterrupt) as error:
        flags = (f"--kubeconfig={cluster.kubeconfig}", f"--context={cluster.context}", f"--clean={cluster.namespace}")
        print(f"\nFAILED: {error}\nTo remove the rest: python -m tests.smoke {shlex.join(flags)}")
        return False
    return True


def timed(title, action):
    print(f"{title} ... ", end="", flush=True)
    started = time.monotonic()
    action()
    print(f"ok, {time.monotonic() - started:.0f} s", flush=True)


def main():
    options = parse_arguments()
    run = options.clean or PREFIX + secrets.token_hex(3)
    try:
        for program in ("kubectl",) if options.clean else ("kubectl", "helm"):
            require(shutil.which(program), f"{program} is not on PATH")
        cluster = Cluster(options.kubeconfig, options.context, run, options.timeout)
        nodes = [] if options.clean else choose_nodes(cluster)
    except Failure as failure:
        print(f"Not started: {failure}", file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.clean:
        return 0 if cleans_up(cluster) else 1

    print(f"Run {run}, in the context {cluster.context}, with gangs on {' and '.join(nodes)}")
    passed = False
    try:
        passed = passes(cluster, Steps(cluster, nodes, options))
    except KeyboardInterrupt:
        print("\nInterrupted.")
    finally:
        is_clean = cleans_up(cluster)
    print("Passed." if passed and is_clean else "Failed.")
    return 0 if passed and is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
