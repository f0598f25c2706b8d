{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- /* The labels that the ServiceMonitor gives each series. */}}
{{- $ours := printf "{namespace=%q, job=%q}" $.Release.Namespace (include "gangway.name" $) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gangway.metadata" $ | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: gangway
      rules:
        - alert: GangwayNoLeader
          expr: max by (namespace, job) (gangway_leader{{ $ours }}) == 0 or absent(gangway_leader{{ $ours }})
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica of Gangway is scheduling.
            description: Pods that name this scheduler stay Pending. Run `gangway doctor`.
        - alert: GangwayGangPartlyBound
          expr: max by (namespace, job) (gangway_gangs_partly_bound_overdue{{ $ours }}) > 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: A gang has members on nodes but is below its minimum.
            description: Its devices sit idle. `gangway gangs -A` names it, and `gangway why` gives the cause.
        - alert: GangwayGangDegraded
          expr: max by (namespace, job) (gangway_gangs_degraded{{ $ours }}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A gang that started is below its minimum, or has a member that does not run.
            description: Its other members may sit idle on their devices. `gangway gangs -A` names it, and `gangway why` gives the cause.
        - alert: GangwayNodeSuspect
          expr: max by (namespace, job, node, cause) (gangway_node_suspect{{ $ours }}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A node has rejected pods, was lately dead, or shows a problem, and is used last.
            description: Work still goes there when no other node will do. `gangway nodes` has the evidence.
        - alert: GangwayReservationAtRisk
          expr: max by (namespace, job) (gangway_reservations_at_risk_soon{{ $ours }}) > 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: A reservation or a maintenance starts within an hour, or has started, and its room may not be free.
            description: Gangway stops only interruptible work for it. `gangway reservations` names the pods in its way.
        - alert: GangwayCacheStale
          expr: max by (namespace, job, pod) (gangway_cache_age_seconds{{ $ours }}) > {{ int .staleCacheSeconds }} or max by (namespace, job, pod) (gangway_synced{{ $ours }}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A replica of Gangway is not hearing from the API server.
            description: Its /readyz and its log name the resource and the error.
        - alert: GangwayInternalError
          expr: sum by (namespace, job) (increase(gangway_set_aside_total{{ $ours }}[15m])) > 0 or sum by (namespace, job) (increase(gangway_rebuilds_total{{ $ours }}[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: A fault in Gangway set a gang or pod aside, or made it rebuild its state.
            description: The rest is scheduled as usual. The leader's log has the traceback, and the object an InternalError event.
        - alert: GangwayVersionSkew
          expr: max by (namespace, job) (gangway_version_skew_minors{{ $ours }}) > 1 or min by (namespace, job) (gangway_version_skew_minors{{ $ours }}) < 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Gangway's kube-scheduler is newer than the API server, or more than one minor version older.
            description: Upgrade the release, which picks the image for the cluster's version.
        - alert: GangwayGangWaitingLong
          expr: max by (namespace, job) (gangway_gang_longest_wait_seconds{{ $ours }}) > {{ int .longWaitSeconds }}
          for: 5m
          labels: {severity: info}
          annotations:
            summary: A gang has waited for more than {{ int .longWaitSeconds }} seconds.
            description: The queue is in `gangway gangs -A`, and `gangway why` says what a gang waits for.
{{- end }}
{{- end }}
