# Values of the scheduler-plugins chart, for a cluster of DCU nodes.
scheduler:
  name: scheduler-plugins-scheduler
  image: registry.example/scheduler-plugins/kube-scheduler:v0.29.7
  replicaCount: 3
  leaderElect: true
  nodeSelector:
    pool: system
  tolerations:
    - key: dedicated
      operator: Exists
  resources:
    requests:
      cpu: 500m
  affinity:

controller:
  replicaCount: 3

plugins:
  enabled: ["Coscheduling", "NodeResourcesAllocatable"]
  disabled: ["PrioritySort"]  # to make way for Coscheduling's order

pluginConfig:
  - name: Coscheduling
    args:
      permitWaitingTimeSeconds: 120
  - name: NodeResourcesAllocatable
    args:
      mode: Least
      resources:
        - name: hygon.com/dcu
          weight: 100
# - name: SySched
