"""A SparkApplication. Its running driver decides on the executors, so `fit` cannot expand it."""

from extender.workloads.kind import WorkloadKind, kind_of

KIND = WorkloadKind(kind_of("SparkApplication", "sparkoperator.k8s.io", "v1beta2"), short_names=("sparkapp",))
