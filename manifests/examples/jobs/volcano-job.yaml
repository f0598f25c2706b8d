# For Volcano's job controller, without its scheduler. Gangway has to answer to that name. In Gangway's chart:
#
#   config:
#     schedulerNames: [gangway, volcano]
#
# Each task is a role, so the workers never start without the master. Queues are not read.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ps
spec:
  schedulerName: volcano
  # After a preemption all pods are made again, and wait as one gang. Each such restart counts towards maxRetry.
  maxRetry: 20
  policies:
    - {event: PodEvicted, action: RestartJob}
    - {event: PodFailed, action: RestartJob}
  tasks:
    - name: master
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: master
              image: busybox:1.37
              command: [sleep, "60"]
              resources:
                requests: {cpu: "1", memory: 1Gi}
    - name: worker
      replicas: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: busybox:1.37
              command: [sleep, "60"]
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {nvidia.com/gpu: 1}
