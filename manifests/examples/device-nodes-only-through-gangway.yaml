# Other schedulers do not see the room that Gangway holds for a gang, and can take it.
#
# 1. Taint the device nodes, which keeps off every pod that does not tolerate the taint:
#
#      kubectl taint nodes -l nvidia.com/gpu.present=true nvidia.com/gpu=present:NoSchedule
#
# 2. Apply this policy (Kubernetes 1.30 or later). It refuses a new pod that asks for the device, or that
#    tolerates the taint by name, unless Gangway schedules it. DaemonSets, such as the device plugin, are exempt.
#
# Change the two variables to match your device and your config.schedulerNames.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: device-nodes-only-through-gangway
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: goes-through-a-scheduler
      expression: object.spec.?nodeName.orValue('') == ''
    - name: is-not-a-daemon
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
  variables:
    - name: device
      expression: "'nvidia.com/gpu'"
    - name: schedulers
      expression: "['gangway']"
    - name: asks
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(
          container, variables.device in container.?resources.?limits.orValue({}))
    - name: tolerates
      expression: object.spec.?tolerations.orValue([]).exists(each, each.?key.orValue('') == variables.device)
  validations:
    - expression: object.spec.schedulerName in variables.schedulers || !(variables.asks || variables.tolerates)
      messageExpression: >-
        'a pod for ' + variables.device + ' nodes needs schedulerName: ' + variables.schedulers[0]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: device-nodes-only-through-gangway
spec:
  policyName: device-nodes-only-through-gangway
  validationActions: [Deny]
