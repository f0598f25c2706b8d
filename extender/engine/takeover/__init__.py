"""A new leader: which pods it must fence, and how it rebuilds the queue."""
