{{- $install := toString .Values.crd.install }}
{{- range $kind, $plural := dict "PodGroup" "podgroups" "ElasticQuota" "elasticquotas" "Reservation" "reservations" "NodeIncident" "nodeincidents" "Intervention" "interventions" "History" "histories" "ClusterHistory" "clusterhistories" "TenantView" "tenantviews" }}
{{- $group := has $kind (list "PodGroup" "ElasticQuota") | ternary "scheduling.x-k8s.io" "gangway.dev" }}
{{- $foreign := $.Capabilities.APIVersions.Has (print $group "/v1alpha1/" $kind) }}
{{- if and $foreign (eq $install "auto") }}
  {{- /* One that this release installed stays in it, or no upgrade would update it. With no cluster, lookup finds nothing. */}}
  {{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (print $plural "." $group) }}
  {{- $notes := dig "metadata" "annotations" dict $crd }}
  {{- $foreign = or (ne (get $notes "meta.helm.sh/release-name") $.Release.Name) (ne (get $notes "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- end }}
{{- if or (eq $install "true") (and (eq $install "auto") (not $foreign)) }}
---
{{ $.Files.Get (print "files/" $plural ".yaml") }}
{{- end }}
{{- end }}
