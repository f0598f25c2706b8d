"""Watches pods come, wait, run and end. It decides nothing, and only the live service has it."""
