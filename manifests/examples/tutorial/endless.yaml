apiVersion: batch/v1
kind: Job
metadata: {name: endless, namespace: speech}
spec:
  template:
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 4}}}]
