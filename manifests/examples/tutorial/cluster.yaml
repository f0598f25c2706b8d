# The cluster of docs/tutorial.md, as `kubectl get` would save it. Its latest time, 10:00 UTC, is taken to be now.
apiVersion: v1
kind: Node
metadata: {name: n1}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata: {name: n2}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune
  namespace: speech
  creationTimestamp: "2027-01-04T09:00:00Z"
spec:
  schedulerName: gangway
  nodeName: n1
  activeDeadlineSeconds: 14400
  containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 8}}}]
status: {phase: Running, startTime: "2027-01-04T09:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: probe
  namespace: speech
  creationTimestamp: "2027-01-04T10:00:00Z"
spec:
  schedulerName: gangway
  nodeName: n2
  activeDeadlineSeconds: 14400
  containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 2}}}]
status: {phase: Running, startTime: "2027-01-04T10:00:00Z"}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: train, namespace: vision, creationTimestamp: "2027-01-04T09:30:00Z"}
spec: {minMember: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-0
  namespace: vision
  creationTimestamp: "2027-01-04T09:30:00Z"
  labels: {scheduling.x-k8s.io/pod-group: train}
spec:
  schedulerName: gangway
  containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  namespace: vision
  creationTimestamp: "2027-01-04T09:30:00Z"
  labels: {scheduling.x-k8s.io/pod-group: train}
spec:
  schedulerName: gangway
  containers: [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 8}}}]
