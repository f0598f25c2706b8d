"""A model of kube-scheduler that drives the real engine through traces and logs of jobs."""
