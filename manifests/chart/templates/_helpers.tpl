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

{{/* The scheduler applies neither of the default spread constraints to a node that has no zone. */}}
{{- define "gangway.apart" -}}
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels:
          {{- include "gangway.selector" . | nindent 10 }}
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

{{/* What the gate's policy writes on the pods that it gates. */}}
{{- define "gangway.installation" -}}
{{ .Release.Namespace }}/{{ include "gangway.name" . }}
{{- end }}

{{/* The version of MutatingAdmissionPolicy to install. Empty for none. */}}
{{- define "gangway.gatePolicyVersion" -}}
{{- $wanted := toString (dig "policy" "auto" (.Values.gate | default dict)) -}}
{{- $cluster := include "gangway.clusterVersion" . -}}
{{- if eq $wanted "false" -}}
{{- else if semverCompare ">=1.36.0" $cluster -}}
v1
{{- else if and (semverCompare ">=1.34.0" $cluster) (or (eq $wanted "true") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy")) -}}
v1beta1
{{- else if eq $wanted "true" -}}
  {{- fail (printf "gate.policy: MutatingAdmissionPolicy needs Kubernetes 1.34 or later, not %s" $cluster) -}}
{{- end -}}
{{- end }}

{{/* A pod that has one of these, as a label or an annotation, is a gang's member. */}}
{{- define "gangway.memberKeys" -}}
- scheduling.x-k8s.io/pod-group
- scheduling.k8s.io/group-name
- pod-group.scheduling.sigs.k8s.io
- pod-group.scheduling.sigs.k8s.io/name
- pod-group.scheduling.x-k8s.io/name
- gang.scheduling.koordinator.sh/name
- gangway.dev/group
- gangway.dev/min-member
- scheduling.volcano.sh/group-min-member
{{- end }}
