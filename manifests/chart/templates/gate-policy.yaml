{{- /* Gates new pods while a long queue stands. docs/long-queues.md has the rule. */}}
{{- with $version := include "gangway.gatePolicyVersion" . }}
{{- $name := print (include "gangway.name" $) "-gate" }}
{{- $labels := print (include "gangway.labels" $) "\napp.kubernetes.io/component: gate" }}
# The policy's parameter, which Gangway annotates. Nothing runs as this account, and it has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "gangway.subjects" $ }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Ignore
  # An operator's webhook may name the scheduler, or the gang, later.
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    # One expression, so that it ends at its first line while no queue stands.
    - name: waits-best-behind-the-gate
      expression: >-
        params.metadata.?annotations[?'gangway.dev/gated-namespaces'].orValue('').contains('"' + request.namespace + '"')
        && object.spec.schedulerName in {{ toJson $.Values.config.schedulerNames }}
        && object.spec.?nodeName.orValue('') == ''
        && size(object.spec.?schedulingGates.orValue([])) == 0
        && !(request.namespace == '{{ $.Release.Namespace }}'
        && object.metadata.?labels[?'app.kubernetes.io/instance'].orValue('') == '{{ $.Release.Name }}')
        && (
        {{ include "gangway.memberKeys" $ | fromYamlArray | toJson }}.exists(key,
        object.metadata.?labels[?key].orValue('') != '' || object.metadata.?annotations[?key].orValue('') != '')
        || object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job')
        || size(object.spec.?resourceClaims.orValue([])) > 0
        || (object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,
        container.?resources.?limits.orValue({}).exists(name, container.resources.limits[name] != '0'
        && (name.startsWith('deviceclass.resource.kubernetes.io/') || name.contains('/') && !name.contains('kubernetes.io/'))))
        )
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + [
          JSONPatch{op: 'add', path: '/metadata/annotations/gangway.dev~1gated-by', value: '{{ include "gangway.installation" $ }}'},
          JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [{'name': 'gangway.dev/gang'}]}
          ]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef:
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
    parameterNotFoundAction: Allow
{{- end }}
