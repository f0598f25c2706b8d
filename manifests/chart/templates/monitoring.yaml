{{- $name := include "gangway.name" . }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gangway.metadata" $ | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "gangway.selector" $ | nindent 6 }}
  endpoints:
    # The usage metrics have a `namespace` label of their own.
    - {port: status, path: /metrics, interval: {{ .interval }}, honorLabels: true}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gangway.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  gangway.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
