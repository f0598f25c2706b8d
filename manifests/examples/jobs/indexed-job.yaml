# Four pods that start together or not at all. One annotation makes the gang; no PodGroup is needed.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # Counted for each index, failures make the Job controller pause for seconds, and not for minutes.
  backoffLimitPerIndex: 3
  maxFailedIndexes: 0
  # Without this a preempted pod counts towards backoffLimit, and one preemption of a large gang fails the Job.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      annotations:
        gangway.dev/min-member: all  # or a number, no more than parallelism
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox:1.37
          command: [sh, -c, 'echo "rank $JOB_COMPLETION_INDEX"; sleep 60']
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {nvidia.com/gpu: 1}
