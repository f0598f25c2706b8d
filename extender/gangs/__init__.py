"""What a gang is, in every dialect: its members, its state, its slots and its place in the queue."""
