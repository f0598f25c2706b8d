{{- define "gangway.name" -}}
{{ ternary .Release.Name (print .Release.Name "-gangway") (contains "gangway" .Release.Name) | trunc 46 | trimSuffix "-" }}
{{- end }}

{{- define "gangway.lease" -}}
{{ .Values.leaderElection.leaseName | default (include "gangway.name" .) }}
{{- end }}

{{- define "gangway.priorityClass" -}}
{{ .Values.priorityClassName | default (print (include "gangway.name" .) "-scheduler") }}
{{- end }}

{{- define "gangway.selector" -}}
app.kubernetes.io/name: gangway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gangway.labels" -}}
{{ include "gangway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of most objects. It ends inside `labels`, so that more can follow. */}}
{{- define "gangway.metadata" -}}
name: {{ include "gangway.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gangway.labels" . | nindent 2 }}
{{- end }}

{{- define "gangway.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "gangway.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Takes (list image defaultTag). */}}
{{- define "gangway.image" -}}
{{- $image := first . -}}
{{ $image.repository }}:{{ $image.tag | default (last .) }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "gangway.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* The numbers of the cluster's version, which may read v1.34, v1.31.4-eks-2d5f260 or v1.30.2+k3s1. */}}
{{- define "gangway.clusterVersion" -}}
{{- $given := .Values.kubeVersion | default .Capabilities.KubeVersion.Version -}}
{{- $number := regexFind "^v?[0-9]+\\.[0-9]+(\\.[0-9]+)?" $given | required (printf "cannot read the Kubernetes version %q" $given) -}}
{{- if semverCompare "<1.29.0" $number -}}
  {{- fail (printf "Gangway needs Kubernetes 1.29 or later, not %s. With `helm template`, pass --kube-version" $given) -}}
{{- end -}}
{{ $number }}
{{- end }}

{{/* The kube-scheduler release for this cluster. */}}
{{- define "gangway.schedulerVersion" -}}
{{- $cluster := semver (include "gangway.clusterVersion" .) -}}
{{- $minor := printf "%d.%d" $cluster.Major $cluster.Minor -}}
{{- $tag := .Values.scheduler.image.tag | default (get (.Values.scheduler.versions | default dict) $minor) | default (printf "v%s.%d" $minor $cluster.Patch) -}}
{{- if regexMatch "^v?1\\.30\\.[01]($|[^0-9])" $tag -}}
  {{- fail (printf "kube-scheduler %s can be crashed by one pod; use v1.30.2 or later" $tag) -}}
{{- end -}}
{{ $tag }}
{{- end }}
