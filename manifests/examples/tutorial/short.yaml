apiVersion: batch/v1
kind: Job
metadata: {name: short, namespace: speech}
spec:
  template:
    metadata:
      annotations: {gangway.dev/time-limit: 1h}
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 4}}}]
