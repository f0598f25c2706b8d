"""Drives the engine: timers, open binds, retries and metrics."""
