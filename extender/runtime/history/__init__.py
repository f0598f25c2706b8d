"""Writes history to the API server, and reads it back. Start at `keeper.py`."""
