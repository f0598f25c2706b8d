apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
data:
  gangway.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  scheduler.yaml: |
    {{- include "gangway.schedulerConfig" . | nindent 4 }}
