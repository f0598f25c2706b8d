apiVersion: v1
kind: List
items:
- apiVersion: gangway.dev/v1
  kind: GangwaySnapshot
  formatVersion: 1
  survey:
    takenAt: 1798225368.0
    live: true
    serverVersion: v1.34.3
    schedulers:
    - source: Deployment gangway-system/gangway
      namespace: gangway-system
      account: gangway
      names:
      - gangway
      version: v1.34.3
      lease: gangway-system/gangway
      extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        preemptVerb: preempt
      - urlPrefix: http://127.0.0.1:8888
        bindVerb: bind
        httpTimeout: 960s
      hosts:
      - gangway-
      running: 0
      trouble: it has no pod
      gangway:
        lease: gangway-system/gangway
        config:
          schedulerNames:
          - gangway
    - source: Pod gangway-system/gangway-0
      namespace: gangway-system
      account: gangway
      names:
      - gangway
      version: v1.34.3
      lease: gangway-system/gangway
      extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        preemptVerb: preempt
      - urlPrefix: http://127.0.0.1:8888
        bindVerb: bind
        httpTimeout: 960s
      hosts:
      - gangway-0_
      running: 1
      gangway:
        lease: gangway-system/gangway
        config:
          schedulerNames:
          - gangway
    leases:
      gangway-system/gangway:
        holder: gangway-0_1
        renewedAt: 1798225365.08382
    absent:
    - podgroups.scheduling.sigs.k8s.io
    - podgroups.scheduling.volcano.sh
    - podgroups.scheduling.incubator.k8s.io
    - podgroups.scheduling.sigs.dev
    - elasticquotas.scheduling.x-k8s.io
- apiVersion: v1
  kind: Node
  metadata:
    name: n1
    uid: b6acb371-6982-46fd-a2e7-1717fe5d39ff
    resourceVersion: '220'
    creationTimestamp: '2026-12-25T19:02:42Z'
    labels:
      kubernetes.io/hostname: n1
      topology.kubernetes.io/zone: a
  spec: {}
  status:
    capacity:
      cpu: '64'
      memory: 256Gi
      nvidia.com/gpu: '4'
      pods: '110'
    allocatable:
      cpu: '64'
      memory: 256Gi
      nvidia.com/gpu: '4'
      pods: '110'
- apiVersion: v1
  kind: Node
  metadata:
    name: n2
    uid: e6df6033-969f-48b3-99d8-50eb1c922f79
    resourceVersion: '218'
    creationTimestamp: '2026-12-25T19:02:42Z'
    labels:
      kubernetes.io/hostname: n2
      topology.kubernetes.io/zone: a
  spec: {}
  status:
    capacity:
      cpu: '64'
      memory: 256Gi
      nvidia.com/gpu: '4'
      pods: '110'
    allocatable:
      cpu: '64'
      memory: 256Gi
      nvidia.com/gpu: '4'
      pods: '110'
- apiVersion: v1
  kind: Node
  metadata:
    name: system
    uid: 309a873d-3af6-4a5e-a7c1-0e83b22aeb2f
    resourceVersion: '219'
    creationTimestamp: '2026-12-25T19:02:42Z'
    labels:
      kubernetes.io/hostname: system
  spec:
    taints:
    - key: system
      effect: NoSchedule
  status:
    capacity:
      cpu: '64'
      memory: 256Gi
      pods: '110'
    allocatable:
      cpu: '64'
      memory: 256Gi
      pods: '110'
