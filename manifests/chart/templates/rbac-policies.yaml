{{- /* A policy is on while its key is present and not false, even with no settings under it. */}}
{{- $policies := .Values.config.policies | default dict }}
{{- $on := dict }}
{{- range $name, $settings := $policies }}
  {{- $_ := set $on $name (ne (toString $settings) "false") }}
{{- end }}
{{- $prometheus := and (kindIs "map" $policies.load) $policies.load.prometheus }}
{{- $polls := and (or $on.targetLoadPacking $on.loadVariationRiskBalancing) (not $prometheus) }}
{{- $appGroups := or $on.networkOverhead $on.topologicalSort }}
{{- if or $polls $appGroups $on.nodeResourceTopologyMatch $on.sySched }}
{{- $name := print (include "gangway.name" .) "-policies" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
rules:
  {{- if $polls }}
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  {{- end }}
  {{- if $on.nodeResourceTopologyMatch }}
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  {{- end }}
  {{- if $appGroups }}
  - apiGroups: [appgroup.diktyo.x-k8s.io]
    resources: [appgroups]
    verbs: [list, watch]
  {{- end }}
  {{- if $on.networkOverhead }}
  - apiGroups: [networktopology.diktyo.x-k8s.io]
    resources: [networktopologies]
    verbs: [list, watch]
  {{- end }}
  {{- if $on.sySched }}
  - apiGroups: [security-profiles-operator.x-k8s.io]
    resources: [seccompprofiles]
    verbs: [list, watch]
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
{{- end }}
