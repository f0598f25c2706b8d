"""Chooses victims, evicts them, and keeps their room for the work that they went for."""
