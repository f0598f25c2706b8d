# One gang across three Jobs: a driver, and two replicas of two workers. The driver starts only with all four.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
spec:
  # A preempted pod fails its Job by the podFailurePolicy below. All Jobs are then made again, and wait as one gang.
  failurePolicy:
    maxRestarts: 3
    rules:
      - action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [PodFailurePolicy]
  replicatedJobs:
    - name: driver
      template:
        spec:
          backoffLimit: 0
          podFailurePolicy: &on-preemption
            rules:
              - action: FailJob
                onPodConditions: [{type: DisruptionTarget}]
          template:
            metadata:
              annotations:
                gangway.dev/min-member: all  # on every pod template
            spec:
              schedulerName: gangway
              restartPolicy: Never
              containers:
                - name: driver
                  image: busybox:1.37
                  command: [sleep, "60"]
                  resources:
                    requests: {cpu: "1", memory: 1Gi}
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 2
          completions: 2
          backoffLimit: 0
          podFailurePolicy: *on-preemption
          template:
            metadata:
              annotations:
                gangway.dev/min-member: all
                # For a rack to each replica, name your nodes' label:
                # gangway.dev/required-topology: example.com/rack
                # gangway.dev/topology-per: jobset.sigs.k8s.io/job-key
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
