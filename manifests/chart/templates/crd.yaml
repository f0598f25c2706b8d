{{- $install := toString .Values.crd.install }}
{{- $present := .Capabilities.APIVersions.Has "scheduling.x-k8s.io/v1alpha1/PodGroup" }}
{{- if or (eq $install "true") (and (eq $install "auto") (not $present)) }}
{{ .Files.Get "files/podgroups.yaml" }}
{{- end }}
