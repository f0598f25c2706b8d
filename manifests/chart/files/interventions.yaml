apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: interventions.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Namespaced
  names:
    kind: Intervention
    listKind: InterventionList
    plural: interventions
    singular: intervention
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Until, type: string, jsonPath: .spec.until}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, jsonPath: .spec.reason}
      schema:
        openAPIV3Schema:
          type: object
          description: An administrator's order that work in this namespace is held, or is next. Deleting it ends it.
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [action]
              properties:
                action: {type: string, enum: [Hold, Expedite]}
                workloads:
                  description: What it is about. Without this, all of the namespace's work.
                  type: array
                  minItems: 1
                  maxItems: 64
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: {description: "Such as Job, JobSet, PodGroup or Pod.", type: string, pattern: "^[A-Z][A-Za-z0-9]{0,62}$"}
                      name: {type: string, minLength: 1, maxLength: 253}
                reason: {description: Shown to the work's owners., type: string, maxLength: 256}
                until: {description: When it ends by itself., type: string, format: date-time}
                upTo:
                  description: Work is expedited only while its pods, waiting and running, are no more than this.
                  type: object
                  required: [pods, devices, milliCpu]
                  properties:
                    pods: {type: integer, minimum: 0}
                    devices: {description: A resource claim counts as one., type: integer, minimum: 0}
                    milliCpu: {type: integer, minimum: 0}
