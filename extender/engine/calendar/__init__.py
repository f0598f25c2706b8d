"""Room that is set aside for somebody from some time on, who may use it meanwhile, and when pods end."""
