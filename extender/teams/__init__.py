"""Who shares the cluster, and what each of them uses."""
