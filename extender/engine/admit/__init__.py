"""Goes through the queue, and gives each gang room, a remedy or a reason."""
