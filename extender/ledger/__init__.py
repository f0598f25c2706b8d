"""Who uses or holds what on each node, in columns."""
