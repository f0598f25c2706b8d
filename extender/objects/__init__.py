"""Slim records of Kubernetes' objects, their parsers, and the reasons that pods are given."""
