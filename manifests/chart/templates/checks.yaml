{{- /* Values that would install without complaint and then schedule nothing, or schedule twice. */ -}}
{{- if and (not .Values.leaderElection.enabled) (gt (int .Values.replicas) 1) }}
  {{- fail "several replicas with no leader election would book the same room twice: set replicas=1 or leaderElection.enabled=true" }}
{{- end }}
{{- if has .Values.leaderElection.leaseName (list "kube-scheduler" "kube-controller-manager" "cloud-controller-manager") }}
  {{- fail (printf "leaderElection.leaseName: %s is the control plane's own Lease, and Gangway would wait for it for ever" .Values.leaderElection.leaseName) }}
{{- end }}
{{- if not .Values.config.schedulerNames }}
  {{- fail "config.schedulerNames: name at least one scheduler" }}
{{- end }}
{{- if has "default-scheduler" .Values.config.schedulerNames }}
  {{- fail "config.schedulerNames: two schedulers would answer to default-scheduler; docs/install.md shows how to attach Gangway to that one" }}
{{- end }}
{{- range list "installation" "policy" }}
  {{- if hasKey ($.Values.config.gate | default dict) . }}
    {{- fail (printf "config.gate.%s: the chart sets it; to have the policy or not, set gate.policy" .) }}
  {{- end }}
{{- end }}
{{- range .Values.scheduler.extraArgs }}
  {{- if regexMatch "^--(leader[-_]elect($|=|[-_]resource)|config($|=)|secure[-_]port)" . }}
    {{- fail (printf "scheduler.extraArgs: the chart sets %s itself; for the Lease, see leaderElection" .) }}
  {{- end }}
{{- end }}
