"""A cluster at one moment: what is kept of it, its files, and what the engine makes of it."""
