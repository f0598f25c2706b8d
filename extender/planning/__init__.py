"""Finds nodes for a whole gang. Everything here is a pure function of a view of the cluster."""
