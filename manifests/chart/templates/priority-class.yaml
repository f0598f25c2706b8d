{{- if not .Values.priorityClassName }}
{{- $class := include "gangway.priorityClass" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $class }}
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
description: Keeps workloads from preempting their scheduler. Not for other pods.
# The most that a class can have. Some clouds allow the system classes only in kube-system.
value: 1000000000
# The default scheduler places these pods, and would take its victim from the middle of a gang.
preemptionPolicy: Never
{{- if semverCompare ">=1.30.0" (include "gangway.clusterVersion" .) }}
---
# Any pod may name any class, and this one would put it ahead of all others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $class }}-priority
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ quote .Release.Namespace }}]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: "!has(object.spec.priorityClassName) || object.spec.priorityClassName != '{{ $class }}'"
      message: the PriorityClass {{ $class }} is only for Gangway's own pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $class }}-priority
  labels:
    {{- include "gangway.labels" . | nindent 4 }}
spec:
  policyName: {{ $class }}-priority
  validationActions: [Deny]
{{- end }}
{{- end }}