- apiVersion: v1
  kind: Pod
  metadata:
    name: large-0
    namespace: default
    uid: 6c22a16d-83a2-4d64-892c-6efd569a1bc3
    resourceVersion: '233'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: large
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '4'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '4'
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: large-1
    namespace: default
    uid: b1caca6e-9de3-4d66-84f0-d9c7921ed667
    resourceVersion: '234'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: large
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '4'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '4'
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: next-0
    namespace: default
    uid: 2892259f-37b9-4143-b327-5f6485555b8e
    resourceVersion: '232'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: next
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '1'
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: next-1
    namespace: default
    uid: 8ef31514-fa45-4b67-a480-5d7b3c02c62b
    resourceVersion: '231'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: next
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '1'
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: running-0
    namespace: default
    uid: 1feda4d6-3389-4dc9-9764-1fd2a7516e43
    resourceVersion: '230'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: running
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '2'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '2'
    nodeName: n1
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Running
    conditions: []
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: running-1
    namespace: default
    uid: f9a4d538-66cd-4036-8e74-fe3fa7322d1b
    resourceVersion: '229'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: running
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '2'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '2'
    nodeName: n1
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Running
    conditions: []
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: short-0
    namespace: default
    uid: 896ca099-061a-4379-959c-11dda299f339
    resourceVersion: '235'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
    labels:
      scheduling.x-k8s.io/pod-group: short
  spec:
    containers:
    - name: main
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '1'
          memory: 1Gi
          nvidia.com/gpu: '1'
    securityContext: {}
    schedulerName: gangway
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: stray
    namespace: default
    uid: 2a79c9e4-b78e-4747-88bb-04b2abc0a6ef
    resourceVersion: '236'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:45Z'
  spec:
    containers:
    - name: main
      resources:
        requests:
          cpu: '1'
          memory: 1Gi
    securityContext: {}
    schedulerName: gangwy
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: v1
  kind: Pod
  metadata:
    name: gangway-0
    namespace: gangway-system
    uid: 2d2e2761-611c-4b37-81c5-18f4f878c2b0
    resourceVersion: '222'
    generation: 1
    creationTimestamp: '2026-12-25T19:02:42Z'
    labels:
      app.kubernetes.io/instance: gangway
      app.kubernetes.io/name: gangway
      app.kubernetes.io/version: 0.1.0
      istio.io/dataplane-mode: none
      sidecar.istio.io/inject: 'false'
  spec:
    volumes:
    - name: config
    initContainers:
    - name: gangway
      ports:
      - containerPort: 8889
        protocol: TCP
      resources:
        requests:
          cpu: 250m
          memory: 256Mi
      restartPolicy: Always
      securityContext: {}
    containers:
    - name: kube-scheduler
      resources:
        requests:
          cpu: 250m
          memory: 256Mi
      securityContext: {}
    serviceAccountName: gangway
    nodeName: system
    securityContext:
      seccompProfile:
        type: RuntimeDefault
    schedulerName: default-scheduler
    tolerations:
    - key: node.kubernetes.io/not-ready
      operator: Exists
      effect: NoExecute
    - key: node.kubernetes.io/unreachable
      operator: Exists
      effect: NoExecute
    priority: 0
    preemptionPolicy: PreemptLowerPriority
    topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/instance: gangway
          app.kubernetes.io/name: gangway
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/instance: gangway
          app.kubernetes.io/name: gangway
  status:
    phase: Running
    conditions: []
    qosClass: Burstable
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    creationTimestamp: '2026-12-25T19:02:45Z'
    generation: 1
    name: large
    namespace: default
    resourceVersion: '226'
    uid: 6e68e5dc-a197-4263-a6e7-845ad2730f49
  spec:
    minMember: 2
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    creationTimestamp: '2026-12-25T19:02:45Z'
    generation: 1
    name: next
    namespace: default
    resourceVersion: '225'
    uid: 12fc10c2-05dc-4a81-95d6-e18368ff9143
  spec:
    minMember: 2
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    creationTimestamp: '2026-12-25T19:02:45Z'
    generation: 1
    name: running
    namespace: default
    resourceVersion: '223'
    uid: 7d2ccded-5939-4464-9066-8e4b42a439de
  spec:
    minMember: 2
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    creationTimestamp: '2026-12-25T19:02:45Z'
    generation: 1
    name: short
    namespace: default
    resourceVersion: '224'
    uid: 9206f335-efbe-453b-b04e-ac55cae6e4c6
  spec:
    minMember: 2
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: system-cluster-critical
  value: 2000000000
  preemptionPolicy: PreemptLowerPriority
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: system-node-critical
  value: 2000001000
  preemptionPolicy: PreemptLowerPriority
