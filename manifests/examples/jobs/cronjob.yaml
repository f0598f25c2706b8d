# Each night's Job is a gang of its own.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 2 * * *
  concurrencyPolicy: Forbid  # or Jobs pile up while one waits
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 4
      parallelism: 4
      # Without this a preempted pod counts towards backoffLimit, which fails the Job.
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget}]
      template:
        metadata:
          annotations:
            gangway.dev/min-member: all
        spec:
          schedulerName: gangway
          restartPolicy: Never
          containers:
            - name: worker
              image: busybox:1.37
              command: [sleep, "60"]
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {nvidia.com/gpu: 1}
