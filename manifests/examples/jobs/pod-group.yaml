# A gang of different pods: a launcher without a GPU, and two workers. The label joins a pod to the PodGroup.
# Nothing makes a bare pod again after a preemption. For that, use Jobs, as in group-with-roles.yaml.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: sweep
spec:
  minMember: 3
  scheduleTimeoutSeconds: 120
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-launcher
  labels:
    scheduling.x-k8s.io/pod-group: sweep
spec:
  schedulerName: gangway
  restartPolicy: Never
  containers:
    - name: launcher
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-worker-0
  labels:
    scheduling.x-k8s.io/pod-group: sweep
spec:
  schedulerName: gangway
  restartPolicy: Never
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {nvidia.com/gpu: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-worker-1
  labels:
    scheduling.x-k8s.io/pod-group: sweep
spec:
  schedulerName: gangway
  restartPolicy: Never
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {nvidia.com/gpu: 2}
