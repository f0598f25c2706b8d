{{- /* Roles for people. Gangway itself has none of them. */}}
{{- $name := include "gangway.name" . }}
{{- $roles := .Values.userRoles | default dict }}
{{- $reader := $roles.reader | default dict }}
{{- $labels := print (include "gangway.labels" .) "\napp.kubernetes.io/component: user-roles" }}
{{- $groups := "[scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev]" }}
{{- if dig "aggregate" true $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-podgroups-view
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: {{ $groups }}
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [gangway.dev]
    resources: [interventions, histories, tenantviews]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-podgroups-edit
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  {{- /* Who may write another product's PodGroups is that product's decision. */}}
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
{{- if $reader.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reader
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- range $group, $resources := dict
    "" "nodes, pods, namespaces, persistentvolumes, persistentvolumeclaims, limitranges, resourcequotas, events"
    "apps" "deployments, statefulsets"
    "batch" "jobs"
    "gangway.dev" "reservations, nodeincidents, interventions, histories, clusterhistories"
    "jobset.x-k8s.io" "jobsets"
    "trainer.kubeflow.org" "clustertrainingruntimes, trainingruntimes"
    "autoscaling.x-k8s.io" "provisioningrequests"
    "coordination.k8s.io" "leases"
    "events.k8s.io" "events"
    "node.k8s.io" "runtimeclasses"
    "policy" "poddisruptionbudgets"
    "resource.k8s.io" "deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules"
    "scheduling.k8s.io" "priorityclasses, podgroups, workloads, compositepodgroups"
    "scheduling.sigs.k8s.io" "elasticquotas"
    "scheduling.volcano.sh" "queues"
    "scheduling.x-k8s.io" "elasticquotas"
    "storage.k8s.io" "storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments"
    "metrics.k8s.io" "nodes"
    "topology.node.k8s.io" "noderesourcetopologies"
    "appgroup.diktyo.x-k8s.io" "appgroups"
    "networktopology.diktyo.x-k8s.io" "networktopologies"
    "security-profiles-operator.x-k8s.io" "seccompprofiles"
  }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ $resources }}]
    verbs: [get, list]
  {{- end }}
  - apiGroups: {{ $groups }}
    resources: [podgroups]
    verbs: [get, list]
  {{- /* The installed configuration. One binding then does for all, at the price of any namesake elsewhere. */}}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $name }}-gate]
    verbs: [list]
{{- with $reader.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-reader
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-reader}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
