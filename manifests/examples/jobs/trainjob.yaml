# For Kubeflow Trainer v2, which makes a JobSet of the runtime. The runtime has no podGroupPolicy: that PodGroup would
# also count the pods that are made only after an initializer has finished, and could never be complete.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-gang
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      # A preempted pod fails its Job by the podFailurePolicy below, and the JobSet then makes it again.
      failurePolicy:
        maxRestarts: 3
        rules:
          - action: RestartJobSetAndIgnoreMaxRestarts
            onJobFailureReasons: [PodFailurePolicy]
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              backoffLimit: 0
              podFailurePolicy:
                rules:
                  - action: FailJob
                    onPodConditions: [{type: DisruptionTarget, status: "True"}]
              template:
                metadata:
                  annotations:
                    gangway.dev/min-member: all
                spec:
                  schedulerName: gangway
                  restartPolicy: Never
                  containers:
                    - name: node
                      image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-gang}
  trainer:
    numNodes: 4
    command: [torchrun, --no-python, sh, -c, 'echo "rank $RANK of $WORLD_SIZE"']
    resourcesPerNode:
      requests: {cpu: "2", memory: 4Gi}
      limits: {nvidia.com/gpu: 1}
