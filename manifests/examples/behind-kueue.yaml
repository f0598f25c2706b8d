# A gang that Kueue admits and Gangway places. See "Behind Kueue" in docs/sharing.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpus}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: everyone  # the queues of a cohort borrow from each other
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: vision}}
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]  # and each other resource that the pods request
      flavors: [{name: gpus, resources: [{name: nvidia.com/gpu, nominalQuota: 16}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: training, namespace: vision}
spec: {clusterQueue: vision}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: vision
  labels: {kueue.x-k8s.io/queue-name: training}
spec:
  suspend: true
  parallelism: 2
  completions: 2
  template:
    metadata:
      annotations: {gangway.dev/min-member: all}
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers:
        - {name: train, image: example.com/train, resources: {limits: {nvidia.com/gpu: 8}}}
