"""Gangway, a kube-scheduler extender. These modules are internal: no Python API is offered."""
