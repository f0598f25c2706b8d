"""The engine's state as plain data, for the status API and the commands."""
