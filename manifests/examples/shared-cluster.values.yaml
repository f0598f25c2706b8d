# Chart values to begin with, for a GPU cluster that several teams share. What is not here has a default that suits.
# docs/administering.md has the quotas and time limits that go with them.
extender:
  image:
    repository: registry.example/gangway  # yours

config:
  gangs:
    # A gang that lost a member and cannot get it back gives up its devices, and its controller starts it again.
    # Leave this out if your gangs are bare pods, which nothing makes again.
    onDegraded: restart
  preemption:
    # No work is evicted for a higher priority in its first ten minutes.
    minRuntimeSeconds: 600
  logging:
    format: json

userRoles:
  reader:
    # For those who run `gangway nodes` and `doctor`. They can read the pods of every namespace.
    # Researchers need no more than `view` on their own.
    enabled: true
    subjects: [{kind: Group, name: gpu-admins}]

# These need the Prometheus Operator's CRDs and Grafana's sidecar.
# monitoring:
#   serviceMonitor: {enabled: true}
#   alerts: {enabled: true}
#   dashboard: {enabled: true}
