"""One module for each kind of workload, with all that the service, `why` and `fit` know of it."""
