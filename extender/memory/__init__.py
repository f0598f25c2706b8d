"""A cluster in memory, for the demo, the simulator and `serve --snapshot`."""
