"""A control plane that accepts all that the generator makes for its version."""

from tests.kit.generator import gates_for
from tests.kit.harness import launch, programs


def launch_with_gates():
    return launch(gates=gates_for(programs.kubernetes_minor()))
