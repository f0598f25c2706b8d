# Two groups of a leader and a worker. Each group is a gang, so one can serve while the other waits.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
spec:
  replicas: 2
  startupPolicy: LeaderCreated  # with LeaderReady, the leader and its workers would wait for each other
  leaderWorkerTemplate:
    size: 2
    restartPolicy: RecreateGroupOnPodRestart  # a group that loses a pod is made again, and waits as a gang
    workerTemplate:  # the leader's too, where there is no leaderTemplate
      metadata:
        annotations:
          gangway.dev/min-member: all
      spec:
        schedulerName: gangway
        containers:
          - name: server
            image: busybox:1.37
            command: [sleep, infinity]
            resources:
              requests: {cpu: "1", memory: 1Gi}
              limits: {nvidia.com/gpu: 1}
