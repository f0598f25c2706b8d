# Rendered from manifests/chart by `make manifests`. Do not edit.
# Takes the same objects as the PodGroup CRD of scheduler-plugins, so either can stand in for the other.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames: [pg, pgs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
        - {name: Failed, type: integer, jsonPath: .status.failed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, priority: 1, jsonPath: .metadata.annotations.gangway\.dev/reason}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A gang: pods that start together or not at all. Its members are the pods in its namespace whose
            label scheduling.x-k8s.io/pod-group is its name.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                minMember:
                  description: No member is bound until this many can be.
                  type: integer
                  format: int32
                  minimum: 1
                minResources:
                  description: What must be free in the cluster, for the gang as a whole, before it starts.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                scheduleTimeoutSeconds:
                  description: How long room is kept while the members reach the scheduler. 0 means the default.
                  type: integer
                  format: int32
            status:
              type: object
              properties:
                phase:
                  description: Pending, Scheduling, Running, Finished or Failed.
                  type: string
                occupiedBy:
                  description: The owners of the members.
                  type: string
                running: {description: Members that are running., type: integer, format: int32}
                succeeded: {description: Members that have succeeded., type: integer, format: int32}
                failed: {description: Members that have failed., type: integer, format: int32}
                scheduleStartTime: {description: When scheduling began., type: string, format: date-time}
---
# Takes the same objects as the ElasticQuota CRD of scheduler-plugins, so either can stand in for the other.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotas.scheduling.x-k8s.io
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: ElasticQuota
    listKind: ElasticQuotaList
    plural: elasticquotas
    singular: elasticquota
    shortNames: [eq, eqs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Min, type: string, jsonPath: .spec.min}
        - {name: Max, type: string, jsonPath: .spec.max}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Parent, type: string, priority: 1, jsonPath: .metadata.annotations.gangway\.dev/parent}
      schema:
        openAPIV3Schema:
          type: object
          description: What the pods of its namespace are assured of, and the most that they may use.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                min:
                  description: Work within this takes back room that others have borrowed. What is left out is 0.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                max:
                  description: Up to this, idle room may be borrowed. What is left out is unlimited.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
            status:
              type: object
              properties:
                used:
                  description: The requests of the pods that have a node and have not ended, with its descendants'.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
