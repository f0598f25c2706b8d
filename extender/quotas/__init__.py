"""The arithmetic of quotas, in plain integers. It knows no pods, nodes or API objects."""
