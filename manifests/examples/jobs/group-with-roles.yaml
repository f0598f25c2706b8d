# One gang of two Jobs. It starts once the learner and three of the five actors fit, and never without the learner.
apiVersion: batch/v1
kind: Job
metadata:
  name: rl-learner
spec:
  completions: 1
  parallelism: 1
  # Without this a preempted pod counts towards backoffLimit, and one preemption of a large gang fails the Job.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      annotations:
        gangway.dev/group: rl
        gangway.dev/role: learner
        gangway.dev/role-min-member: learner=1,actor=3
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers:
        - name: learner
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {nvidia.com/gpu: 1}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rl-actors
spec:
  completions: 5
  parallelism: 5
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      annotations:
        gangway.dev/group: rl
        gangway.dev/role: actor
        gangway.dev/role-min-member: learner=1,actor=3
    spec:
      schedulerName: gangway
      restartPolicy: Never
      containers:
        - name: actor
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {nvidia.com/gpu: 1}
