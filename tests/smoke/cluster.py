"""kubectl and helm, tied to the one cluster that was named."""

import json
import os
import subprocess
import time

# These would replace the kubeconfig's server or credentials, or change where Helm keeps a release.
_OVERRIDES = ("KUBECONFIG", "KUBERNETES_", "HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER")


class Failure(Exception):
    pass


class CommandFailed(Failure):
    pass


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


def name_of(raw):
    return raw["metadata"]["name"]


def condition_of(raw, kind):
    return next((each for each in raw.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


def is_ready(raw):
    return condition_of(raw, "Ready").get("status") == "True" and "deletionTimestamp" not in raw["metadata"]


class Cluster:
    def __init__(self, kubeconfig, context, namespace, patience):
        self.kubeconfig, self.namespace, self.patience = kubeconfig, namespace, patience
        self._env = {key: value for key, value in os.environ.items() if not key.startswith(_OVERRIDES)}
        self._env |= {"KUBECONFIG": str(kubeconfig), "KUBERC": "off"}
        contexts = self._run("kubectl", f"--kubeconfig={kubeconfig}", "config", "get-contexts", "--output=name").split()
        # The file's current context is whatever its owner last worked on.
        require(
            context in contexts if context else len(contexts) == 1,
            f"name one of the contexts in {kubeconfig}: {', '.join(contexts) or 'it has none'}",
        )
        self.context = context or contexts[0]

    def kubectl(self, *arguments, stdin=""):
        return self._run("kubectl", *self._target("--context"), *arguments, stdin=stdin)

    def helm(self, *arguments, stdin=""):
        return self._run("helm", *self._target("--kube-context"), *arguments, stdin=stdin)

    def gangway(self, command, *arguments):
        return self._run("gangway", command, *self._target("--context"), *arguments)

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "--output=json") or "null")

    def list(self, kinds, *flags):
        return json.loads(self.kubectl("get", kinds, *flags, "--output=json"))["items"]

    def create(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("create", "--filename=-", stdin=json.dumps(listed))

    def wait_until(self, condition, what):
        """What the condition returns once it holds. A command that fails meanwhile is tried again."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                if result := condition():
                    return result
                error = ""
            except CommandFailed as failure:
                error = f"\n{failure}"
            require(time.monotonic() < deadline, f"waited {self.patience} s in vain until {what}{error}")
            time.sleep(1)

    def _target(self, context_flag):
        return f"--kubeconfig={self.kubeconfig}", f"{context_flag}={self.context}", f"--namespace={self.namespace}"

    def _run(self, *command, stdin=""):
        limit = self.patience + 60  # a command with a timeout of its own says more when that ends
        try:
            result = subprocess.run(command, input=stdin, env=self._env, capture_output=True, text=True, timeout=limit)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CommandFailed(str(error)) from None
        if result.returncode:
            raise CommandFailed(f"{' '.join(command)}:\n{result.stdout}{result.stderr}".strip())
        return result.stdout
