{{- $schedulerVersion := include "gangway.schedulerVersion" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.leaderElection.enabled }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # With no election, an old and a new pod must not overlap.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "gangway.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* A mesh's proxy would time out held binds, and would open the verbs' loopback port to its peers. */}}
        {{- $labels := merge (include "gangway.labels" . | fromYaml) (dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none") }}
        {{- toYaml (merge $labels (.Values.podLabels | default dict)) | nindent 8 }}
      annotations:
        {{- $checksum := include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- $annotations := dict "checksum/config" $checksum "linkerd.io/inject" "disabled" "kubectl.kubernetes.io/default-container" "gangway" }}
        {{- toYaml (merge $annotations (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gangway.name" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- $affinity := deepCopy (.Values.affinity | default dict) }}
      {{- if not (or .Values.topologySpreadConstraints (hasKey $affinity "podAntiAffinity")) }}
        {{- $_ := set $affinity "podAntiAffinity" (include "gangway.apart" . | fromYaml) }}
      {{- end }}
      {{- with $affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      priorityClassName: {{ include "gangway.priorityClass" . | quote }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "gangway.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      initContainers:
        # A native sidecar starts before the scheduler and stops after it, so a rollout cuts no commit.
        - name: gangway
          restartPolicy: Always
          image: {{ include "gangway.image" (list .Values.extender.image .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.extender.image.pullPolicy }}
          command: [gangway]
          args:
            - serve
            - --config=/etc/gangway/gangway.yaml
            - --listen=127.0.0.1:8888
            - --status-listen=:8889
            {{- if not (.Values.status | default dict).public }}
            - --status-private
            {{- end }}
            {{- if .Values.leaderElection.enabled }}
            - --lease={{ .Release.Namespace }}/{{ include "gangway.lease" . }}
            {{- end }}
            {{- with regexFind "^v?[0-9]+\\.[0-9]+\\.[0-9]+" ($schedulerVersion) }}
            - --scheduler-version={{ . }}
            {{- end }}
          {{- with .Values.extender.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: status, containerPort: 8889}
          # The scheduler does not start, and so cannot take the Lease, until Gangway has synced.
          startupProbe:
            httpGet: {path: "/readyz?exclude=permissions", port: 8889}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
            # A hung process ignores SIGTERM, and the kubelet does nothing else for the pod while it waits.
            terminationGracePeriodSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.extender.resources | nindent 12 }}
          securityContext:
            {{- include "gangway.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gangway, readOnly: true}
            {{- with .Values.extender.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      containers:
        - name: kube-scheduler
          image: {{ include "gangway.image" (list .Values.scheduler.image $schedulerVersion) | quote }}
          imagePullPolicy: {{ .Values.scheduler.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/gangway/scheduler.yaml
            # Spares a role in kube-system. Only client certificates for its metrics port depend on that.
            - --authentication-skip-lookup=true
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          # This asks Gangway, on purpose. If that is not ready for half a minute, the scheduler is
          # stopped, which hands the Lease to a standby. A missing right to write is no reason: all lack it.
          livenessProbe:
            httpGet: {path: "/readyz?exclude=permissions", port: 8889}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 5
            terminationGracePeriodSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.scheduler.resources | nindent 12 }}
          securityContext:
            {{- include "gangway.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gangway, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "gangway.name" . }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
