"""Finds the control plane's programs, or installs them from conda-forge into the user's cache.

GANGWAY_E2E_KUBERNETES is a minor version such as `1.29`, or `newest`. Unset, any version at hand will do.
"""

import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path

KUBERNETES = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl")
PACKAGE_OF = {"helm": "kubernetes-helm"}  # where the names differ


class MissingPrograms(Exception):
    pass


def cache_folder():
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gangway"


@functools.cache
def program(name):
    """The path of a program. The first call may need the network."""
    wanted = os.environ.get("GANGWAY_E2E_KUBERNETES", "")
    found = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS", "")) or shutil.which(name)
    if name not in KUBERNETES:
        return found or _install(name, [PACKAGE_OF.get(name, name)], name)
    if found and (not wanted or f"v{wanted}." in _version_text(found)):
        return found
    version = wanted or "newest"
    pin = "" if version == "newest" else f"={version}"
    return _install(f"kubernetes-{version}", [f"kubernetes-server{pin}", f"kubernetes-client{pin}"], name)


def find_all():
    return {name: program(name) for name in (*KUBERNETES, "etcd", "helm")}


def kubernetes_minor():
    return int(_version_text(program("kube-apiserver")).split(".")[1])


def _version_text(path):
    arguments = ["version", "--client"] if path.endswith("kubectl") else ["--version"]
    return subprocess.run([path, *arguments], capture_output=True, text=True).stdout


def _install(environment, packages, name):
    prefix = cache_folder() / environment
    complete = prefix / ".complete"
    if not complete.exists():
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not installer:
            raise MissingPrograms(
                f"{name} was not found. Put it on PATH or in KUBEBUILDER_ASSETS, or install micromamba, "
                f"mamba or conda, and the tests will get it from conda-forge ({', '.join(packages)})"
            )
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with open(prefix.parent / "install.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _create_environment(installer, prefix, packages)
                complete.touch()
    return str(prefix / "bin" / name)


def _create_environment(installer, prefix, packages):
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = [installer, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel, *packages]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise MissingPrograms(
            f"`{' '.join(command)}` failed; put the programs on PATH or in KUBEBUILDER_ASSETS instead:\n"
            f"{result.stdout[-1000:]}"
        )
