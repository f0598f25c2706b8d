{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gangway.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would admit everybody. */}}
  {{- with .Values.networkPolicy.from }}
  ingress:
    - ports:
        - {protocol: TCP, port: 8889}
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
