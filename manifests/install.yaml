# Rendered from manifests/chart by `make manifests`. Do not edit.
#
# For Kubernetes 1.36 and 1.37; docs/install.md covers other versions, and building the image.
# The CRDs are in crd.yaml, so that deleting this file's objects deletes no PodGroups, quotas or reservations.
apiVersion: v1
kind: Namespace
metadata:
  name: gangway-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: gangway/templates/priority-class.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gangway-scheduler
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
description: Keeps workloads from preempting their scheduler. Not for other pods.
# The most that a class can have. Some clouds allow the system classes only in kube-system.
value: 1000000000
# The default scheduler places these pods, and would take its victim from the middle of a gang.
preemptionPolicy: Never
---
# Source: gangway/templates/networkpolicy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gangway
      app.kubernetes.io/instance: "gangway"
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 8889}
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
---
# Source: gangway/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gangway
      app.kubernetes.io/instance: "gangway"
---
# Source: gangway/templates/rbac-extender.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
---
# Source: gangway/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
data:
  gangway.yaml: |
    gate:
      installation: gangway-system/gangway
      policy: false
    schedulerNames:
    - gangway
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceNamespace: "gangway-system"
      resourceName: "gangway"
    clientConnection:
      qps: 500
      burst: 1000
    podMaxBackoffSeconds: 2
    percentageOfNodesToScore: 1
    profiles:
      - schedulerName: "gangway"
        plugins:
          score:
            disabled:
              - name: NodeResourcesFit
              - name: NodeResourcesBalancedAllocation
              - name: ImageLocality
            enabled:
              - {name: NodeAffinity, weight: 5}
              - {name: InterPodAffinity, weight: 5}
              - {name: PodTopologySpread, weight: 5}
              - {name: TaintToleration, weight: 5}
        pluginConfig:
          - name: PodTopologySpread
            args: {defaultingType: List}
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        preemptVerb: preempt
        weight: 1
        httpTimeout: 5s
        nodeCacheCapable: true
        ignorable: false
      - urlPrefix: http://127.0.0.1:8888
        bindVerb: bind
        httpTimeout: 960s
        nodeCacheCapable: true
        ignorable: false
---
# Source: gangway/templates/rbac-extender.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangway
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev]
    resources: [podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [workloads, compositepodgroups]
    verbs: [list, watch]
  - apiGroups: [gangway.dev]
    resources: [reservations]
    verbs: [get, list, watch]
  - apiGroups: [gangway.dev]
    resources: [reservations/status]
    verbs: [patch]
  - apiGroups: [gangway.dev]
    resources: [nodeincidents]
    verbs: [list, watch, create, delete]
  - apiGroups: [gangway.dev]
    resources: [interventions]
    verbs: [list, watch]
  - apiGroups: [gangway.dev]
    resources: [histories, clusterhistories]
    verbs: [get, list, create, update, delete]
  - apiGroups: [gangway.dev]
    resources: [tenantviews]
    verbs: [list, watch, create]
  - apiGroups: [gangway.dev]
    resources: [tenantviews/status]
    verbs: [patch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [elasticquotas/status]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
---
# Source: gangway/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangway-podgroups-view
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: user-roles
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [gangway.dev]
    resources: [interventions, histories, tenantviews]
    verbs: [get, list, watch]
---
# Source: gangway/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangway-podgroups-edit
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: user-roles
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
# Source: gangway/templates/rbac-extender.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangway
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gangway}
subjects:
  - kind: ServiceAccount
    name: gangway
    namespace: "gangway-system"
---
# Source: gangway/templates/rbac-scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangway-kube-scheduler
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - kind: ServiceAccount
    name: gangway
    namespace: "gangway-system"
---
# Source: gangway/templates/rbac-scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangway-volume-scheduler
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - kind: ServiceAccount
    name: gangway
    namespace: "gangway-system"
---
# Source: gangway/templates/rbac-extender.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["gangway"]
    verbs: [get]
---
# Source: gangway/templates/rbac-scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangway-kube-scheduler
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: kube-scheduler
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["gangway"]
    verbs: [get, update]
---
# Source: gangway/templates/rbac-extender.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangway}
subjects:
  - kind: ServiceAccount
    name: gangway
    namespace: "gangway-system"
---
# Source: gangway/templates/rbac-scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangway-kube-scheduler
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangway-kube-scheduler}
subjects:
  - kind: ServiceAccount
    name: gangway
    namespace: "gangway-system"
---
# Source: gangway/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
  ports:
    - {name: status, port: 8889, targetPort: 8889}
---
# Source: gangway/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gangway
  namespace: "gangway-system"
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: gangway
      app.kubernetes.io/instance: "gangway"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gangway
        app.kubernetes.io/name: gangway
        app.kubernetes.io/version: 0.1.0
        istio.io/dataplane-mode: none
        sidecar.istio.io/inject: "false"
      annotations:
        checksum/config: f07764ba46cd4e3bc5da12e1004b7106f3b7a19a9650773ff0146ee46ccaf2d7
        kubectl.kubernetes.io/default-container: gangway
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: gangway
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/instance: gangway
                  app.kubernetes.io/name: gangway
              matchLabelKeys:
              - pod-template-hash
              topologyKey: kubernetes.io/hostname
            weight: 100
      priorityClassName: "gangway-scheduler"
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gangway
              app.kubernetes.io/instance: "gangway"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gangway
              app.kubernetes.io/instance: "gangway"
      initContainers:
        # A native sidecar starts before the scheduler and stops after it, so a rollout cuts no commit.
        - name: gangway
          restartPolicy: Always
          image: "localhost/gangway:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [gangway]
          args:
            - serve
            - --config=/etc/gangway/gangway.yaml
            - --listen=127.0.0.1:8888
            - --status-listen=:8889
            - --status-private
            - --lease=gangway-system/gangway
            - --scheduler-version=v1.36.6
          ports:
            - {name: status, containerPort: 8889}
          # The scheduler does not start, and so cannot take the Lease, until Gangway has synced.
          startupProbe:
            httpGet: {path: "/readyz?exclude=permissions", port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
            # A hung process ignores SIGTERM, and the kubelet does nothing else for the pod while it waits.
            terminationGracePeriodSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/gangway, readOnly: true}
      containers:
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:v1.36.6"
          imagePullPolicy: IfNotPresent
          command: [kube-scheduler]
          args:
            - --config=/etc/gangway/scheduler.yaml
            # Spares a role in kube-system. Only client certificates for its metrics port depend on that.
            - --authentication-skip-lookup=true
          readinessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          # This asks Gangway, on purpose. If that is not ready for half a minute, the scheduler is
          # stopped, which hands the Lease to a standby. A missing right to write is no reason: all lack it.
          livenessProbe:
            httpGet: {path: "/readyz?exclude=permissions", port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
            terminationGracePeriodSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/gangway, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: gangway
---
# Source: gangway/templates/priority-class.yaml
# Any pod may name any class, and this one would put it ahead of all others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangway-scheduler-priority
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["gangway-system"]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: "!has(object.spec.priorityClassName) || object.spec.priorityClassName != 'gangway-scheduler'"
      message: the PriorityClass gangway-scheduler is only for Gangway's own pods
---
# Source: gangway/templates/priority-class.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gangway-scheduler-priority
  labels:
    app.kubernetes.io/name: gangway
    app.kubernetes.io/instance: "gangway"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: gangway-scheduler-priority
  validationActions: [Deny]
