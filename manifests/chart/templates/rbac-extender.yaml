{{- $name := include "gangway.name" . }}
{{- /* YAML reads a bare on or off as a boolean, and a section with nothing in it as null. */}}
{{- $preemption := toString (dig "mode" "on" (.Values.config.preemption | default dict)) }}
{{- $preempts := not (has $preemption (list "off" "false" "report")) }}
{{- $quotas := toString ((.Values.config.quotas).mode) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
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
  {{- /* To free the devices that the scheduler allocated for a pod that Gangway then refused. */}}
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  {{- range $group, $resource := dict "batch" "jobs" "apps" "statefulsets" "jobset.x-k8s.io" "jobsets" }}
  - apiGroups: [{{ $group }}]
    resources: [{{ $resource }}]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  {{- if eq (toString (.Values.config.autoscaling).mode) "request" }}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch, create, delete]
  {{- end }}
  {{- $groups := "[scheduling.x-k8s.io, scheduling.sigs.k8s.io, scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev]" }}
  - apiGroups: {{ $groups }}
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: {{ $groups }}
    resources: [podgroups/status]
    verbs: [patch]
  {{- /* The status of Kubernetes' own PodGroups is the scheduler's. */}}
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
  {{- if not (has $quotas (list "off" "false")) }}
  - apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [elasticquotas/status]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch]
  {{- end }}
  {{- $restarts := eq ((.Values.config.gangs).onDegraded | default "") "restart" }}
  {{- if or $preempts $restarts (eq $preemption "report") }}
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  {{- end }}
  {{- if or $preempts $restarts (ne (toString (.Values.config.gangs).evictPartlyBound) "false") }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
  {{- if $preempts }}
  {{- /* To take back borrowed or lent room that a disruption budget holds up. */}}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "gangway.subjects" . }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "gangway.lease" . | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "gangway.subjects" . }}
{{- end }}
