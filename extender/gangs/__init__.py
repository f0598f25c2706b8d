"""What a gang is, in every dialect: its members, its state, its seats and its place in the queue."""
