# For Kubeflow's training-operator v1, started with --gang-scheduler-name=gangway.
# It then makes a PodGroup of all replicas, and gives the pods its label and that scheduler name.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: all-reduce
spec:
  runPolicy:
    schedulingPolicy:
      scheduleTimeoutSeconds: 120
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure  # with Never, one preempted pod fails the job for good
      template: &template
        spec:
          containers:
            - name: pytorch  # the operator looks for this name
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              command:
                - python
                - -c
                - |
                  import torch, torch.distributed as dist
                  dist.init_process_group("nccl")
                  ranks = torch.ones(1, device="cuda")
                  dist.all_reduce(ranks)
                  print(f"{ranks.item():.0f} ranks took part")
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {nvidia.com/gpu: 1}
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template: *template
