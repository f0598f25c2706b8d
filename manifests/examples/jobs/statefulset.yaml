# Four replicas that start together. A StatefulSet makes a preempted pod again by itself.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
spec:
  replicas: 4
  podManagementPolicy: Parallel  # by default each pod is made only once the one before is ready
  serviceName: shards
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
      annotations:
        gangway.dev/min-member: all
    spec:
      schedulerName: gangway
      containers:
        - name: shard
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {nvidia.com/gpu: 1}
