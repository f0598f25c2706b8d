# For KubeRay, started with --batch-scheduler=scheduler-plugins (in its chart, batchScheduler.name).
# It always gives its pods the scheduler name scheduler-plugins-scheduler (scheduler-plugins in v1.4.0), so Gangway
# has to answer to that too. In Gangway's chart:
#
#   config:
#     schedulerNames: [gangway, scheduler-plugins-scheduler]
#
# KubeRay makes the PodGroup once, of the head and all workers, and does not resize it when replicas change.
# It makes preempted pods again by itself.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  labels:
    ray.io/gang-scheduling-enabled: "true"
spec:
  rayVersion: "2.52.0"
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 2}
                limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 2}
