# Gives each new gang member the scheduling gate, queue or not, as gangs with affinity between siblings need. The
# chart's own policy gates pods only while a long queue stands. `gangway ungate --all` lifts this one's gates.
#
# This is for Kubernetes 1.36 and later. On 1.34 and 1.35, write v1beta1 in both apiVersions, and give the API server
#
#   --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true
#
# Change the two conditions to match your config.schedulerNames and the way your gangs are declared.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gate-every-member
spec:
  failurePolicy: Ignore  # a member without the gate is scheduled too
  reinvocationPolicy: IfNeeded  # an operator's webhook may add the marks later
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: goes-through-gangway
      expression: object.spec.schedulerName in ['gangway'] && object.spec.?nodeName.orValue('') == ''
    - name: is-a-member
      expression: >-
        ['gangway.dev/min-member', 'gangway.dev/group', 'scheduling.x-k8s.io/pod-group', 'scheduling.k8s.io/group-name']
        .exists(key, key in object.metadata.?labels.orValue({}) || key in object.metadata.?annotations.orValue({}))
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{schedulingGates: [Object.spec.schedulingGates{name: 'gangway.dev/gang'}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gate-every-member
spec:
  policyName: gate-every-member
