{{/* The same as `gangway scheduler-config` prints; docs/install.md gives the reason for each setting. */}}
{{- define "gangway.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: {{ .Values.leaderElection.enabled }}
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: {{ include "gangway.lease" . | quote }}
clientConnection:
  qps: 500
  burst: 1000
podMaxBackoffSeconds: 2
percentageOfNodesToScore: {{ .Values.scheduler.percentageOfNodesToScore | int }}
profiles:
  {{- range uniq (.Values.config.schedulerNames | default list) }}
  - schedulerName: {{ quote . }}
    plugins:
      score:
        disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
          - name: ImageLocality
        enabled:
          - {name: NodeAffinity, weight: 5}
          - {name: InterPodAffinity, weight: 5}
          - {name: PodTopologySpread, weight: 5}
          - {name: TaintToleration, weight: 5}
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List}
  {{- end }}
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 1
    httpTimeout: 5s
    nodeCacheCapable: true
    ignorable: false
  - urlPrefix: http://127.0.0.1:8888
    bindVerb: bind
    httpTimeout: 960s
    nodeCacheCapable: true
    ignorable: false
{{- end }}
