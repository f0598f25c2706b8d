apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: gpus, namespace: speech}
spec:
  max: {nvidia.com/gpu: 12}
