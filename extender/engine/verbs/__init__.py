"""The scheduler's four questions. None does I/O or waits: they sit in its one serial loop."""
