{{- /* After an uninstall, takes the policy's gates off. `helm template | kubectl apply` runs it at once, to no effect. */}}
{{- define "gangway.removalMetadata" -}}
name: {{ include "gangway.name" . }}-ungate
labels:
  {{- include "gangway.labels" . | nindent 2 }}
  app.kubernetes.io/component: gate-removal
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if include "gangway.gatePolicyVersion" . }}
{{- $name := print (include "gangway.name" .) "-ungate" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "gangway.removalMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gangway.removalMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ include "gangway.name" . }}-gate]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gangway.removalMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "gangway.removalMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  # A Job cannot be changed, so one that kubectl has applied must be gone by the next upgrade.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        {{- /* Not the Deployment's selector. A mesh's proxy would keep the pod from ending. */}}
        {{- $labels := dict "app.kubernetes.io/name" "gangway-ungate" "app.kubernetes.io/instance" .Release.Name "sidecar.istio.io/inject" "false" }}
        {{- toYaml (merge $labels (.Values.podLabels | default dict)) | nindent 8 }}
      annotations:
        {{- toYaml (merge (dict "linkerd.io/inject" "disabled") (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: ungate
          image: {{ include "gangway.image" (list .Values.extender.image .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.extender.image.pullPolicy }}
          command: [gangway]
          args: [ungate, {{ include "gangway.installation" . | quote }}, --if-uninstalled]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.extender.resources | nindent 12 }}
          securityContext:
            {{- include "gangway.containerSecurity" . | nindent 12 }}
{{- end }}
