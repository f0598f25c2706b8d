"""Installs the chart on a real cluster, runs gangs of real containers, and removes all of it again.

    python -m tests.smoke --kubeconfig FILE --image registry.example/gangway:0.1.0

This is a program, and pytest collects nothing here. It imports only the standard library, and judges by what kubectl
shows.
"""
