{{- $gate := dict "installation" (include "gangway.installation" .) "policy" (not (empty (include "gangway.gatePolicyVersion" .))) }}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "gate" (merge $gate (deepCopy ($config.gate | default dict))) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
data:
  gangway.yaml: |
    {{- toYaml $config | nindent 4 }}
  scheduler.yaml: |
    {{- include "gangway.schedulerConfig" . | nindent 4 }}
