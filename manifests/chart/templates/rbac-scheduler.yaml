{{- /* The cluster's own roles for kube-scheduler grow with each release, where a copy of them would lag. */}}
{{- $name := include "gangway.name" . }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels:
    {{- include "gangway.labels" $ | nindent 4 }}
    app.kubernetes.io/component: kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
{{ include "gangway.subjects" $ }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-kube-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
    app.kubernetes.io/component: kube-scheduler
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "gangway.lease" . | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-kube-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
    app.kubernetes.io/component: kube-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-kube-scheduler}
{{ include "gangway.subjects" . }}
{{- end }}
