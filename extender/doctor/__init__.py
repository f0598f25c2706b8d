"""Checks how the schedulers of a cluster are installed."""
