"""Devices that are handed out one by one, whoever publishes them: which exist, who has them, and what still fits."""
