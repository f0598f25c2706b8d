"""Finds the schedulers in a cluster, and checks how they are installed."""
