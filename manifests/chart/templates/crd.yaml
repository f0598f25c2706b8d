{{- $install := toString .Values.crd.install }}
{{- $foreign := .Capabilities.APIVersions.Has "scheduling.x-k8s.io/v1alpha1/PodGroup" }}
{{- if and $foreign (eq $install "auto") }}
  {{- /* One that this release installed stays in it, or no upgrade would update it. With no cluster, lookup finds nothing. */}}
  {{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "podgroups.scheduling.x-k8s.io" }}
  {{- $notes := dig "metadata" "annotations" dict $crd }}
  {{- $foreign = or (ne (get $notes "meta.helm.sh/release-name") .Release.Name) (ne (get $notes "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- end }}
{{- if or (eq $install "true") (and (eq $install "auto") (not $foreign)) }}
{{ .Files.Get "files/podgroups.yaml" }}
{{- end }}
