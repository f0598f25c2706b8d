"""All that is known about the cluster, and what-ifs about it."""
